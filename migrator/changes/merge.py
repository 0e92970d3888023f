"""Three-way merging, entry by entry: for git merges, and to undo a change that others followed."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from migrator.changes.tunings import is_retuned
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.keys import is_perf_key
from migrator.dbfiles.records import (
    Record,
    entries_on,
    items_on,
    parse_item,
    parse_record,
    renames,
    solver_of,
    speed_rank,
)
from migrator.dbfiles.text import Text


class Conflict(NamedTuple):
    """An entry that both sides changed, each in its own way. An empty side does not hold it."""

    key: str
    solver: str
    ours: str
    theirs: str


def changed_keys(old: Text, new: Text) -> list[str]:
    """Keys whose lines differ. A line that only moved is not among them."""
    suspects = {key for _, key, _ in _unaligned_lines(old, new)}
    return sorted(key for key in suspects if _lines(old, key) != _lines(new, key))


def changed_first_lines(old: Text, new: Text) -> Iterator[tuple[str, str, str]]:
    """Each key for which MIOpen reads another line, with the old line and the new one."""
    old_numbers: dict[str, int] = {}
    new_numbers: dict[str, int] = {}
    for text, key, number in _unaligned_lines(old, new):
        numbers = old_numbers if text is old else new_numbers
        numbers[key] = number
    for key in sorted(old_numbers.keys() | new_numbers.keys()):
        old_line = old.first_line(key, old_numbers.get(key))
        new_line = new.first_line(key, new_numbers.get(key))
        if old_line != new_line:
            yield key, old_line, new_line


def merge_lines(base: str, ours: str, theirs: str) -> tuple[str, list[Conflict]]:
    """Carry what `theirs` did to `base` over to `ours`. Where they conflict, ours stands."""
    template = parse_record(ours) or parse_record(theirs)
    if template is None:
        return "", []
    base_items = items_on(base)
    our_items = items_on(ours)
    their_items = items_on(theirs)
    if our_items == base_items:
        return template.with_items(their_items).line, []

    base_side = _by_solver(base_items)
    our_side = _by_solver(our_items)
    their_side = _by_solver(their_items)
    our_renames = renames(entries_on(base), entries_on(ours))
    their_renames = renames(entries_on(base), entries_on(theirs))
    merged = list(our_items)
    conflicts = []
    for solver in base_side | their_side:
        if their_side[solver] == base_side[solver]:
            continue
        if our_side[solver] == base_side[solver]:
            merged = _replaced(merged, solver, their_side[solver], their_items)
            continue
        same_rename = our_renames.get(solver) == their_renames.get(solver)
        if our_side[solver] == their_side[solver] and same_rename:
            continue
        our_name = our_renames.get(solver, solver)
        their_name = their_renames.get(solver, solver)
        our_text = ";".join(our_side[our_name])
        their_text = ";".join(their_side[their_name])
        conflicts.append(Conflict(template.key, solver, our_text, their_text))
    return template.with_items(merged).line, conflicts


def merge_texts(base: Text, ours: Text, theirs: Text) -> tuple[EditedFile, list[Conflict]]:
    result = EditedFile(ours)
    conflicts = []
    new_lines = []
    for key in changed_keys(base, theirs):
        slots = result.slots(key)
        versions = zip_longest(
            _lines(base, key), _lines(ours, key), _lines(theirs, key), fillvalue=""
        )
        for occurrence, (base_line, our_line, their_line) in enumerate(versions):
            merged, line_conflicts = merge_lines(base_line, our_line, their_line)
            conflicts += line_conflicts or _two_tunings(key, base_line, our_line, their_line)
            if occurrence == 0 and not merged:
                result.edit(key, lambda record: record.with_items(()))
                break
            if our_line:
                result.replace(slots[occurrence], merged)
            elif merged and slots:
                new_lines.append((len(ours), merged))
            elif merged:
                new_lines.append((theirs.numbers_of(key)[0], merged))
    result.place(new_lines)
    # Lines that hold no record have no key to merge by, so they go by their text.
    dropped = _ill_formed_lines(base) - _ill_formed_lines(theirs)
    for number in ours.ill_formed:
        if not ours.key(number) and ours.line(number) in dropped:
            result.replace(number, "")
    return result, conflicts


def with_item(record: Record, item: str, model: tuple[str, ...] = ()) -> Record:
    """Add an item: between the neighbours that it has in `model`, and there in the usual order."""
    return record.with_items(_inserted(list(record.items), item, model))


def _two_tunings(key: str, base: str, ours: str, theirs: str) -> list[Conflict]:
    """Where each side has times that the other lacks, a merge would rank one among the other."""
    known = list(entries_on(base).values())
    our_line = entries_on(ours)
    their_line = entries_on(theirs)
    if is_perf_key(key) or not is_retuned(our_line, [*known, *their_line.values()]):
        return []
    if not is_retuned(their_line, [*known, *our_line.values()]):
        return []
    return [Conflict(key, "the times", ";".join(items_on(ours)), ";".join(items_on(theirs)))]


def _lines(text: Text, key: str) -> list[str]:
    return [text.line(number) for number in text.numbers_of(key)]


def _ill_formed_lines(text: Text) -> set[str]:
    return {text.line(number) for number in text.ill_formed}


def _unaligned_lines(old: Text, new: Text) -> Iterator[tuple[Text, str, int]]:
    """The key and number of every line that differs, and in an unsorted file of some more.

    Equal stretches are skipped in doubling strides.
    """
    old_data = memoryview(old.data)
    old_count = len(old)
    new_count = len(new)
    old_number = 0
    new_number = 0
    stride = 1
    while old_number < old_count and new_number < new_count:
        stride = min(stride, old_count - old_number, new_count - new_number)
        stretch = old_data[old.offsets[old_number] : old.offsets[old_number + stride]]
        start = new.offsets[new_number]
        end = new.offsets[new_number + stride]
        if len(stretch) == end - start and new.data.startswith(stretch, start):
            old_number += stride
            new_number += stride
            stride *= 2
            continue
        if stride > 1:
            stride = 1
            continue
        old_key = old.key(old_number)
        new_key = new.key(new_number)
        if old_key <= new_key:
            yield old, old_key, old_number
            old_number += 1
        if new_key <= old_key:
            yield new, new_key, new_number
            new_number += 1
    for number in range(old_number, old_count):
        yield old, old.key(number), number
    for number in range(new_number, new_count):
        yield new, new.key(number), number


def _by_solver(items: tuple[str, ...]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for item in items:
        if item.strip():
            groups[solver_of(item) or item].append(item)
    return groups


def _replaced(
    items: list[str], solver: str, replacements: list[str], model: tuple[str, ...]
) -> list[str]:
    waiting = list(replacements)
    result = []
    for item in items:
        if (solver_of(item) or item) != solver:
            result.append(item)
        elif waiting:
            result.append(waiting.pop(0))
    for item in waiting:
        result = _inserted(result, item, model)
    return result


def _inserted(items: list[str], item: str, model: tuple[str, ...]) -> list[str]:
    model_position = 0
    if item in model:
        model_position = model.index(item)
    earlier = _solvers(model[:model_position]) | {solver_of(item)}
    later = _solvers(model[model_position:]) - earlier

    position = 0
    for number, other in enumerate(items, 1):
        if solver_of(other) in earlier:
            position = number
    for other in items[position:]:
        if solver_of(other) in later or _rank(other) > _rank(item):
            break
        position += 1
    return [*items[:position], item, *items[position:]]


def _solvers(items: tuple[str, ...]) -> set[str | None]:
    return set(map(solver_of, items)) - {None}


def _rank(item: str) -> tuple[float, str]:
    """Find items go by time and perf items by name. Blank ones stay last."""
    entry = parse_item(item)
    if entry is None:
        return float("inf"), "\U0010ffff"
    if entry.algorithm.startswith("miopen"):
        return speed_rank(entry), entry.solver
    return 0, entry.solver
