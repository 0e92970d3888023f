"""`adopt`: record that a DB's files were replaced."""

from attrs import frozen

from migrator.dbfiles.names import system_file
from migrator.engine.assessment import assess
from migrator.engine.context import DbContext, load_migrations
from migrator.engine.writes import Prepared, execute, writes_to_adopt
from migrator.state.git import unmerged_files
from migrator.state.journal import exclusive
from migrator.state.workspace import Selection, Workspace


@frozen
class AdoptedDb:
    """The result of `adopt` for one DB.

    `adopted` is false if the ledger knew these files already. `regressed` counts, by migration, the
    entries that are back or, for those that are `adding`, gone.
    """

    db: str
    adopted: bool
    digests: dict[str, str]
    regressed: dict[str, int]
    adding: tuple[str, ...] = ()


@frozen
class Adoption:
    """The result of `adopt`."""

    dbs: tuple[AdoptedDb, ...]


def adopt(workspace: Workspace, selection: Selection) -> Adoption:
    """Run this after a refresh or a merge. It marks nothing as applied or verified."""
    selected = workspace.select(selection, to_write=True)
    graph = load_migrations(workspace)
    for name in filter(system_file, unmerged_files(workspace.dbs)):
        workspace.progress.notice(
            f"warning: git still has {name} in conflict; adopt again once that is resolved"
        )
    with exclusive(workspace):
        return Adoption(tuple(execute(workspace, selected, graph, _prepare)))


def _prepare(db: DbContext) -> Prepared[AdoptedDb]:
    digests = db.database.digests()
    if db.ledger.heads and not db.has_drifted:
        return Prepared(AdoptedDb(db.name.base, False, digests, {}))
    regressed = [each.alone for each in assess(db) if each.state == "regressed"]
    counts = {plan.migration.id: plan.changes.count for plan in regressed if plan.changes}
    adding = tuple(plan.migration.id for plan in regressed if plan.migration.only_adds)
    return Prepared(AdoptedDb(db.name.base, True, digests, counts, adding), writes_to_adopt(db))
