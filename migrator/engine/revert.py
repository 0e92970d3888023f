"""Working out a DB's text without one migration, from its change records."""

from collections.abc import Sequence

from migrator.changes.changeset import EntryName
from migrator.changes.undo import Undone, rewind, touched_entries, undo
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


def without_events(db: DbContext, events: Sequence[Event]) -> Undone:
    """Where a refresh made a migration remove an entry twice, the newer values come back."""
    total = Undone(db.database)
    undone: set[EntryName] = set()
    for event in reversed(events):
        changes = db.ledger.change_set(event)
        touched = touched_entries(changes)
        exact = None
        if total.db.digests() == event.after and undone.isdisjoint(touched):
            exact = rewind(total.db, changes)
        if exact and exact.digests() == event.before:
            total.db = exact
        else:
            step = undo(total.db, changes, undone, db.ledger.removals())
            _require_no_later_change(db, event, step.blocked)
            total = Undone(step.db, total.blocked + step.blocked, total.pruned + step.pruned)
        undone |= touched
    return total


def require_nothing_retuned(db: DbContext, id: str, retuned: Sequence[EntryName]) -> None:
    if retuned:
        base = db.name.base
        entries = f"{counted(len(retuned), 'entry')} re-tuned since: {listed(map(str, retuned), 3)}"
        raise InputError(
            f"cannot revert {id} on {base}: {entries}",
            f"To leave their lines alone, run `migrate revert {id} --db {base} --keep-retuned`.",
        )


def _require_no_later_change(db: DbContext, event: Event, blocked: list[EntryName]) -> None:
    if not blocked:
        return
    base = db.name.base
    applied = db.ledger.applied()
    for later in reversed(applied[applied.index(event) + 1 :]):
        entries = sorted(touched_entries(db.ledger.changes_of(later)).intersection(blocked))
        if later.migration != event.migration and entries:
            raise InputError(
                f"cannot revert {event.migration} on {base}: {counted(len(entries), 'entry')} "
                f"changed again by {later.migration}: {listed(map(str, entries), 3)}",
                f"Run `migrate revert {later.migration} --db {base}` first.",
            )
