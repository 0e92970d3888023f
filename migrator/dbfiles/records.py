"""One line of a DB, `key=item;item`, and its entries. Parsing and printing change no byte."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import product
from math import inf, isfinite
from sys import intern
from typing import NamedTuple

_DIRECTIONS = ("Fwd", "BwdData", "BwdWeights")
_FAMILIES = ("GEMM", "Direct", "Winograd", "ImplicitGEMM", "FFT")
ALGORITHMS = frozenset(
    f"miopenConvolution{direction}Algo{family}"
    for direction, family in product(_DIRECTIONS, _FAMILIES)
)
ALGORITHMS -= {"miopenConvolutionBwdWeightsAlgoFFT"}
ALGORITHMS |= {"miopenTransposeBwdDataAlgoGEMM"}

_CONTROL = re.compile(r"[\x00-\x1f]")
# How a find key or a perf key ends.
_KEY_END = re.compile(r"[0-9](?:-[FBW](?:_[\w-]{1,999})?|x[FBW](?:xTF32)?)=")


class Entry(NamedTuple):
    """One solver's well-formed item on a line.

    `value` is what follows the solver. A legacy find item starts with its algorithm.
    """

    solver: str
    value: str
    legacy_algorithm: str = ""

    @property
    def item(self) -> str:
        if self.legacy_algorithm:
            return f"{self.legacy_algorithm}:{self.solver},{self.value}"
        return f"{self.solver}:{self.value}"

    @property
    def time(self) -> float | None:
        try:
            time = float(self.value.partition(",")[0].strip())
        except ValueError:
            return None
        if not isfinite(time):
            return None
        return time

    @property
    def is_timed(self) -> bool:
        """Real DBs hold times of zero and less, which nobody measured."""
        return (self.time or 0) > 0

    @property
    def workspace(self) -> int | None:
        text = self._field(1)
        if text.isascii() and text.isdigit() and len(text) <= 20:
            return int(text)
        return None

    @property
    def algorithm(self) -> str:
        return self.legacy_algorithm or self._field(2)

    def with_workspace(self, workspace: int) -> "Entry":
        time, _, *rest = self.value.split(",")
        return self._replace(value=",".join([time, str(workspace), *rest]))

    def _field(self, position: int) -> str:
        fields = self.value.split(",")
        if position >= len(fields):
            return ""
        return fields[position].strip()


@lru_cache(maxsize=256)  # A line and its edited copy share most of their entries.
def parse_item(item: str) -> Entry | None:
    name, colon, value = item.partition(":")
    if not colon or not name:
        return None
    if name in ALGORITHMS and "," in value:
        solver, _, rest = value.partition(",")
        return Entry(solver, rest, name)
    return Entry(intern(name), value)


def solver_of(item: str) -> str | None:
    entry = parse_item(item)
    if not entry:
        return None
    return entry.solver


class Record(NamedTuple):
    """One line of a DB: a key and its items.

    `items` keeps everything between the semicolons, blank and ill-formed ones included.
    """

    key: str
    items: tuple[str, ...]
    end: str = "\n"

    @property
    def line(self) -> str:
        return joined(*self)

    @property
    def entries(self) -> dict[str, Entry]:
        """What MIOpen reads, by solver: of a repeated solver, the first item."""
        return _first_entries(self.items)

    def with_items(self, items: Iterable[str]) -> "Record":
        return Record(self.key, tuple(items), self.end)


def joined(key: str, items: Sequence[str], end: str) -> str:
    """A line. Empty once nothing is left: MIOpen takes a bare `key=` for an error."""
    if not any(map(str.strip, items)):
        return ""
    return f"{key}={';'.join(items)}{end}"


def parse_record(line: str) -> Record | None:
    """None for a line that holds no record."""
    items = items_on(line)
    if not items:
        return None
    return Record(line.partition("=")[0], items, line[len(line.rstrip("\r\n")) :])


def items_on(line: str) -> tuple[str, ...]:
    key, _, body = line.rstrip("\r\n").partition("=")
    if not key or not body or (not key.isprintable() and _CONTROL.search(key)):
        return ()
    return tuple(body.split(";"))


def holds_two_records(line: str) -> bool:
    """`cat` leaves such a line after a file with no final newline."""
    return _KEY_END.search(line.partition("=")[2]) is not None


def repeated_algorithms(line: str) -> list[str]:
    """The solvers whose legacy item has the id of another solver's earlier one.

    MIOpen reads these too since it goes by solver, so they are not among `repeats_on`.
    """
    first: dict[str, str] = {}
    solvers = []
    for solver, _, algorithm in entries_on(line).values():
        if algorithm and first.setdefault(algorithm, solver) != solver:
            solvers.append(solver)
    return solvers


def solvers_on(line: str) -> list[str]:
    """Repeats included. Only a legacy item has to be parsed for that."""
    items = items_on(line)
    names = [item.partition(":")[0] for item in items if item.find(":") > 0]
    if ALGORITHMS.isdisjoint(names):
        return names
    return [entry.solver for entry in map(parse_item, items) if entry]


@lru_cache(maxsize=1 << 14)
def entries_on(line: str) -> dict[str, Entry]:
    """Planning returns to the same lines many times, so the result is shared: never change it."""
    return _first_entries(items_on(line))


def _first_entries(items: Iterable[str]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for entry in map(parse_item, items):
        if entry and entry.solver not in entries:
            entries[entry.solver] = entry
    return entries


def repeats_on(line: str) -> dict[str, list[Entry]]:
    """By solver, the entries that MIOpen ignores because an earlier one has the same solver."""
    repeats: dict[str, list[Entry]] = {}
    seen = set()
    for entry in filter(None, map(parse_item, items_on(line))):
        if entry.solver in seen:
            repeats.setdefault(entry.solver, []).append(entry)
        seen.add(entry.solver)
    return repeats


def entries_of(solvers: Collection[str], line: str) -> list[Entry]:
    """Every entry of these solvers on a line, repeats included. Few other items are parsed."""
    body = line.rstrip("\r\n").partition("=")[2]
    entries = []
    for item in body.split(";"):
        name = item.partition(":")[0]
        if name not in solvers and name not in ALGORITHMS:
            continue
        entry = parse_item(item)
        if entry and entry.solver in solvers:
            entries.append(entry)
    return entries


def speed_rank(entry: Entry) -> float:
    time = entry.time
    if time is None:
        return inf
    return time


def winner(entries: dict[str, Entry]) -> Entry | None:
    """MIOpen picks the smallest time, wherever it stands on the line."""
    return min(entries.values(), key=speed_rank, default=None)


def renames(before: dict[str, Entry], after: dict[str, Entry]) -> dict[str, str]:
    """Old solver to new, where one left a find line and another came with the same time."""
    if after.keys() <= before.keys():
        return {}
    added = [entry for solver, entry in after.items() if solver not in before]
    renamed = {}
    for solver, entry in before.items():
        if solver in after:
            continue
        for candidate in added:
            if candidate.time == entry.time and candidate.algorithm == entry.algorithm:
                renamed[solver] = candidate.solver
                added.remove(candidate)
                break
    return renamed
