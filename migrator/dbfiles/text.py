"""The unpacked text of one DB file, indexed on demand and never changed."""

import codecs
import hashlib
import re
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from io import BytesIO
from itertools import accumulate, compress, count
from operator import eq, not_
from threading import Lock

from migrator.dbfiles.records import entries_on, parse_item, parse_record

_DIGITS = b"0123456789."
_ALL_BUT_SEPARATORS = bytes(byte for byte in range(32, 256) if byte not in b"=;:")
_USUAL_SEPARATORS = re.compile(rb"=:+(?:;:+)*\r?")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def outline(data: bytes) -> bytes:
    """Text without its numbers. A DB of 170,000 lines has about a thousand distinct outlines."""
    return data.translate(None, _DIGITS)


def digest_of(pieces: Iterable[bytes | memoryview], has_returns: bool) -> str:
    """SHA-256 with CRLF read as LF, so that git's line-end conversion does not change a DB's identity."""
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(bytes(piece).replace(b"\r\n", b"\n") if has_returns else piece)
    return digest.hexdigest()


class Text:
    """Lines are numbered from 0 and keep their line ends. A BOM belongs to no line."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
        self._digest = ""
        self._hashing = Lock()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def line(self, number: int) -> str:
        offsets = self.offsets
        return to_text(self.data[offsets[number] : offsets[number + 1]])

    def digest(self) -> str:
        with self._hashing:
            self._digest = self._digest or digest_of([self.data], self.has_returns)
            return self._digest

    def raw_lines(self) -> Iterator[bytes]:
        stream = BytesIO(self.data)
        stream.seek(self._start)
        return stream

    def numbers_of(self, key: str) -> list[int]:
        """The lines that hold a key, in file order."""
        keys = self._sorted_keys
        start = end = bisect_left(keys, key)
        while end < len(keys) and keys[end] == key:
            end += 1
        return list(self._sorted_numbers[start:end]) if key else []

    def keys_starting(self, prefix: str) -> list[str]:
        keys = self._sorted_keys
        return keys[bisect_left(keys, prefix) : bisect_left(keys, prefix + "\U0010ffff")]

    @cached_property
    def offsets(self) -> "array[int]":
        return array("q", accumulate(map(len, self.raw_lines()), initial=self._start))

    @cached_property
    def keys(self) -> list[str]:
        """Each line's key; empty for a line that holds no record."""
        keys = [line[: line.find(b"=")].decode("utf-8", "surrogateescape") for line in self.raw_lines()]
        for number in self.unusual:
            if not parse_record(self.line(number)):
                keys[number] = ""
        return keys

    @cached_property
    def ill_formed(self) -> list[int]:
        """Lines that MIOpen skips, whole or in part, with a complaint."""
        suspects = {*self.unusual, *compress(count(), map(not_, self.keys))}
        return [number for number in sorted(suspects) if _is_ill_formed(self.line(number))]

    @cached_property
    def unusual(self) -> list[int]:
        """The few lines that need a close look, found from their separators alone."""
        separators = self.data.translate(None, _ALL_BUT_SEPARATORS).split(b"\n")[: len(self)]
        odd = {pattern for pattern in set(separators) if not _USUAL_SEPARATORS.fullmatch(pattern)}
        return list(compress(count(), map(odd.__contains__, separators))) if odd else []

    @cached_property
    def outlines(self) -> dict[bytes, list[int]]:
        """Line numbers by outline: a solver is searched for once in each outline, not in each line."""
        groups = defaultdict(list)
        for number, line in enumerate(self.raw_lines()):
            groups[line.translate(None, _DIGITS)].append(number)
        return groups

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
