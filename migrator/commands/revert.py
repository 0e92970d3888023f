"""`revert`: undo one applied migration from its change records."""

from functools import partial

from attrs import frozen

from migrator.changes.changeset import ChangeSet
from migrator.engine.context import DbContext
from migrator.engine.executor import Prepared, execute, writes_to_revert
from migrator.engine.migrations import load_migrations
from migrator.engine.reverting import require_no_dependant, without_events
from migrator.errors import InputError
from migrator.rules.graph import resolve_id
from migrator.state.journal import exclusive
from migrator.state.ledger import Ledger
from migrator.state.workspace import Selection, Workspace


@frozen
class RevertedDb:
    """The result of `revert` for one DB. `digests` are of the files as they now stand."""

    db: str
    entries: int
    perf_entries: int
    digests: dict[str, str]


@frozen
class Reversion:
    """The result of `revert`. `dbs` holds only those that had had the migration."""

    id: str
    dbs: tuple[RevertedDb, ...]


def revert(workspace: Workspace, selection: Selection, id: str) -> Reversion:
    """The one write that needs no evidence: it returns to entries that the DB already held."""
    selected = workspace.select(selection, to_write=True)
    graph = load_migrations(workspace)
    with exclusive(workspace):
        ledgers = {files.name: Ledger(workspace, files.name) for files in selected}
        # A migration whose file has been deleted can still be reverted.
        known = {migration.id for migration in graph}
        for ledger in ledgers.values():
            known.update(event.migration or "" for event in ledger.standing())
        id = resolve_id(id, known)
        affected = [files for files in selected if ledgers[files.name].standing(id)]
        return Reversion(id, tuple(execute(workspace, affected, graph, partial(_prepare, id=id))))


def _prepare(db: DbContext, id: str) -> Prepared[RevertedDb]:
    base = db.name.base
    require_no_dependant(db, id)
    events = db.ledger.standing(id)
    result = without_events(db, events)
    if db.has_drifted:
        raise InputError(
            f"cannot revert {id}: the files of {base} have drifted",
            f"Run `migrate adopt --db {base}` first.",
        )
    changes = ChangeSet.between(db.database, result)
    if db.database.perf_is_sqlite and changes.perf_lines:
        raise InputError(
            f"cannot revert {id} on {base}: its perf-db is SQLite", "Convert the perf-db to text."
        )
    reverted = RevertedDb(base, changes.find_count, changes.perf_count, result.digests())
    return Prepared(reverted, writes_to_revert(db, events, result, changes))
