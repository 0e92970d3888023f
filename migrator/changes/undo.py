"""Taking a change set back out of a DB."""

from collections.abc import Sequence

from migrator.changes.changeset import ChangeSet, EntryName
from migrator.changes.edits import Returns
from migrator.changes.merge import merge_lines
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile, LineChange
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.records import parse_record, solver_of


def rewind(db: Database, changes: ChangeSet) -> Database | None:
    """The exact text before `changes`, or None if `db` is not their result."""
    earlier = db.fork()
    for file, lines in changes.lines.items():
        if file not in earlier.files or not _rewind_file(earlier.files[file], lines):
            return None
    return earlier


def undo(
    db: Database, changes: ChangeSet, already_undone: set[EntryName]
) -> tuple[Database, list[EntryName]]:
    """For a DB that has changed since: the result, and the entries that stand in the way."""
    result, blocked = db.fork(), []
    for file, lines in changes.lines.items():
        if file in result.files:
            blocked += _undo_file(result.files[file], file, lines, already_undone)
    returns = Returns(result)
    for entry in changes.entries:
        if entry.action == "added" or not entry.config or entry.name in already_undone:
            continue
        # A perf entry that was shared then is in no record of this change, and may have gone since.
        returns.config(entry.key, entry.solver, entry.config, {})
        if result.config(entry.key, entry.solver) not in ("", entry.config):
            blocked.append(EntryName(db.name.perf_file, perf_key_of(entry.key) or "", entry.solver))
    returns.finish()
    return result, list(dict.fromkeys(blocked))


def touched_entries(changes: ChangeSet) -> set[EntryName]:
    lines = [*changes.find_lines, *changes.perf_lines]
    return {line.name(solver) for line in lines for _, solver in line.differences}


def _rewind_file(draft: EditedFile, changes: Sequence[LineChange]) -> bool:
    order = draft.order()
    if any(not 0 < change.number_after <= len(order) + (not change.after) for change in changes):
        return False
    draft.insert((change.number_after - 1, change.before) for change in changes if not change.after)
    for change in changes:
        if change.after:
            slot = order[change.number_after - 1]
            line = draft.line(slot)
            content = line.rstrip("\r\n")
            if content != change.after.rstrip("\r\n"):
                return False
            draft.replace(
                slot, change.before and change.before.rstrip("\r\n") + line[len(content) :]
            )
    return True


def _undo_file(
    draft: EditedFile, file: str, changes: Sequence[LineChange], already_undone: set[EntryName]
) -> list[EntryName]:
    blocked, arrivals, seen = [], [], set()
    for change in changes:
        slots = draft.slots(change.key)
        if change.key in seen:
            slots = [slot for slot in slots[1:] if draft.line(slot) == change.after]
            if change.after and not slots:
                continue
        seen.add(change.key)
        after, before = (
            _less(line, file, already_undone) for line in (change.after, change.before)
        )
        merged, conflicts = merge_lines(after, draft.line(slots[0]) if slots else "", before)
        blocked += [EntryName(file, conflict.key, conflict.solver) for conflict in conflicts]
        if slots:
            draft.replace(slots[0], merged)
        elif merged:
            arrivals.append((change.number_after - 1, merged))
    draft.place(arrivals)
    return blocked


def _less(line: str, file: str, entries: set[EntryName]) -> str:
    record = parse_record(line)
    if not record:
        return ""
    return record.with_items(
        i for i in record.items if (file, record.key, solver_of(i)) not in entries
    ).line
