"""Taking a change set back out of a DB."""

from collections.abc import Sequence

from attrs import Factory, define

from migrator.changes.changeset import ChangeSet, EntryName, RecordChange
from migrator.changes.edits import Returns
from migrator.changes.merge import merge_lines
from migrator.changes.tunings import Removals
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile, LineChange
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import parse_record, solver_of


@define
class Undone:
    """A DB without a change set, as far as that goes.

    `blocked` are entries that have changed since, and `pruned` the keys that a refresh has dropped.
    Their lines are left as they are.
    """

    db: Database
    blocked: list[EntryName] = Factory(list)
    pruned: list[str] = Factory(list)


def rewind(db: Database, changes: ChangeSet) -> Database | None:
    """The exact text before `changes`, or None if `db` is not their result."""
    earlier = db.fork()
    for file, lines in changes.lines.items():
        if file not in earlier.files or not _rewind_file(earlier.files[file], lines):
            return None
    return earlier


def undo(
    db: Database, changes: ChangeSet, already_undone: set[EntryName], history: Removals
) -> Undone:
    """For a DB that has changed since."""
    undone = Undone(db.fork())
    left_alone = set()
    for line in changes.find_lines:
        if line.file not in db.files:
            left_alone.add((line.file, line.key))
        elif history.was_pruned(line.file, line.key, db.files[line.file].entries(line.key)):
            undone.pruned.append(line.key)
            left_alone.add((line.file, line.key))
        elif blocked := _in_the_way(db, changes, line, already_undone, history):
            undone.blocked += blocked
            left_alone.add((line.file, line.key))
    for file in filter(is_find_file, changes.lines.keys() & db.files.keys()):
        lines = [line for line in changes.lines[file] if (file, line.key) not in left_alone]
        _undo_file(undone.db.files[file], file, lines, already_undone)
    if undone.db.perf:
        file = db.name.perf_file
        kept = already_undone | _configs_to_leave(undone.db, changes, left_alone)
        blocked = _undo_file(undone.db.perf, file, changes.lines.get(file, ()), kept)
        counted = {(perf_key_of(name.key), name.solver) for name in undone.blocked}
        undone.blocked += [name for name in blocked if (name.key, name.solver) not in counted]
        _return_shared_configs(undone.db, changes)
    return undone


def _in_the_way(
    db: Database,
    changes: ChangeSet,
    line: RecordChange,
    already_undone: set[EntryName],
    history: Removals,
) -> list[EntryName]:
    """The entries of a find line that have other values now, another config, or newer rivals."""
    after = _without_entries(line.line_after, line.file, already_undone)
    before = _without_entries(line.line_before, line.file, already_undone)
    _, conflicts = merge_lines(after, db.files[line.file].first_line(line.key), before)
    solvers = [conflict.solver for conflict in conflicts]
    now = db.files[line.file].entries(line.key)
    to_undo = RecordChange(line.file, line.key, before, after)
    if not solvers and to_undo.brings_back_a_time(now) and history.was_retuned(line, now):
        solvers = to_undo.changed_solvers()
    for _, solver in line.differences:
        config = changes.configs.get((line.key, solver))
        if not config or line.name(solver) in already_undone:
            continue
        if db.config(line.key, solver) not in ("", config):
            solvers.append(solver)
    return list(map(line.name, dict.fromkeys(solvers)))


def _configs_to_leave(
    db: Database, changes: ChangeSet, left_alone: set[tuple[str, str]]
) -> set[EntryName]:
    """A perf entry follows its find entries: it stays while one needs it, and returns with one."""
    left_perf_keys = {perf_key_of(key) for _, key in left_alone}
    followed = {change.perf_entry for change in changes.entries if is_find_file(change.file)}
    kept = set()
    for line in changes.perf_lines:
        for action, solver in line.differences:
            if (line.key, solver) not in followed:
                continue
            is_used = db.uses(line.key, solver)
            if action == "added":
                stays = is_used
            elif action == "removed":
                stays = not is_used
            else:
                stays = line.key in left_perf_keys
            if stays:
                kept.add(line.name(solver))
    return kept


def _return_shared_configs(db: Database, changes: ChangeSet) -> None:
    """A perf entry that was shared is in no record of this change, and may have gone since."""
    returns = Returns(db)
    for entry in changes.entries:
        if entry.action == "removed" and db.uses(*entry.perf_entry):
            returns.config(entry.key, entry.solver, entry.config, {})
    returns.finish()


def touched_entries(changes: ChangeSet) -> set[EntryName]:
    touched: set[EntryName] = set()
    for line in changes.all_lines:
        touched.update(map(line.name, line.changed_solvers()))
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
