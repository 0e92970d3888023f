"""One line of a DB, `key=item;item`, and the entries on it. Parsing and printing change no byte."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from math import inf, isfinite
from sys import intern
from typing import NamedTuple

ALGORITHMS = frozenset(
    f"miopenConvolution{direction}Algo{family}"
    for direction in ("Fwd", "BwdData", "BwdWeights")
    for family in ("GEMM", "Direct", "Winograd", "ImplicitGEMM", "FFT")
) - {"miopenConvolutionBwdWeightsAlgoFFT"} | {"miopenTransposeBwdDataAlgoGEMM"}

LINES_KEPT_PARSED = 1 << 14

# Twice as fast as calling a named tuple's class.
_new_tuple = tuple.__new__
_CONTROL = re.compile(r"[\x00-\x1f]")


class Entry(NamedTuple):
    """A well-formed item. A legacy find item starts with its algorithm; `value` is what follows the solver."""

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
        return time if isfinite(time) else None

    @property
    def workspace(self) -> int | None:
        text = self._field(1)
        return int(text) if text.isascii() and text.isdigit() and len(text) <= 20 else None

    @property
    def algorithm(self) -> str:
        return self.legacy_algorithm or self._field(2)

    def with_workspace(self, workspace: int) -> "Entry":
        time, _, *rest = self.value.split(",")
        return self._replace(value=",".join([time, str(workspace), *rest]))

    def _field(self, position: int) -> str:
        fields = self.value.split(",")
        return fields[position].strip() if position < len(fields) else ""


def parse_item(item: str) -> Entry | None:
    name, colon, value = item.partition(":")
    if not colon or not name:
        return None
    if name in ALGORITHMS and "," in value:
        solver, _, rest = value.partition(",")
        return Entry(solver, rest, name)
    return _new_tuple(Entry, (intern(name), value, ""))


def solver_of(item: str) -> str | None:
    entry = parse_item(item)
    return entry.solver if entry else None


class Record(NamedTuple):
    """`items` keeps everything between the semicolons, blank and ill-formed ones included."""

    key: str
    items: tuple[str, ...]
    end: str = "\n"

    @property
    def line(self) -> str:
        """Empty once nothing is left: MIOpen takes a bare `key=` for an error."""
        if not any(map(str.strip, self.items)):
            return ""
        return f"{self.key}={';'.join(self.items)}{self.end}"

    @property
    def entries(self) -> dict[str, Entry]:
        """What MIOpen reads, by solver: of a repeated solver, the first item."""
        entries: dict[str, Entry] = {}
        for entry in map(parse_item, self.items):
            if entry and entry.solver not in entries:
                entries[entry.solver] = entry
        return entries

    def with_items(self, items: Iterable[str]) -> "Record":
        return _new_tuple(Record, (self.key, tuple(items), self.end))


def parse_record(line: str) -> Record | None:
    """None for a line that holds no record."""
    content = line.rstrip("\r\n")
    key, _, body = content.partition("=")
    if not key or not body or (not key.isprintable() and _CONTROL.search(key)):
        return None
    return _new_tuple(Record, (key, tuple(body.split(";")), line[len(content) :]))


def items_on(line: str) -> tuple[str, ...]:
    record = parse_record(line)
    if not record:
        return ()
    return record.items


@lru_cache(maxsize=1 << 14)
def entries_on(line: str) -> dict[str, Entry]:
    """Planning returns to the same lines many times, so the result is shared: never change it."""
    record = parse_record(line)
    return record.entries if record else {}


def entries_of(solvers: Collection[str], line: str) -> list[Entry]:
    """Every entry of these solvers on a line, repeats included. Other solvers' items are mostly left unparsed."""
    items = line.rstrip("\r\n").partition("=")[2].split(";")
    likely = [
        item for item in items if (name := item.partition(":")[0]) in solvers or name in ALGORITHMS
    ]
    return [entry for entry in map(parse_item, likely) if entry and entry.solver in solvers]


@lru_cache(maxsize=1 << 15)
def speed_rank(entry: Entry) -> float:
    return inf if (time := entry.time) is None else time


def winner(entries: dict[str, Entry]) -> Entry | None:
    """MIOpen picks the smallest time, wherever it stands on the line."""
    return min(entries.values(), key=speed_rank, default=None)


def renames(before: dict[str, Entry], after: dict[str, Entry]) -> dict[str, str]:
    """Old solver to new, where one left a find line and another came with the same measured time."""
    if after.keys() <= before.keys():
        return {}
    arrivals = [entry for solver, entry in after.items() if solver not in before]
    renamed = {}
    for solver, entry in before.items():
        if solver not in after:
            for arrival in arrivals:
                if (arrival.time, arrival.algorithm) == (entry.time, entry.algorithm):
                    renamed[solver] = arrival.solver
                    arrivals.remove(arrival)
                    break
    return renamed
