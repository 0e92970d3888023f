"""One line of a DB, `key=item;item`, and its entries. Parsing and printing change no byte."""

import re
from collections.abc import Collection, Iterable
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
        return Record(self.key, tuple(items), self.end)


def parse_record(line: str) -> Record | None:
    """None for a line that holds no record."""
    content = line.rstrip("\r\n")
    key, _, body = content.partition("=")
    if not key or not body:
        return None
    if not key.isprintable() and _CONTROL.search(key):
        return None
    items = tuple(body.split(";"))
    line_end = line[len(content) :]
    return Record(key, items, line_end)


def items_on(line: str) -> tuple[str, ...]:
    record = parse_record(line)
    if not record:
        return ()
    return record.items


@lru_cache(maxsize=1 << 14)
def entries_on(line: str) -> dict[str, Entry]:
    """Planning returns to the same lines many times, so the result is shared: never change it."""
    record = parse_record(line)
    if not record:
        return {}
    return record.entries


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


@lru_cache(maxsize=1 << 15)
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
