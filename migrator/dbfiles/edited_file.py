"""Edits laid over a file's text, so that a change costs what it touches and not what the file holds."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from fractions import Fraction
from functools import partial
from itertools import pairwise
from math import ceil, floor
from typing import NamedTuple

from migrator.dbfiles.digest import digest_of
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.records import Entry, Record, entries_on, parse_record
from migrator.dbfiles.text import Text, to_bytes
from migrator.support.parallel import in_background

# A line's place: its number in the original text, or a fraction between two numbers for an added line.
Slot = int | Fraction


class Splice(NamedTuple):
    """Replace the bytes from `start` to `end` of the original text."""

    start: int
    end: int
    data: bytes


class LineChange(NamedTuple):
    """`before` is empty for an added line, `after` for a deleted one. Lines are numbered from 1."""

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
    def __init__(self, text: Text) -> None:
        self.text = text
        self._edited: dict[Slot, str] = {}
        self._added: dict[str, tuple[Slot, ...]] = {}
        self._added_find_keys: dict[str, tuple[str, ...]] = {}
        self._rewritten_keys: set[str] = set()
        self._digest: Future[str] | None = None

    def fork(self) -> "EditedFile":
        fork = EditedFile(self.text)
        fork._edited, fork._added, fork._digest = (
            dict(self._edited),
            dict(self._added),
            self._digest,
        )
        fork._rewritten_keys = set(self._rewritten_keys)
        fork._added_find_keys = dict(self._added_find_keys)
        return fork

    @property
    def is_edited(self) -> bool:
        return bool(self._edited)

    def line(self, slot: Slot) -> str:
        line = self._edited.get(slot)
        return self.text.line(int(slot)) if line is None else line

    def slots(self, key: str) -> list[Slot]:
        """The lines that hold a key now. MIOpen reads only the first."""
        return [slot for slot in self._slots_ever(key) if self._edited.get(slot) != ""]

    def find_keys(self, perf_key: str) -> Sequence[str]:
        """The find keys that map to a perf key, also those whose line has gone."""
        keys = self.text.find_keys(perf_key)
        added = self._added_find_keys.get(perf_key)
        return list(dict.fromkeys([*keys, *added])) if added else keys

    def entries(self, key: str) -> dict[str, Entry]:
        """Those of the key's first line. They are shared: never change them."""
        for slot in self._slots_ever(key):
            if (line := self._edited.get(slot)) != "":
                return entries_on(line) if line else self.text.entries(int(slot))
        return {}

    def order(self) -> Sequence[Slot]:
        """Every line that exists now."""
        deleted, added = self._deleted_and_added()
        if not deleted and not added:
            return range(len(self.text))
        slots, number = list[Slot](), 0
        for slot in sorted(deleted + added):
            slots += range(number, ceil(slot))
            if not isinstance(slot, int):
                slots.append(slot)
            number = floor(slot) + 1
        slots += range(number, len(self.text))
        return slots

    def rewritten_keys(self) -> set[str]:
        """The keys whose line holds, or has held, an item that the original text did not."""
        return self._rewritten_keys

    def replace(self, slot: Slot, line: str) -> None:
        original = self.text.line(slot) if isinstance(slot, int) else ""
        if not _items(line) <= _items(original):
            self._rewritten_keys.add(line.partition("=")[0])
        self._edited[slot] = line
        self._digest = None

    def edit(self, key: str, change: Callable[[Record], Record]) -> None:
        """Change every line of a key. If the first empties, those that it hid go too, or they would go live."""
        first_emptied = False
        for position, slot in enumerate(self.slots(key)):
            old = self.line(slot)
            record = parse_record(old)
            new = change(record).line if record and not first_emptied else ""
            if new != old:
                self.replace(slot, new)
            first_emptied |= position == 0 and not new

    def insert(self, lines: Iterable[tuple[int, str]]) -> None:
        """Add each line before the one that is now at the given position."""
        by_position = defaultdict(list)
        for position, line in lines:
            by_position[position].append(line)
        order = self.order() if by_position else []
        for position, group in by_position.items():
            low = order[position - 1] if position else -1
            high = order[position] if position < len(order) else len(self.text)
            for step, line in enumerate(group, 1):
                slot = self._free_slot(low + Fraction(high - low) * step / (len(group) + 1), low)
                key = line.partition("=")[0]
                self._added[key] = (*self._added.get(key, ()), slot)
                if perf_key := perf_key_of(key):
                    self._added_find_keys[perf_key] = (
                        *self._added_find_keys.get(perf_key, ()),
                        key,
                    )
                self.replace(slot, line)

    def place(self, lines: list[tuple[int, str]]) -> None:
        """Add lines where their keys belong if the file is sorted, or else at the given positions."""
        if not lines:
            return
        order = self.order()
        keyed = [(key, position) for position, slot in enumerate(order) if (key := self._key(slot))]
        last = self.line(order[-1]) if order else "\n"
        end = len(order) if last.endswith("\n") else len(order) - 1
        newline = "\r\n" if order and self.line(order[0]).endswith("\r\n") else "\n"
        if all(one[0] <= other[0] for one, other in pairwise(keyed)):
            keyed.append(("\U0010ffff", end))
            by_key = sorted(
                ((line.partition("=")[0], line) for _, line in lines), key=lambda pair: pair[0]
            )
            lines = [
                (keyed[bisect_left(keyed, (key, len(order)))][1], line) for key, line in by_key
            ]
        self.insert(
            (max(0, min(position, end)), line.rstrip("\r\n") + newline) for position, line in lines
        )

    def changes_since(self, earlier: "EditedFile") -> list[LineChange]:
        slots = sorted(
            slot for slot, line in self._edited.items() if earlier._edited.get(slot) is not line
        )
        if not slots:
            return []
        number_before, number_after = earlier._numbering(), self._numbering()
        changes = []
        for slot in slots:
            before = earlier.line(slot) if isinstance(slot, int) or slot in earlier._edited else ""
            after = self._edited[slot]
            if before != after:
                key = (before or after).partition("=")[0]
                changes.append(
                    LineChange(key, number_before(slot), number_after(slot), before, after)
                )
        return changes

    def splices(self) -> list[Splice]:
        splices, offsets, original = [], self.text.offsets, self.text.data
        for slot in sorted(self._edited):
            start = offsets[ceil(slot)]
            end = offsets[slot + 1] if isinstance(slot, int) else start
            if (data := to_bytes(self._edited[slot])) != original[start:end]:
                splices.append(Splice(start, end, data))
        return splices

    def pieces(self) -> Iterator[bytes | memoryview]:
        return spliced(self.text.data, self.splices(), 0, len(self.text.data))

    @property
    def has_returns(self) -> bool:
        return self.text.has_returns or any("\r" in line for line in self._edited.values())

    def hashing(self) -> Future[str]:
        """Starts on the digest of the text as it is now. That leaves the GIL free, so other work can go on."""
        if not self.is_edited:
            return self.text.hashing()
        self._digest = self._digest or in_background(
            partial(digest_of, self.pieces(), self.has_returns)
        )
        return self._digest

    def digest(self) -> str:
        return self.hashing().result()

    def _slots_ever(self, key: str) -> Sequence[Slot]:
        numbers = self.text.numbers_of(key)
        return sorted([*numbers, *self._added[key]]) if key in self._added else numbers

    def _key(self, slot: Slot) -> str:
        return (
            self.text.keys[slot] if isinstance(slot, int) else self._edited[slot].partition("=")[0]
        )

    def _free_slot(self, slot: Fraction, low: Slot) -> Fraction:
        # Deleted lines keep their slots. Step aside by less than any gap between lines being added.
        while slot.denominator == 1 or slot in self._edited:
            slot -= (slot - low) / (1 << 40)
        return slot

    def _deleted_and_added(self) -> tuple[list[Slot], list[Slot]]:
        return (
            sorted(
                slot for slot, line in self._edited.items() if not line and isinstance(slot, int)
            ),
            sorted(
                slot for slot, line in self._edited.items() if line and not isinstance(slot, int)
            ),
        )

    def _numbering(self) -> Callable[[Slot], int]:
        deleted, added = self._deleted_and_added()
        return lambda slot: ceil(slot) - bisect_left(deleted, slot) + bisect_left(added, slot) + 1


def _items(line: str) -> set[str]:
    record = parse_record(line)
    return set(record.items) if record else set()
