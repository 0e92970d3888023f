"""Edits laid over a file's text, so that a change costs only what it touches."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.records import Entry, Record, entries_on, items_on, parse_record
from migrator.dbfiles.text import Text, digest_of, to_bytes

# A line's place: its number in the original text, or for an added line a fraction between two.
Slot = int | Fraction


class Splice(NamedTuple):
    """A replacement for the bytes from `start` to `end` of the original text."""

    start: int
    end: int
    data: bytes


class LineChange(NamedTuple):
    """One line of a file, before and after a change.

    `before` is empty for an added line, `after` for a deleted one. Lines are numbered from 1.
    """

    key: str
    number_before: int
    number_after: int
    before: str
    after: str


def spliced(
    data: bytes, splices: Iterable[Splice], start: int, end: int
) -> Iterator[bytes | memoryview]:
    view = memoryview(data)
    for splice in splices:
        yield view[start : splice.start]
        yield splice.data
        start = splice.end
    yield view[start:end]


class EditedFile:
    """A DB file's original text, with the lines that have been changed, added or deleted since."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self._edited: dict[Slot, str] = {}
        self._added: dict[str, tuple[Slot, ...]] = {}
        self._added_find_keys: dict[str, tuple[str, ...]] = {}
        self._rewritten_keys: set[str] = set()
        self._digest: str | None = None

    @classmethod
    def of(cls, text: str) -> "EditedFile":
        return cls(Text(to_bytes(text)))

    def fork(self) -> "EditedFile":
        fork = EditedFile(self.text)
        fork._edited = dict(self._edited)
        fork._added = dict(self._added)
        fork._digest = self._digest
        fork._rewritten_keys = set(self._rewritten_keys)
        fork._added_find_keys = dict(self._added_find_keys)
        return fork

    def line(self, slot: Slot) -> str:
        line = self._edited.get(slot)
        if line is None:
            return self.text.line(int(slot))
        return line

    def slots(self, key: str) -> list[Slot]:
        """The lines that hold a key now. MIOpen reads only the first."""
        return [slot for slot in self._slots_with_deleted(key) if self._edited.get(slot) != ""]

    def find_keys(self, perf_key: str) -> Sequence[str]:
        """The find keys that map to a perf key, also those whose line has gone."""
        keys = self.text.find_keys(perf_key)
        added = self._added_find_keys.get(perf_key)
        if not added:
            return keys
        return list(dict.fromkeys([*keys, *added]))

    def keys_sharing(self, perf_keys: Set[str]) -> set[str]:
        """The `find_keys` of all these perf keys."""
        if self.text.is_worth_a_pass(len(perf_keys)):
            return {key for key in (*self.text.keys, *self._added) if perf_key_of(key) in perf_keys}
        return {key for perf_key in perf_keys for key in self.find_keys(perf_key)}

    def entries(self, key: str) -> dict[str, Entry]:
        """Those of the key's first line. They are shared: never change them."""
        return entries_on(self.first_line(key))

    def first_line(self, key: str) -> str:
        """The one that MIOpen reads. Empty if no line holds the key."""
        for slot in self._slots_with_deleted(key):
            if line := self.line(slot):
                return line
        return ""

    def keys_with(self, solver: str) -> list[str]:
        """The keys under which MIOpen finds a solver now."""
        keys = dict.fromkeys([*self.text.keys_with(solver), *sorted(self._rewritten_keys)])
        return [key for key in keys if solver in self.entries(key)]

    def order(self) -> Sequence[Slot]:
        """Every line that exists now."""
        deleted, added = self._deleted_and_added()
        if not deleted and not added:
            return range(len(self.text))
        slots: list[Slot] = []
        number = 0
        for slot in sorted(deleted + added):
            slots += range(number, ceil(slot))
            if not isinstance(slot, int):
                slots.append(slot)
            number = floor(slot) + 1
        slots += range(number, len(self.text))
        return slots

    def rewritten_keys(self) -> set[str]:
        """The keys whose line has gained an item since it was read, and perhaps lost it again."""
        return self._rewritten_keys

    def replace(self, slot: Slot, line: str) -> None:
        original = self.text.line(slot) if isinstance(slot, int) else ""
        self._put(slot, line, not set(items_on(original)).issuperset(items_on(line)))

    def edit(self, key: str, change: Callable[[Record], Record]) -> None:
        """Change every line of a key.

        If the first empties, those that it hid go too, or MIOpen would start to read them.
        """
        first_emptied = False
        for position, slot in enumerate(self.slots(key)):
            old = self.line(slot)
            record = parse_record(old)
            new = ""
            is_rewritten = False
            if record and not first_emptied:
                changed = change(record)
                new = changed.line
                is_rewritten = not set(record.items).issuperset(changed.items)
            if new != old:
                self._put(slot, new, is_rewritten)
            if position == 0 and not new:
                first_emptied = True

    def insert(self, lines: Iterable[tuple[int, str]]) -> None:
        """Add each line before the one that is now at the given position."""
        by_position = defaultdict(list)
        for position, line in lines:
            by_position[position].append(line)
        if not by_position:
            return
        order = self.order()
        for position, group in by_position.items():
            low: Slot = -1
            if position:
                low = order[position - 1]
            high: Slot = len(self.text)
            if position < len(order):
                high = order[position]
            gap = Fraction(high - low) / (len(group) + 1)
            for step, line in enumerate(group, 1):
                self._add(self._free_slot(low + gap * step, low), line)

    def place(self, lines: list[tuple[int, str]]) -> None:
        """Add lines where their keys belong in a sorted file, or else at the given positions."""
        if not lines:
            return
        order = self.order()
        end = len(order)
        if order and not self.line(order[-1]).endswith("\n"):
            end -= 1
        newline = "\n"
        if order and self.line(order[0]).endswith("\r\n"):
            newline = "\r\n"

        keys = []
        positions = []
        for position, slot in enumerate(order):
            key = self._key(slot)
            if key:
                keys.append(key)
                positions.append(position)
        if keys == sorted(keys):
            positions.append(end)
            new_lines = [line for _, line in lines]
            lines = []
            for line in sorted(new_lines, key=_key_of):
                following = bisect_right(keys, _key_of(line))
                lines.append((positions[following], line))

        placed = []
        for position, line in lines:
            within_file = max(0, min(position, end))
            placed.append((within_file, line.rstrip("\r\n") + newline))
        self.insert(placed)

    def changes_since(self, earlier: "EditedFile") -> list[LineChange]:
        slots = []
        for slot, line in self._edited.items():
            if earlier._edited.get(slot) is not line:
                slots.append(slot)
        if not slots:
            return []
        number_before = earlier._numbering()
        number_after = self._numbering()
        changes = []
        for slot in sorted(slots):
            before = ""
            if isinstance(slot, int) or slot in earlier._edited:
                before = earlier.line(slot)
            after = self._edited[slot]
            if before == after:
                continue
            key = _key_of(before or after)
            changes.append(LineChange(key, number_before(slot), number_after(slot), before, after))
        return changes

    def splices(self) -> list[Splice]:
        splices = []
        offsets = self.text.offsets
        for slot in sorted(self._edited):
            start = offsets[ceil(slot)]
            end = start
            if isinstance(slot, int):
                end = offsets[slot + 1]
            data = to_bytes(self._edited[slot])
            if data != self.text.data[start:end]:
                splices.append(Splice(start, end, data))
        return splices

    def pieces(self) -> Iterator[bytes | memoryview]:
        return spliced(self.text.data, self.splices(), 0, len(self.text.data))

    @property
    def has_returns(self) -> bool:
        return self.text.has_returns or any("\r" in line for line in self._edited.values())

    def digest(self) -> str:
        if not self._edited:
            return self.text.hashing().result()
        if self._digest is None:
            self._digest = digest_of(self.pieces(), self.has_returns)
        return self._digest

    def _put(self, slot: Slot, line: str, is_rewritten: bool) -> None:
        if is_rewritten and line:
            self._rewritten_keys.add(_key_of(line))
        self._edited[slot] = line
        self._digest = None

    def _add(self, slot: Slot, line: str) -> None:
        key = _key_of(line)
        self._added[key] = (*self._added.get(key, ()), slot)
        perf_key = perf_key_of(key)
        if perf_key:
            siblings = self._added_find_keys.get(perf_key, ())
            self._added_find_keys[perf_key] = (*siblings, key)
        self.replace(slot, line)

    def _slots_with_deleted(self, key: str) -> Sequence[Slot]:
        numbers = self.text.numbers_of(key)
        if key not in self._added:
            return numbers
        return sorted([*numbers, *self._added[key]])

    def _key(self, slot: Slot) -> str:
        if isinstance(slot, int):
            return self.text.keys[slot]
        return _key_of(self._edited[slot])

    def _free_slot(self, slot: Fraction, low: Slot) -> Fraction:
        # Deleted lines keep their slots. Step aside by less than any gap between new lines.
        while slot.denominator == 1 or slot in self._edited:
            slot -= (slot - low) / (1 << 40)
        return slot

    def _deleted_and_added(self) -> tuple[list[Slot], list[Slot]]:
        deleted: list[Slot] = []
        added: list[Slot] = []
        for slot, line in self._edited.items():
            is_original = isinstance(slot, int)
            if is_original and not line:
                deleted.append(slot)
            elif line and not is_original:
                added.append(slot)
        return sorted(deleted), sorted(added)

    def _numbering(self) -> Callable[[Slot], int]:
        deleted, added = self._deleted_and_added()

        def line_number(slot: Slot) -> int:
            deleted_above = bisect_left(deleted, slot)
            added_above = bisect_left(added, slot)
            return ceil(slot) - deleted_above + added_above + 1

        return line_number


def _key_of(line: str) -> str:
    return line.partition("=")[0]
