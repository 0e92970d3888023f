"""The unpacked text of one DB file, indexed and never changed."""

import hashlib
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from itertools import compress
from operator import eq

from migrator.dbfiles.keys import find_keys_among
from migrator.dbfiles.line_index import LineIndex, outline
from migrator.dbfiles.records import entries_on, parse_item, parse_record
from migrator.dbfiles.spans import span_bounds
from migrator.support.limits import MIB
from migrator.support.parallel import in_background


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def digest_of(pieces: Iterable[bytes | memoryview], has_returns: bool) -> str:
    """SHA-256 with CRLF read as LF, so that git's line-end conversion does not change a DB's identity."""
    digest, batch = hashlib.sha256(), bytearray()
    for original in pieces:
        piece = bytes(original).replace(b"\r\n", b"\n") if has_returns else original
        # Each update gives up the GIL and waits to get it back, so small pieces are gathered first.
        if len(batch) + len(piece) < 2 * MIB:
            batch += piece
        else:
            digest.update(batch)
            digest.update(piece)
            batch.clear()
    digest.update(batch)
    return digest.hexdigest()


class Text:
    """Lines are numbered from 0 and keep their line ends. A BOM belongs to no line.

    A line that holds no record has an empty key. `begun` is an index that has read the start of `data`.
    """

    def __init__(self, data: bytes, begun: LineIndex | None = None) -> None:
        index = begun or LineIndex()
        index.finish(data)
        self.data = data
        self.offsets, self.keys, self.outlines = index.offsets, index.keys, index.outlines
        self.unusual = index.unusual_lines()
        for number in self.unusual:
            if not parse_record(self.line(number)):
                self.keys[number] = ""
        self._digest: Future[str] | None = None
        # Planning asks about the same few keys many times.
        self._numbers: dict[str, Sequence[int]] = {}
        self._find_keys: dict[str, Sequence[str]] = {}

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def line(self, number: int) -> str:
        offsets = self.offsets
        return to_text(self.data[offsets[number] : offsets[number + 1]])

    def hashing(self) -> Future[str]:
        self._digest = self._digest or in_background(partial(digest_of, [self.data], self.has_returns))
        return self._digest

    def share_keys(self, twin: "Text") -> None:
        """Hold one copy of each key that another version has too. Keys take a third as much memory as the text."""
        known = dict(zip(twin.keys, twin.keys, strict=True))
        for number, key in enumerate(self.keys):
            self.keys[number] = known.get(key, key)

    def numbers_of(self, key: str) -> Sequence[int]:
        """The lines that hold a key, in file order."""
        if (numbers := self._numbers.get(key)) is None:
            keys = self._sorted_keys
            start = end = bisect_left(keys, key)
            while key and end < len(keys) and keys[end] == key:
                end += 1
            numbers = self._numbers[key] = tuple(self._sorted_numbers[start:end])
        return numbers

    def find_keys(self, perf_key: str) -> Sequence[str]:
        """The find keys that map to a perf key."""
        if (found := self._find_keys.get(perf_key)) is None:
            found = self._find_keys[perf_key] = find_keys_among(self._sorted_keys, perf_key)
        return found

    @cached_property
    def span_bounds(self) -> list[float]:
        return list(span_bounds(self.keys))

    @cached_property
    def ill_formed(self) -> list[int]:
        """Lines that MIOpen skips, whole or in part, with a complaint."""
        return [number for number in self.unusual if _is_ill_formed(self.line(number))]

    @cached_property
    def common_solvers(self) -> set[str]:
        """The solvers of one line of each outline. One that differs only in digits may be missed."""
        return {solver for numbers in self.outlines.values() for solver in entries_on(self.line(numbers[0]))}

    def keys_with(self, solver: str) -> Iterator[str]:
        name = outline(to_bytes(solver))
        item = re.compile(rf"[=;](?:{re.escape(solver)}:|miopen\w+:{re.escape(solver)},)")
        for shape, numbers in self.outlines.items():
            if name in shape:
                yield from (self.keys[number] for number in numbers if item.search(self.line(number)))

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
    def _sorted_numbers(self) -> Sequence[int]:
        numbers = range(len(self.keys))
        return numbers if self.keys == self._sorted_keys else array("q", sorted(numbers, key=self.keys.__getitem__))

    @cached_property
    def _sorted_keys(self) -> list[str]:
        return sorted(self.keys)


def _is_ill_formed(line: str) -> bool:
    if record := parse_record(line):
        return any(item.strip() and not parse_item(item) for item in record.items)
    return bool(line.strip())
