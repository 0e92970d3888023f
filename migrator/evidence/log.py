"""What a program printed or reported. It may be hundreds of megabytes, so it is read in pieces."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from migrator.state.attachments import unpacked
from migrator.support.limits import KIB, MIB
from migrator.support.reading import decode

T = TypeVar("T")

_ENDS = 100 * KIB
CLEAN_MODE_SIGNS = (
    "Removing entry from fdb",
    "Updating entry in fdb",
    "Rewrite Record at key",
    "Updated workspace in",
)
# Words of each line that bears on a verdict wherever it stands. Longer ones are found faster.
_TELLING = (
    # The files and the device that were tested.
    "FDB:",
    "Handle CU count:",
    # What the test crashes on, and a part that did not load.
    "INVALID_SOLVER_ID_0",
    "CK grouped conv",
    *CLEAN_MODE_SIGNS,
    # No real GPU.
    "SIMULATED MIOpen build",
)
# It is spelt in any case.
_EMULATOR = "rocjitsu"


class Log:
    """One log or report. `pieces` reads it afresh each time."""

    def __init__(self, pieces: Callable[[], Iterable[bytes]]) -> None:
        self.pieces = pieces
        self._readings: dict[object, Any] = {}

    @classmethod
    def of(cls, data: bytes) -> "Log":
        return cls(lambda: [data])

    @classmethod
    def of_parts(cls, parts: Sequence[bytes]) -> "Log":
        """One that this process has packed itself."""
        return cls(lambda: unpacked(b"".join(parts), sys.maxsize, Path()))

    @classmethod
    def of_file(cls, path: Path) -> "Log":
        """Its pieces are whole lines."""

        def pieces() -> Iterator[bytes]:
            with path.open("rb") as file:
                while piece := file.read(MIB):
                    yield piece + file.readline()

        return cls(pieces)

    def read(self, reader: Callable[[Iterable[bytes]], T]) -> T:
        """What `reader` makes of it, which is worked out only once."""
        if reader not in self._readings:
            self._readings[reader] = reader(self.pieces())
        return cast(T, self._readings[reader])

    @property
    def text(self) -> str:
        return decode(b"".join(self.pieces()), "replace")

    @property
    def abridged(self) -> str:
        """Its two ends, and the telling lines between them. The rest repeats the test's report."""
        return self.read(_abridge)


class Logs(dict[str, Log]):
    """By file name. One that a run did not leave is empty."""

    def __missing__(self, name: str) -> Log:
        return Log.of(b"")


def _abridge(pieces: Iterable[bytes]) -> str:
    kept: list[bytes] = []
    rest = b""
    for piece in pieces:
        rest += piece
        if not kept:
            head = rest.find(b"\n", _ENDS) + 1
            if not head:
                continue
            kept.append(rest[:head])
            rest = rest[head:]
        tail = rest.rfind(b"\n", 0, max(len(rest) - _ENDS, 0)) + 1
        kept += _telling_lines(rest[:tail])
        rest = rest[tail:]
    return decode(b"".join([*kept, rest]), "replace")


def _telling_lines(lines: bytes) -> Iterator[bytes]:
    spans = {span for word in _TELLING for span in _lines_with(word, lines)}
    spans.update(_lines_with(_EMULATOR, lines.lower()))
    for start, end in sorted(spans):
        yield lines[start:end]


def _lines_with(word: str, lines: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (found := lines.find(word.encode(), end)) >= 0:
        end = lines.find(b"\n", found) + 1
        yield lines.rfind(b"\n", 0, found) + 1, end
