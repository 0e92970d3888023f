"""Finding a key's lines by bisection. Most DBs are sorted, and then need no index of keys."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from io import BytesIO

from migrator.dbfiles.line_index import LineIndex

_LINES_PER_SAMPLE = 32


class KeySearch:
    """A binary search over the lines of a text.

    It goes by a line's *label*: its key and the `=`. Sorted lines have sorted labels, but not
    always sorted keys.
    """

    def __init__(self, data: bytes, index: LineIndex) -> None:
        self._data = data
        self._offsets = index.offsets
        self._is_sorted = index.is_sorted

    def label(self, number: int) -> bytes:
        start = self._offsets[number]
        end = self._offsets[number + 1]
        equals = self._data.find(b"=", start, end)
        if equals != -1:
            end = equals + 1
        return self._data[start:end]

    def is_surely_first(self, number: int, label: bytes) -> bool:
        """Of the lines with its label."""
        is_repeat = number and self._data.startswith(label, self._offsets[number - 1])
        return self._is_sorted and not is_repeat

    def numbers_of(self, label: bytes) -> Sequence[int]:
        """In file order."""
        order = self._order
        next_sample = bisect_left(self._sampled_labels, label) * _LINES_PER_SAMPLE
        low = max(next_sample - _LINES_PER_SAMPLE, 0)
        high = min(next_sample, len(order))
        start = bisect_left(order, label, low, high, key=self.label)
        end = start
        while end < len(order) and self.label(order[end]) == label:
            end += 1
        return order[start:end]

    @cached_property
    def _order(self) -> Sequence[int]:
        """Made on first use, so that sorting one file does not hold up decoding the next."""
        numbers = range(len(self._offsets) - 1)
        if self._is_sorted:
            return numbers
        lines = BytesIO(self._data)
        lines.seek(self._offsets[0])
        labels = []
        for line in lines:
            key, equals, _ = line.partition(b"=")
            labels.append(key + equals)
        return array("q", sorted(numbers, key=labels.__getitem__))

    @cached_property
    def _sampled_labels(self) -> list[bytes]:
        return [self.label(number) for number in self._order[::_LINES_PER_SAMPLE]]
