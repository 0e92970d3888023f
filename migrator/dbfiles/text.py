"""The unpacked text of one DB file, indexed and never changed."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from io import BytesIO
from itertools import compress, filterfalse
from operator import eq

from migrator.dbfiles.digest import digest_of
from migrator.dbfiles.key_search import KeySearch
from migrator.dbfiles.keys import find_keys_among
from migrator.dbfiles.line_index import LineIndex, outline_pattern
from migrator.dbfiles.records import LINES_KEPT_PARSED, Entry, entries_on, parse_item, parse_record
from migrator.dbfiles.size_bounds import size_bounds
from migrator.support.parallel import in_background


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


class Text:
    """Lines are numbered from 0 and keep their line ends. A BOM belongs to no line.

    A line that holds no record has an empty key. `begun` is an index that has read the start of `data`.
    """

    def __init__(self, data: bytes, begun: LineIndex | None = None) -> None:
        index = begun or LineIndex()
        index.finish(data)
        self.data = data
        self.offsets, self.outlines = index.offsets, index.outlines
        self.unusual = index.unusual_lines()
        self._recordless = {
            number for number in self.unusual if not parse_record(self.line(number))
        }
        self._search = KeySearch(data, index)
        self._digest: Future[str] | None = None
        # Planning asks about the same few keys many times.
        self._numbers: dict[str, Sequence[int]] = {}
        self._find_keys: dict[str, Sequence[str]] = {}
        self._entries: dict[int, dict[str, Entry]] = {}

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def line(self, number: int) -> str:
        offsets = self.offsets
        return to_text(self.data[offsets[number] : offsets[number + 1]])

    def key(self, number: int) -> str:
        return "" if number in self._recordless else to_text(self._search.label(number)[:-1])

    @property
    def has_records(self) -> bool:
        return len(self._recordless) < len(self)

    @cached_property
    def keys(self) -> list[str]:
        """They take a third as much memory as the text, so ask for single keys where that will do."""
        lines = BytesIO(self.data)
        lines.seek(self.offsets[0])
        keys = [line.partition(b"=")[0].decode("utf-8", "surrogateescape") for line in lines]
        for number in self._recordless:
            keys[number] = ""
        return keys

    def hashing(self) -> Future[str]:
        self._digest = self._digest or in_background(
            partial(digest_of, [self.data], self.has_returns)
        )
        return self._digest

    def numbers_of(self, key: str) -> Sequence[int]:
        """The lines that hold a key, in file order."""
        if (numbers := self._numbers.get(key)) is None:
            found = self._search.numbers_of(to_bytes(f"{key}="))
            numbers = self._numbers[key] = tuple(filterfalse(self._recordless.__contains__, found))
        return numbers

    def entries(self, number: int) -> dict[str, Entry]:
        if (entries := self._entries.get(number)) is None:
            if len(self._entries) >= LINES_KEPT_PARSED:
                self._entries.clear()
            entries = self._entries[number] = entries_on(self.line(number))
        return entries

    def find_keys(self, perf_key: str) -> Sequence[str]:
        """The find keys that map to a perf key."""
        if (found := self._find_keys.get(perf_key)) is None:
            found = self._find_keys[perf_key] = find_keys_among(self._sorted_keys, perf_key)
        return found

    @cached_property
    def size_bounds(self) -> list[float]:
        return size_bounds(self.keys)

    @cached_property
    def ill_formed(self) -> list[int]:
        """Lines that MIOpen skips, whole or in part, with a complaint."""
        return [number for number in self.unusual if _is_ill_formed(self.line(number))]

    @cached_property
    def common_solvers(self) -> set[str]:
        """The solvers of one line of each outline. A rare one with the capitals of another may be missed."""
        return {
            solver
            for numbers in self.outlines.values()
            for solver in entries_on(self.line(numbers[0]))
        }

    def keys_with(self, solver: str) -> Iterator[str]:
        shapes = outline_pattern([solver])
        item = re.compile(rf"[=;](?:{re.escape(solver)}:|miopen\w+:{re.escape(solver)},)")
        for shape, numbers in self.outlines.items():
            if shapes.search(shape):
                yield from (
                    self.key(number) for number in numbers if item.search(self.line(number))
                )

    def has_solver(self, solver: str) -> bool:
        return solver in self.common_solvers or any(self.keys_with(solver))

    @cached_property
    def repeated_keys(self) -> set[str]:
        keys = self._sorted_keys
        return set(compress(keys, map(eq, keys, keys[1:])))

    @cached_property
    def has_returns(self) -> bool:
        return b"\r" in self.data

    @cached_property
    def _sorted_keys(self) -> list[str]:
        return sorted(self.keys)


def _is_ill_formed(line: str) -> bool:
    if record := parse_record(line):
        return any(item.strip() and not parse_item(item) for item in record.items)
    return bool(line.strip())
