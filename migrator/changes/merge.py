"""Three-way merging, entry by entry. It serves git merges, and undoing a change that others have followed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.records import (
    Record,
    entries_on,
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
    suspects = {text.key(number) for text, number in _unaligned_lines(old, new)}
    return sorted(key for key in suspects if _lines(old, key) != _lines(new, key))


def merge_lines(base: str, ours: str, theirs: str) -> tuple[str, list[Conflict]]:
    """Carry what `theirs` did to `base` over to `ours`. Where they conflict, ours stands."""
    records = [parse_record(line) for line in (base, ours, theirs)]
    template = records[1] or records[2]
    if template is None:
        return "", []
    base_items, our_items, their_items = (record.items if record else () for record in records)
    if our_items == base_items:
        return template.with_items(their_items).line, []
    was, our_side, their_side = (
        _by_solver(items) for items in (base_items, our_items, their_items)
    )
    our_names, their_names = (
        renames(entries_on(base), entries_on(line)) for line in (ours, theirs)
    )
    merged, conflicts = list(our_items), []
    for solver in {**was, **their_side}:
        if their_side[solver] == was[solver]:
            continue
        if our_side[solver] == was[solver]:
            merged = _exchange(merged, solver, their_side[solver], their_items)
        elif our_side[solver] != their_side[solver] or our_names.get(solver) != their_names.get(
            solver
        ):
            our_item = our_side[our_names.get(solver, solver)]
            their_item = their_side[their_names.get(solver, solver)]
            conflicts.append(
                Conflict(template.key, solver, ";".join(our_item), ";".join(their_item))
            )
    return template.with_items(merged).line, conflicts


def merge_texts(base: Text, ours: Text, theirs: Text) -> tuple[EditedFile, list[Conflict]]:
    draft, conflicts, arrivals = EditedFile(ours), [], []
    for key in changed_keys(base, theirs):
        slots = draft.slots(key)
        sides = [_lines(base, key), _lines(ours, key), _lines(theirs, key)]
        for occurrence in range(max(map(len, sides))):
            was, our, their = (side[occurrence] if occurrence < len(side) else "" for side in sides)
            merged, found = merge_lines(was, our, their)
            conflicts += found
            if occurrence == 0 and not merged:
                draft.edit(key, lambda record: record.with_items(()))
                break
            if our:
                draft.replace(slots[occurrence], merged)
            elif merged:
                arrivals.append((len(ours) if slots else theirs.numbers_of(key)[0], merged))
    draft.place(arrivals)
    # Lines that hold no record have no key to merge by, so they go by their text.
    dropped = set(map(base.line, base.ill_formed)).difference(map(theirs.line, theirs.ill_formed))
    for number in ours.ill_formed:
        if not ours.key(number) and ours.line(number) in dropped:
            draft.replace(number, "")
    return draft, conflicts


def with_item(record: Record, item: str, model: tuple[str, ...] = ()) -> Record:
    """Add an item: between the neighbours that it has in `model`, and there in the usual order."""
    return record.with_items(_inserted(list(record.items), item, model))


def _lines(text: Text, key: str) -> list[str]:
    return [text.line(number) for number in text.numbers_of(key)]


def _unaligned_lines(old: Text, new: Text) -> Iterator[tuple[Text, int]]:
    """Every line that differs, and in an unsorted file some more. Equal stretches are skipped in doubling strides."""
    view, old_lines, new_lines = memoryview(old.data), len(old), len(new)
    here = there = 0
    stride = 1
    while stride := min(stride, old_lines - here, new_lines - there):
        stretch, start = view[old.offsets[here] : old.offsets[here + stride]], new.offsets[there]
        if len(stretch) == new.offsets[there + stride] - start and new.data.startswith(
            stretch, start
        ):
            here, there, stride = here + stride, there + stride, 2 * stride
        elif stride > 1:
            stride = 1
        else:
            old_key, new_key = old.key(here), new.key(there)
            yield (old, here) if old_key <= new_key else (new, there)
            here, there = here + (old_key <= new_key), there + (new_key <= old_key)
    yield from ((old, number) for number in range(here, old_lines))
    yield from ((new, number) for number in range(there, new_lines))


def _by_solver(items: tuple[str, ...]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for item in items:
        if item.strip():
            groups[solver_of(item) or item].append(item)
    return groups


def _exchange(
    items: list[str], solver: str, replacements: list[str], model: tuple[str, ...]
) -> list[str]:
    waiting, result = list(replacements), []
    for item in items:
        if (solver_of(item) or item) != solver:
            result.append(item)
        elif waiting:
            result.append(waiting.pop(0))
    for item in waiting:
        result = _inserted(result, item, model)
    return result


def _inserted(items: list[str], item: str, model: tuple[str, ...]) -> list[str]:
    solvers = [solver_of(other) for other in items]
    at = model.index(item) if item in model else 0
    earlier = {solver_of(other) for other in model[:at]} - {None} | {solver_of(item)}
    later = {solver_of(other) for other in model[at:]} - earlier - {None}
    position = max((n + 1 for n, solver in enumerate(solvers) if solver in earlier), default=0)
    while (
        position < len(items)
        and solvers[position] not in later
        and _rank(items[position]) <= _rank(item)
    ):
        position += 1
    return [*items[:position], item, *items[position:]]


def _rank(item: str) -> tuple[float, str]:
    """Find items go by time and perf items by name. Blank ones stay last."""
    entry = parse_item(item)
    if entry is None:
        return float("inf"), "\U0010ffff"
    return speed_rank(entry) if entry.algorithm.startswith("miopen") else 0, entry.solver
