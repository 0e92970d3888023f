"""Working out a DB's text without one migration, from its change records."""

from collections.abc import Sequence

from migrator.changes.changeset import EntryName
from migrator.changes.undo import rewind, touched_entries, undo
from migrator.dbfiles.database import Database
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.state.events import Event
from migrator.support.words import counted, listed


def require_no_dependant(db: DbContext, id: str) -> None:
    base = db.name.base
    for migration in db.graph:
        if not db.ledger.standing(migration.id):
            continue
        # A restore that brought nothing back has no need of its gate.
        has_written = any(db.ledger.changes(migration.id))
        if id in (migration.prerequisites if has_written else migration.depends_on):
            raise InputError(
                f"cannot revert {id} on {base}: {migration.id} depends on it",
                f"Run `migrate revert {migration.id} --db {base}` first.",
            )


def without_events(db: DbContext, events: Sequence[Event]) -> Database:
    """Where a refresh made a migration remove an entry twice, the newer values come back."""
    result = db.database
    undone: set[EntryName] = set()
    for event in reversed(events):
        changes = db.ledger.change_set(event)
        touched = touched_entries(changes)
        exact = None
        if result.digests() == event.after and undone.isdisjoint(touched):
            exact = rewind(result, changes)
        if exact and exact.digests() == event.before:
            result = exact
        else:
            result, blocked = undo(result, changes, undone)
            if blocked:
                raise _blocked(db, event, blocked)
        undone |= touched
    return result


def _blocked(db: DbContext, event: Event, entries: list[EntryName]) -> InputError:
    base = db.name.base
    problem = f"cannot revert {event.migration} on {base}: {counted(len(entries), 'entry')}"
    examples = listed(map(str, entries), 3)
    applied = db.ledger.applied()
    for later in reversed(applied[applied.index(event) + 1 :]):
        touched = touched_entries(db.ledger.change_set(later))
        if later.migration != event.migration and touched.intersection(entries):
            return InputError(
                f"{problem} changed again by {later.migration}: {examples}",
                f"Run `migrate revert {later.migration} --db {base}` first.",
            )
    return InputError(
        f"{problem} re-tuned since: {examples}",
        "Write a `restore` migration; it leaves those alone.",
    )
