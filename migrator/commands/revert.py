"""`revert`: undo one applied migration from its change records."""

from functools import partial

from attrs import frozen

from migrator.changes.changeset import ChangeSet
from migrator.engine.applied import evidence_of
from migrator.engine.context import DbContext, load_migrations
from migrator.engine.revert import require_no_dependant, require_nothing_retuned, without_events
from migrator.engine.writes import Prepared, execute, writes_to_revert
from migrator.errors import InputError
from migrator.rules.graph import resolve_id
from migrator.state.journal import exclusive
from migrator.state.ledger import Ledger
from migrator.state.workspace import Selection, Workspace


@frozen
class RevertedDb:
    """The result of `revert` for one DB. `digests` are of the files as they now stand.

    It left alone the lines of the `retuned` entries, and those with the `pruned` keys.
    """

    db: str
    entries: int
    perf_entries: int
    digests: dict[str, str]
    retuned: tuple[str, ...] = ()
    pruned: tuple[str, ...] = ()


@frozen
class Reversion:
    """The result of `revert`. `dbs` holds only those that had had the migration."""

    id: str
    dbs: tuple[RevertedDb, ...]


def revert(
    workspace: Workspace, selection: Selection, id: str, *, keep_retuned: bool = False
) -> Reversion:
    """The one write that needs no evidence: it returns to entries that the DB already held.

    Entries that were tuned again since stop it, unless `keep_retuned` or the evidence has lapsed.
    """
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
        prepare = partial(_prepare, id=id, keep_retuned=keep_retuned)
        return Reversion(id, tuple(execute(workspace, affected, graph, prepare)))


def _prepare(db: DbContext, id: str, keep_retuned: bool) -> Prepared[RevertedDb]:
    base = db.name.base
    db.ledger.skips_lost_records = True  # Only this migration's own are needed.
    require_no_dependant(db, id)
    if db.has_drifted:
        problem = f"cannot revert {id}: the files of {base} have drifted"
        raise InputError(problem, f"Run `migrate adopt --db {base}` first.")
    events = db.ledger.standing(id)
    undone = without_events(db, events)
    has_lapsed = any(evidence_of(db, event).refusal for event in db.ledger.applied(id))
    if not keep_retuned and not has_lapsed:
        require_nothing_retuned(db, id, undone.blocked)
    changes = ChangeSet.between(db.database, undone.db)
    if db.database.perf_is_sqlite and changes.perf_lines:
        problem = f"cannot revert {id} on {base}: its perf-db is SQLite"
        raise InputError(problem, "Convert the perf-db to text.")
    reverted = RevertedDb(
        db=base,
        entries=changes.find_count,
        perf_entries=changes.perf_count,
        digests=undone.db.digests(),
        retuned=tuple(map(str, undone.blocked)),
        pruned=tuple(dict.fromkeys(undone.pruned)),
    )
    return Prepared(reverted, writes_to_revert(db, events, undone.db, changes))
