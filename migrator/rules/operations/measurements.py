"""The files of an `import`: measured entries and their configs, in MIOpen's text format."""

import json
from collections import defaultdict
from pathlib import Path

from attrs import Factory, define

from migrator.dbfiles.keys import is_perf_key, parse_key
from migrator.dbfiles.names import DbName, is_find_file, user_file
from migrator.dbfiles.records import ALGORITHMS, Entry, entries_on, items_on, parse_item
from migrator.dbfiles.storage.container import read_db_text
from migrator.dbfiles.text import Text
from migrator.errors import InputError
from migrator.support.reading import sha256

# It stands before `.txt` in the name of a file that holds the lines as they were.
BASELINE_MARK = ".baseline"
UNREAD = "an earlier line or item hides them from MIOpen"
# By key, then by solver.
Lines = dict[str, dict[str, Entry]]


@define
class Measurements:
    """What some files hold for one GPU. `finds` goes by backend.

    `unread` counts the entries that an earlier line or item hides.
    """

    finds: dict[str, Lines] = Factory(lambda: defaultdict(dict))
    configs: Lines = Factory(dict)
    unread: int = 0

    @property
    def solvers(self) -> set[str]:
        solvers: set[str] = set()
        for lines in (*self.finds.values(), self.configs):
            solvers.update(*lines.values())
        return solvers

    def lines_of(self, file: str) -> Lines:
        """Those for one of a DB's files."""
        return self.finds.get(_backend(file), {}) if is_find_file(file) else self.configs

    def digest(self) -> str:
        """Of the entries, and not of their order or line ends."""
        rows = []
        for part, lines in {**self.finds, "perf": self.configs}.items():
            for key, entries in lines.items():
                rows += [(part, key, entry.item) for entry in entries.values()]
        return sha256(json.dumps(sorted(rows)).encode())


def read_measurements(paths: list[Path]) -> dict[DbName | None, Measurements]:
    """By the GPU that each file's name gives, if it gives one."""
    by_gpu: dict[DbName | None, Measurements] = defaultdict(Measurements)
    for path in paths:
        _add_file(by_gpu[_gpu(path)], path)
    return dict(by_gpu)


def read_baseline(paths: list[Path]) -> dict[DbName | None, Measurements]:
    """These lines come from a DB, so any value will do."""
    by_gpu: dict[DbName | None, Measurements] = defaultdict(Measurements)
    for path in paths:
        baseline = by_gpu[_gpu(path)]
        text = read_db_text(path)
        for number, key in enumerate(text.keys):
            lines = baseline.configs if is_perf_key(key) else baseline.finds[_backend(path.name)]
            lines.setdefault(key, entries_on(text.line(number)))
    return dict(by_gpu)


def _gpu(path: Path) -> DbName | None:
    name = "".join(path.name.partition("gfx")[1:])
    known = user_file(name.replace(BASELINE_MARK, ""))
    return known[0] if known else None


def _backend(file: str) -> str:
    return "OpenCL" if ".OpenCL." in file else "HIP"


def _add_file(measurements: Measurements, path: Path) -> None:
    text = read_db_text(path)
    require_separate_records(text, path)
    if text.ill_formed:
        raise _bad_line(path, text.ill_formed[0], "it is not `key=solver:value;...`")
    if not text.has_records:
        raise InputError("it holds no entry", "Put the measured lines there.", file=path)
    for number, key in enumerate(text.keys):
        if not key:
            continue
        entries = {}
        for solver, entry in entries_on(text.line(number)).items():
            if solver != solver.strip():
                raise _bad_line(path, number, f"{solver!r} has a space that MIOpen would not skip")
            entries[solver] = entry._replace(value=entry.value.strip())
        if is_perf_key(key):
            lines = measurements.configs
        elif not parse_key(key):
            raise _bad_line(path, number, f"{key[:200]!r} is neither a find key nor a perf key")
        elif all(map(is_well_formed, entries.values())):
            lines = measurements.finds[_backend(path.name)]
        else:
            raise _bad_line(
                path, number, "a find value is not `time,workspace,algorithm`, with no spaces"
            )
        # As in MIOpen, the first line of a key wins.
        measurements.unread += count_unread(text.line(number), lines.setdefault(key, entries))


def require_separate_records(text: Text, path: Path) -> None:
    for number in text.run_together:
        problem = "it is two records run together, as `cat` leaves them with no final newline"
        raise InputError(problem, "Start a new line at the second key.", file=path, line=number + 1)


def count_unread(line: str, read: dict[str, Entry]) -> int:
    """How many of a line's entries differ from what is `read` for its key."""
    items = {entry.item.strip() for entry in read.values()}
    return sum(item.strip() not in items for item in items_on(line) if parse_item(item))


def is_well_formed(entry: Entry) -> bool:
    """Three fields and no space, as MIOpen writes them."""
    is_plain = entry.value.count(",") == 2 and len(entry.value.split()) == 1
    has_algorithm = entry.algorithm in ALGORITHMS
    has_numbers = entry.time is not None and entry.workspace is not None
    return (is_plain or bool(entry.legacy_algorithm)) and has_algorithm and has_numbers


def _bad_line(path: Path, number: int, problem: str) -> InputError:
    return InputError(problem, "Correct the line, or delete it.", file=path, line=number + 1)
