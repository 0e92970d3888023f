"""Finding a key's lines by bisection. Most DBs are sorted, and then nothing is built for each line."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from io import BytesIO

from migrator.dbfiles.line_index import LineIndex

_LINES_PER_SIGNPOST = 32


class KeySearch:
    """It goes by a line's *label*: its key and the `=`. Sorted lines have sorted labels, but not always sorted keys."""

    def __init__(self, data: bytes, index: LineIndex) -> None:
        self._data, self._offsets, self._is_sorted = data, index.offsets, index.is_sorted

    def label(self, number: int) -> bytes:
        start, end = self._offsets[number], self._offsets[number + 1]
        return self._data[start : self._data.find(b"=", start, end) + 1 or end]

    def numbers_of(self, label: bytes) -> Sequence[int]:
        """In file order."""
        order, latest = self._order, bisect_left(self._signposts, label) * _LINES_PER_SIGNPOST
        earliest = max(latest - _LINES_PER_SIGNPOST, 0)
        start = end = bisect_left(order, label, earliest, min(latest, len(order)), key=self.label)
        while end < len(order) and self.label(order[end]) == label:
            end += 1
        return order[start:end]

    @cached_property
    def _order(self) -> Sequence[int]:
        """Made on first use, so that sorting one file does not hold up the decoding of the next."""
        numbers = range(len(self._offsets) - 1)
        if self._is_sorted:
            return numbers
        lines = BytesIO(self._data)
        lines.seek(self._offsets[0])
        labels = [line[: line.find(b"=") + 1 or None] for line in lines]
        return array("q", sorted(numbers, key=labels.__getitem__))

    @cached_property
    def _signposts(self) -> list[bytes]:
        return [self.label(number) for number in self._order[::_LINES_PER_SIGNPOST]]
