"""Where each line of a text starts, and its outline."""

import codecs
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from io import BytesIO
from itertools import accumulate, chain
from string import ascii_uppercase

from migrator.dbfiles.records import ALGORITHMS
from migrator.support.limits import MIB

_CAPITALS = ascii_uppercase.encode()
_DETAIL = bytes(byte for byte in range(32, 256) if byte not in _CAPITALS + b"=;:")
_USUAL_OUTLINE = re.compile(rb"[A-Z]+=[A-Z]*:[A-Z:]*(?:;[A-Z]*:[A-Z:]*)*\r?\n?")
_ITEM_NAME = re.compile(rb"[=;]([^:;]*):")


def outline(data: bytes) -> bytes:
    """Only the capitals, separators and control characters.

    A DB of 170,000 lines has about a thousand distinct outlines.
    """
    return data.translate(None, _DETAIL)


def outline_pattern(solvers: Iterable[str]) -> re.Pattern[bytes]:
    """A pattern for the outline of every line that holds one of these solvers, and a few others."""

    def any_of(names: Iterable[str]) -> bytes:
        outlines = {outline(name.encode("ascii", "ignore")) for name in names}
        return b"|".join(map(re.escape, outlines))

    wanted = any_of(solvers)
    return re.compile(b"[=;](?:(?:%b):|(?:%b):(?:%b))" % (wanted, any_of(ALGORITHMS), wanted))


def may_repeat_an_id(line_outline: bytes) -> bool:
    ids = _ITEM_NAME.findall(line_outline)
    return len(set(ids)) < len(ids)


def may_be_legacy(line_outline: bytes) -> bool:
    """A legacy item's id is its algorithm."""
    return not _LEGACY_IDS.isdisjoint(_ITEM_NAME.findall(line_outline))


_LEGACY_IDS = {outline(algorithm.encode()) for algorithm in ALGORITHMS}


class LineIndex:
    """The offset of each line of a text, and the line numbers of each outline.

    A search looks once in each outline and not in each line.
    """

    def __init__(self, data: bytes) -> None:
        start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
        self.offsets = array("q", [start])
        self.outlines: dict[bytes, array[int]] = defaultdict(partial(array, "q"))
        self.is_sorted = True
        self._last_line = b""
        # A megabyte at a time, since a list of all lines would double the memory.
        while start < len(data):
            end = data.find(b"\n", start + MIB) + 1 or len(data)
            self._add(data[start:end])
            start = end

    def unusual_lines(self) -> list[int]:
        """The few that need a close look, found from their outlines alone."""
        unusual: list[int] = []
        for line_outline, numbers in self.outlines.items():
            if not _USUAL_OUTLINE.fullmatch(line_outline):
                unusual += numbers
        return sorted(unusual)

    def _add(self, whole_lines: bytes) -> None:
        lines = BytesIO(whole_lines).readlines()
        start = self.offsets.pop()
        numbers = range(len(self.offsets), len(self.offsets) + len(lines))
        self.offsets.extend(accumulate(map(len, lines), initial=start))
        if self.is_sorted:
            self.is_sorted = self._last_line <= lines[0] and lines == sorted(lines)
        self._last_line = lines[-1]
        # A last line with no line end may have an empty outline.
        line_outlines = chain(BytesIO(outline(whole_lines)), [b""])
        for number, line_outline in zip(numbers, line_outlines, strict=False):
            self.outlines[line_outline].append(number)
