"""`revert`: undo one applied migration from its change records."""

from attrs import evolve, frozen

from migrator.changes.changeset import ChangeSet
from migrator.changes.undo import EntryName, rewind, touched_entries, undo
from migrator.dbfiles.database import Database
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.engine.db_status import waiting_counts
from migrator.errors import InputError
from migrator.rules.graph import resolve_id
from migrator.state.events import Event, new_event
from migrator.state.journal import Write, commit, exclusive
from migrator.state.ledger import Ledger
from migrator.state.workspace import Selection, Workspace
from migrator.support.words import counted, listed


@frozen
class RevertedDb:
    db: str
    entries: int
    perf_entries: int
    digests: dict[str, str]


@frozen
class Reversion:
    """`dbs` holds only those that had had the migration."""

    id: str
    dbs: tuple[RevertedDb, ...]


def revert(workspace: Workspace, selection: Selection, id: str) -> Reversion:
    """The one write that needs no evidence: it returns to entries that the DB already held."""
    selected, graph = workspace.select(selection, to_write=True), load_migrations(workspace)
    with exclusive(workspace):
        recorded = {
            files.name: {e.migration or "" for e in Ledger(workspace, files.name).standing()}
            for files in selected
        }
        id = resolve_id(id, {migration.id for migration in graph}.union(*recorded.values()))
        affected = [files for files in selected if id in recorded[files.name]]
        prepared = each_db(workspace, affected, graph, lambda db: _prepare(db, id))
        for _, writes in prepared:
            commit(workspace, writes)
    return Reversion(id, tuple(result for result, _ in prepared))


def _prepare(db: DbContext, id: str) -> tuple[RevertedDb, list[Write]]:
    name, events = db.name.base, db.ledger.standing(id)
    for migration in db.graph:
        prerequisites = (
            migration.prerequisites
            if any(db.ledger.changes(migration.id))
            else migration.depends_on
        )
        if id in prerequisites and db.ledger.standing(migration.id):
            raise InputError(
                f"cannot revert {id} on {name}: {migration.id} depends on it",
                f"Run `migrate revert {migration.id} --db {name}` first.",
            )
    result = _without(db, events)
    if db.has_drifted:
        raise InputError(
            f"cannot revert {id}: the files of {name} have drifted",
            f"Run `migrate adopt --db {name}` first.",
        )
    changes = ChangeSet.between(db.database, result)
    if db.database.perf_is_sqlite and changes.perf_lines:
        raise InputError(
            f"cannot revert {id} on {name}: its perf-db is SQLite", "Convert the perf-db to text."
        )
    event = evolve(
        new_event(name, "revert", id),
        checksum=events[-1].checksum,
        before=db.database.digests(),
        after=result.digests(),
        undoes=tuple(undone.id for undone in events),
        waiting=waiting_counts(db, result),
    )
    writes = [*db.file_writes(result), *db.ledger.append(event, changes)]
    return RevertedDb(name, changes.find_count, changes.perf_count, result.digests()), writes


def _without(db: DbContext, events: list[Event]) -> Database:
    """Newest first. Where a refresh made it remove an entry twice, the newer values come back."""
    result, undone = db.database, set[EntryName]()
    for event in reversed(events):
        changes = db.ledger.change_set(event)
        exact = rewind(result, changes) if result.digests() == event.after else None
        if (
            exact
            and exact.digests() == event.before
            and undone.isdisjoint(touched_entries(changes))
        ):
            result = exact
        else:
            result, blocked = undo(result, changes, undone)
            if blocked:
                raise _blocked(db, event, blocked)
        undone |= touched_entries(changes)
    return result


def _blocked(db: DbContext, event: Event, entries: list[EntryName]) -> InputError:
    name, applied = db.name.base, db.ledger.applied()
    problem = f"cannot revert {event.migration} on {name}: {counted(len(entries), 'entry')}"
    examples = listed((f"{solver} on {key}" for _, key, solver in entries), 3)
    for later in reversed(applied[applied.index(event) + 1 :]):
        if later.migration != event.migration and touched_entries(
            db.ledger.change_set(later)
        ).intersection(entries):
            next_step = f"Run `migrate revert {later.migration} --db {name}` first."
            return InputError(
                f"{problem} changed again by {later.migration}: {examples}", next_step
            )
    return InputError(
        f"{problem} re-tuned since: {examples}",
        "Write a `restore` migration; it leaves those alone.",
    )
