"""`adopt`: record that a DB's files were replaced."""

from attrs import evolve, frozen

from migrator.dbfiles.names import system_file
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.engine.db_status import waiting_counts
from migrator.state.events import new_event
from migrator.state.git import unmerged_files
from migrator.state.journal import Write, commit, exclusive
from migrator.state.workspace import Selection, Workspace


@frozen
class AdoptedDb:
    """`adopted` is false if the ledger knew these files already. `regressed` counts entries by migration."""

    db: str
    adopted: bool
    digests: dict[str, str]
    regressed: dict[str, int]


@frozen
class Adoption:
    dbs: tuple[AdoptedDb, ...]


def adopt(workspace: Workspace, selection: Selection) -> Adoption:
    """After a refresh or a merge. It marks nothing as applied or verified."""
    selected, graph = workspace.select(selection, to_write=True), load_migrations(workspace)
    for name in filter(system_file, unmerged_files(workspace.dbs)):
        workspace.progress.notice(
            f"warning: git still has {name} in conflict; adopt again once that is resolved"
        )
    with exclusive(workspace):
        prepared = each_db(workspace, selected, graph, _prepare)
        if writes := [write for _, own in prepared for write in own]:
            commit(workspace, writes)
    return Adoption(tuple(result for result, _ in prepared))


def _prepare(db: DbContext) -> tuple[AdoptedDb, list[Write]]:
    digests, heads = db.database.digests(), db.ledger.heads
    if heads and not db.has_drifted:
        return AdoptedDb(db.name.base, False, digests, {}), []
    waiting = waiting_counts(db, db.database)
    regressed = {
        m.id: waiting[m.checksum]
        for m in db.graph
        if m.checksum in waiting and db.ledger.has_had(m)
    }
    event = evolve(
        new_event(db.name.base, "adopt"),
        before=heads[-1].after if heads else {},
        after=digests,
        waiting=waiting,
    )
    return AdoptedDb(db.name.base, True, digests, regressed), db.ledger.append(event)
