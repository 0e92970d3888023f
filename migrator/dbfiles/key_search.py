"""Finding a key's lines by bisection. Most DBs are sorted, and then nothing is built for each line."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence

from migrator.dbfiles.line_index import LineIndex

_LINES_PER_SIGNPOST = 32


class KeySearch:
    """It goes by a line's *label*: its key and the `=`. Sorted lines have sorted labels, but not always sorted keys."""

    def __init__(self, data: bytes, index: LineIndex) -> None:
        self._data, self._offsets = data, index.offsets
        self._order: Sequence[int] = range(len(index.offsets) - 1)
        if not index.is_sorted:
            self._order = array("q", sorted(self._order, key=self.label))
        self._signposts = [self.label(number) for number in self._order[::_LINES_PER_SIGNPOST]]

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
