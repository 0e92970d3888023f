"""The unpacked text of one DB file, indexed and never changed."""

import hashlib
import re
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from io import BytesIO
from itertools import filterfalse, pairwise

from migrator.dbfiles.keys import find_keys_among
from migrator.dbfiles.line_index import LineIndex, may_be_legacy, may_repeat_an_id, outline_pattern
from migrator.dbfiles.records import (
    entries_on,
    holds_two_records,
    parse_item,
    parse_record,
    solvers_on,
)
from migrator.dbfiles.size_bounds import size_bounds
from migrator.support.parallel import in_background

# To search for one key in so many costs as much as to go through all of them.
_SHARE_WORTH_A_PASS = 16


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def digest_of(pieces: Iterable[bytes | memoryview], has_returns: bool) -> str:
    """SHA-256 with CRLF read as LF, so that git's line-end conversion keeps a DB's identity."""
    digest = hashlib.sha256()
    for piece in pieces:
        if has_returns:
            piece = bytes(piece).replace(b"\r\n", b"\n")
        digest.update(piece)
    return digest.hexdigest()


class Text:
    """The text of one DB file, with an index of its lines.

    Lines are numbered from 0 and keep their line ends. A BOM belongs to no line. A line that holds
    no record has an empty key.

    Most DBs are sorted, so a key is found by bisection. That goes by a line's *label*: its key and
    the `=`. Sorted lines have sorted labels, but not always sorted keys.
    """

    def __init__(self, data: bytes) -> None:
        index = LineIndex(data)
        self.data = data
        self.offsets = index.offsets
        self.outlines = index.outlines
        self.unusual = index.unusual_lines()
        self._recordless: set[int] = set()
        for number in self.unusual:
            if not parse_record(self.line(number)):
                self._recordless.add(number)
        self._is_sorted = index.is_sorted
        self._digest: Future[str] | None = None
        # Planning asks about the same few keys many times.
        self._numbers: dict[str, Sequence[int]] = {}
        self._find_keys: dict[str, Sequence[str]] = {}

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def line(self, number: int) -> str:
        offsets = self.offsets
        return to_text(self.data[offsets[number] : offsets[number + 1]])

    def key(self, number: int) -> str:
        if number in self._recordless:
            return ""
        return to_text(self._label(number)[:-1])

    @property
    def has_records(self) -> bool:
        return len(self._recordless) < len(self)

    @cached_property
    def keys(self) -> list[str]:
        """Every line's key. They take a third as much memory as the text, so prefer `key`."""
        lines = self._lines()
        keys = [line.partition(b"=")[0].decode("utf-8", "surrogateescape") for line in lines]
        for number in self._recordless:
            keys[number] = ""
        return keys

    def hashing(self) -> Future[str]:
        """Start on its digest. Other work can go on meanwhile."""
        if self._digest is None:
            self._digest = in_background(partial(digest_of, [self.data], self.has_returns))
        return self._digest

    def is_worth_a_pass(self, searches: int) -> bool:
        return searches * _SHARE_WORTH_A_PASS >= len(self.offsets)

    def numbers_of(self, key: str) -> Sequence[int]:
        """The lines that hold a key, in file order."""
        if self.is_worth_a_pass(len(self._numbers)):
            first, later = self._index
            return (first[key], *later.get(key, ())) if key in first else ()
        if key not in self._numbers:
            found = self._bisect(to_bytes(f"{key}="))
            self._numbers[key] = tuple(filterfalse(self._recordless.__contains__, found))
        return self._numbers[key]

    def first_line(self, key: str, holder: int | None) -> str:
        """The line that MIOpen reads. Knowing a `holder` of the key mostly saves the search."""
        if key and holder is not None and self._is_sorted:
            is_repeat = holder and self._label(holder - 1) == self._label(holder)
            if not is_repeat:
                return self.line(holder)
        numbers = self.numbers_of(key)
        return self.line(numbers[0]) if numbers else ""

    def find_keys(self, perf_key: str) -> Sequence[str]:
        """The find keys that map to a perf key."""
        if perf_key not in self._find_keys:
            self._find_keys[perf_key] = find_keys_among(self._sorted_keys, perf_key)
        return self._find_keys[perf_key]

    @cached_property
    def size_bounds(self) -> list[float]:
        return size_bounds(self.keys)

    @cached_property
    def ill_formed(self) -> list[int]:
        """Lines that MIOpen skips, whole or in part, or misreads."""
        return [number for number in self.unusual if _is_ill_formed(self.line(number))]

    @cached_property
    def run_together(self) -> list[int]:
        """The ill-formed lines on which one record follows another."""
        return [number for number in self.ill_formed if holds_two_records(self.line(number))]

    @cached_property
    def common_solvers(self) -> set[str]:
        """The solvers of one line of each outline.

        A rare one with the capitals of another may be missed.
        """
        solvers: set[str] = set()
        for numbers in self.outlines.values():
            solvers.update(entries_on(self.line(numbers[0])))
        return solvers

    def lines_that_may_hold(self, solvers: Iterable[str] | None) -> Sequence[int]:
        """Those with one of these solvers, and a few others, by outline. None stands for any."""
        pattern = None if solvers is None else outline_pattern(solvers)
        found = array("q")
        for outline, numbers in self.outlines.items():
            if not pattern or pattern.search(outline):
                found += numbers
        return found

    def keys_with(self, solver: str) -> Iterator[str]:
        name = re.escape(solver)
        item = re.compile(rf"[=;](?:{name}:|miopen\w+:{name},)")
        for number in self.lines_that_may_hold([solver]):
            if item.search(self.line(number)):
                yield self.key(number)

    def keys_with_value(self, solver: str, is_wanted: Callable[[str], bool]) -> Iterator[str]:
        """Those whose line gives the solver such a value, and a few others. No line is parsed."""
        for item in re.finditer(rb"%b[:,]([^;\n]*)" % re.escape(to_bytes(solver)), self.data):
            if is_wanted(to_text(item[1])):
                yield self.key(bisect_right(self.offsets, item.start()) - 1)

    @cached_property
    def keys_with_repeats(self) -> set[str]:
        """Those with a line that holds a solver more than once."""
        suspects = list(self.legacy_lines())
        for outline in filter(may_repeat_an_id, self.outlines):
            suspects += [n for n in self.outlines[outline] if _repeats_a_part(self._bytes(n))]
        return {self.key(number) for number in suspects if _repeats_a_solver(self.line(number))}

    def legacy_lines(self) -> Iterator[int]:
        """Those with a legacy item, and a few others."""
        for outline in filter(may_be_legacy, self.outlines):
            yield from self.outlines[outline]

    def has_solver(self, solver: str) -> bool:
        return solver in self.common_solvers or any(self.keys_with(solver))

    @cached_property
    def repeated_keys(self) -> set[str]:
        """A sorted file needs no list of its keys for this."""
        lines = self._lines() if self._is_sorted else map(self._bytes, self._in_order_of_label)
        keys = (line.partition(b"=")[0] for line in lines)
        twice = {to_text(key) for key, following in pairwise(keys) if key == following}
        return {key for key in twice if len(self.numbers_of(key)) > 1}

    @cached_property
    def has_returns(self) -> bool:
        return b"\r" in self.data

    def _lines(self) -> Iterator[bytes]:
        lines = BytesIO(self.data)
        lines.seek(self.offsets[0])
        return lines

    def _bytes(self, number: int) -> bytes:
        return self.data[self.offsets[number] : self.offsets[number + 1]]

    def _label(self, number: int) -> bytes:
        start = self.offsets[number]
        end = self.offsets[number + 1]
        equals = self.data.find(b"=", start, end)
        if equals != -1:
            end = equals + 1
        return self.data[start:end]

    def _bisect(self, label: bytes) -> Sequence[int]:
        order = self._in_order_of_label
        start = bisect_left(order, label, key=self._label)
        end = start
        while end < len(order) and self._label(order[end]) == label:
            end += 1
        return order[start:end]

    @cached_property
    def _in_order_of_label(self) -> Sequence[int]:
        numbers = range(len(self))
        if self._is_sorted:
            return numbers
        return array("q", sorted(numbers, key=self._label))

    @cached_property
    def _index(self) -> tuple[dict[str, int], dict[str, list[int]]]:
        """By key, its first line and any later ones."""
        first: dict[str, int] = {}
        later = defaultdict(list)
        for number, key in enumerate(self.keys):
            if key and first.setdefault(key, number) != number:
                later[key].append(number)
        return first, later

    @cached_property
    def _sorted_keys(self) -> list[str]:
        return sorted(self.keys)


def _is_ill_formed(line: str) -> bool:
    record = parse_record(line)
    if record and not holds_two_records(line):
        return any(item.strip() and not parse_item(item) for item in record.items)
    return bool(line.strip())


def _repeats_a_part(line: bytes) -> bool:
    """An id or a value. This is far quicker to see than which of them it is."""
    parts = line.partition(b"=")[2].replace(b":", b";").split(b";")
    return len(set(parts)) < len(parts)


def _repeats_a_solver(line: str) -> bool:
    solvers = solvers_on(line)
    return len(set(solvers)) < len(solvers)
