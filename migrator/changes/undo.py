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
    result = db.fork()
    blocked = []
    for file, lines in changes.lines.items():
        if file in result.files:
            blocked += _undo_file(result.files[file], file, lines, already_undone)
    returns = Returns(result)
    for entry in changes.entries:
        if entry.action == "added" or not entry.config or entry.name in already_undone:
            continue
        # A perf entry that was shared is in no record of this change, and may have gone since.
        returns.config(entry.key, entry.solver, entry.config, {})
        if result.config(entry.key, entry.solver) not in ("", entry.config):
            perf_key = perf_key_of(entry.key) or ""
            blocked.append(EntryName(db.name.perf_file, perf_key, entry.solver))
    returns.finish()
    return result, list(dict.fromkeys(blocked))


def touched_entries(changes: ChangeSet) -> set[EntryName]:
    touched = set()
    for line in changes.find_lines + changes.perf_lines:
        for _, solver in line.differences:
            touched.add(line.name(solver))
    return touched


def _rewind_file(edited: EditedFile, changes: Sequence[LineChange]) -> bool:
    order = edited.order()
    deleted_lines = []
    for change in changes:
        last_number = len(order)
        if not change.after:
            # A deleted line may have stood after the last one that is left.
            last_number += 1
            deleted_lines.append((change.number_after - 1, change.before))
        if not 0 < change.number_after <= last_number:
            return False
    edited.insert(deleted_lines)

    for change in changes:
        if not change.after:
            continue
        slot = order[change.number_after - 1]
        line = edited.line(slot)
        content = line.rstrip("\r\n")
        if content != change.after.rstrip("\r\n"):
            return False
        if change.before:
            line_end = line[len(content) :]
            edited.replace(slot, change.before.rstrip("\r\n") + line_end)
        else:
            edited.replace(slot, "")
    return True


def _undo_file(
    edited: EditedFile, file: str, changes: Sequence[LineChange], already_undone: set[EntryName]
) -> list[EntryName]:
    blocked = []
    new_lines = []
    seen = set()
    for change in changes:
        slots = edited.slots(change.key)
        if change.key in seen:
            slots = [slot for slot in slots[1:] if edited.line(slot) == change.after]
            if change.after and not slots:
                continue
        seen.add(change.key)
        after = _without_entries(change.after, file, already_undone)
        before = _without_entries(change.before, file, already_undone)
        current = ""
        if slots:
            current = edited.line(slots[0])
        merged, conflicts = merge_lines(after, current, before)
        for conflict in conflicts:
            blocked.append(EntryName(file, conflict.key, conflict.solver))
        if slots:
            edited.replace(slots[0], merged)
        elif merged:
            new_lines.append((change.number_after - 1, merged))
    edited.place(new_lines)
    return blocked


def _without_entries(line: str, file: str, entries: set[EntryName]) -> str:
    record = parse_record(line)
    if not record:
        return ""
    kept = []
    for item in record.items:
        if (file, record.key, solver_of(item)) not in entries:
            kept.append(item)
    return record.with_items(kept).line
