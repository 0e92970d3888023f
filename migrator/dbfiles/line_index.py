"""Where each line of a text starts, its key and its outline. It can be built while the text is still being unpacked."""

import codecs
import re
from array import array
from collections import defaultdict
from functools import partial
from io import BytesIO
from itertools import accumulate, chain

from migrator.support.limits import MIB

_DIGITS = b"0123456789."
_ALL_BUT_SEPARATORS = bytes(byte for byte in range(32, 256) if byte not in b"=;:")
_USUAL_SEPARATORS = re.compile(rb"=:+(?:;:+)*\r?\n?")
_BYTES_AHEAD, _LINES_AHEAD = 128 * MIB, 1_000_000


def outline(data: bytes) -> bytes:
    """Text without its numbers. A DB of 170,000 lines has about a thousand distinct outlines."""
    return data.translate(None, _DIGITS)


class LineIndex:
    """`outlines` holds line numbers, so a search looks once in each outline and not in each line."""

    def __init__(self) -> None:
        self.offsets = array("q", [0])
        self.keys: list[str] = []
        self.outlines: dict[bytes, array[int]] = defaultdict(partial(array, "q"))
        self._open_line = b""
        self._keeps_pace = True

    def read_ahead(self, piece: bytes) -> None:
        """Take the next piece, unless the text may be a bomb: that has to reach the size limit in little memory."""
        self._keeps_pace &= len(piece) < 2 * MIB and self.offsets[-1] < _BYTES_AHEAD and len(self.keys) < _LINES_AHEAD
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
        return sorted(chain.from_iterable(numbers for shape, numbers in self.outlines.items() if _is_unusual(shape)))

    def _add(self, whole_lines: bytes) -> None:
        if self.offsets[-1] == 0 and whole_lines.startswith(codecs.BOM_UTF8):
            self.offsets[0], whole_lines = len(codecs.BOM_UTF8), whole_lines.removeprefix(codecs.BOM_UTF8)
        lines, first, outlines = BytesIO(whole_lines).readlines(), len(self.keys), self.outlines
        self.offsets.extend(accumulate(map(len, lines), initial=self.offsets.pop()))
        self.keys += [line.partition(b"=")[0].decode("utf-8", "surrogateescape") for line in lines]
        # A last line of digits alone, with no line end, has an empty outline.
        shapes = chain(BytesIO(outline(whole_lines)), [b""])
        for number, shape in zip(range(first, len(self.keys)), shapes, strict=False):
            outlines[shape].append(number)


def _is_unusual(shape: bytes) -> bool:
    return shape.startswith(b"=") or not _USUAL_SEPARATORS.fullmatch(shape.translate(None, _ALL_BUT_SEPARATORS))
