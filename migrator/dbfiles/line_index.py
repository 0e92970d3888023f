"""Where each line of a text starts, and its outline. It can be built while the text is still being unpacked."""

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
_BYTES_AHEAD, _LINES_AHEAD = 128 * MIB, 1_000_000


def outline(data: bytes) -> bytes:
    """Only capitals, separators and control characters. A DB of 170,000 lines has about a thousand distinct ones."""
    return data.translate(None, _DETAIL)


def outline_pattern(solvers: Iterable[str]) -> re.Pattern[bytes]:
    """It is found in the outline of every line that holds one of these solvers, and of a few others."""

    def any_of(names: Iterable[str]) -> bytes:
        return b"|".join({re.escape(outline(name.encode("ascii", "ignore"))) for name in names})

    wanted = any_of(solvers)
    return re.compile(b"[=;](?:(?:%b):|(?:%b):(?:%b))" % (wanted, any_of(ALGORITHMS), wanted))


class LineIndex:
    """`outlines` holds line numbers, so a search looks once in each outline and not in each line."""

    def __init__(self) -> None:
        self.offsets = array("q", [0])
        self.outlines: dict[bytes, array[int]] = defaultdict(partial(array, "q"))
        self.is_sorted = True
        self._last_line = self._open_line = b""
        self._keeps_pace = True

    def read_ahead(self, piece: bytes) -> None:
        """Take the next piece, unless the text may be a bomb: that has to reach the size limit in little memory."""
        is_modest = self.offsets[-1] < _BYTES_AHEAD and len(self.offsets) <= _LINES_AHEAD
        self._keeps_pace &= is_modest and len(piece) < 2 * MIB
        if not self._keeps_pace:
            return
        if end := piece.rfind(b"\n") + 1:
            self._add(self._open_line + memoryview(piece)[:end])
            self._open_line = b""
        self._open_line += piece[end:]

    def finish(self, data: bytes) -> None:
        """Index what is left of the whole text."""
        while (start := self.offsets[-1]) < len(data):
            self._add(data[start : data.find(b"\n", start + MIB) + 1 or len(data)])

    def unusual_lines(self) -> list[int]:
        """The few that need a close look, found from their outlines alone."""
        groups = (
            numbers
            for shape, numbers in self.outlines.items()
            if not _USUAL_OUTLINE.fullmatch(shape)
        )
        return sorted(chain.from_iterable(groups))

    def _add(self, whole_lines: bytes) -> None:
        if self.offsets[-1] == 0 and whole_lines.startswith(codecs.BOM_UTF8):
            self.offsets[0], whole_lines = (
                len(codecs.BOM_UTF8),
                whole_lines.removeprefix(codecs.BOM_UTF8),
            )
        if not (lines := BytesIO(whole_lines).readlines()):
            return
        first, outlines = len(self.offsets) - 1, self.outlines
        self.offsets.extend(accumulate(map(len, lines), initial=self.offsets.pop()))
        self.is_sorted = self.is_sorted and self._last_line <= lines[0] and lines == sorted(lines)
        self._last_line = lines[-1]
        # A last line with no line end may have an empty outline.
        shapes = chain(BytesIO(outline(whole_lines)), [b""])
        for number, shape in zip(range(first, first + len(lines)), shapes, strict=False):
            outlines[shape].append(number)
