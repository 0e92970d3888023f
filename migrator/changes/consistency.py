"""What StaticFDBSync would find wrong with a DB that takes no GPU to see."""

from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache
from typing import NamedTuple

from migrator.changes.changeset import EntryName, RecordChange
from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import repeated_algorithms, repeats_on
from migrator.dbfiles.solvers import is_mlir, is_tunable
from migrator.dbfiles.text import Text


class BadJoins(NamedTuple):
    """What joining files has left in one text: line numbers from 1, each with its key."""

    run_together: dict[int, str]
    hidden: dict[int, str]


def bad_joins(text: Text, before: Text | None = None) -> BadJoins:
    """Those that were there `before` are left out."""
    before = before or Text(b"")
    old = set(map(before.key, before.run_together))
    run_together = {n + 1: text.key(n) for n in text.run_together if text.key(n) not in old}
    hidden: dict[int, str] = {}
    for key in text.repeated_keys:
        known = max(len(before.numbers_of(key)), 1)
        hidden |= {number + 1: key for number in text.numbers_of(key)[known:]}
    return BadJoins(run_together, dict(sorted(hidden.items())))


def new_bad_joins(before: Database | None, after: Database) -> dict[str, BadJoins]:
    """By file."""
    old = {file: edited.text for file, edited in before.files.items()} if before else {}
    joins = {}
    for file, edited in after.files.items():
        if edited.text is not old.get(file):
            joins[file] = bad_joins(edited.text, old.get(file))
    return joins


def lacks_perf_db(db: Database) -> bool:
    """A DB with no tunable solver needs none."""
    if db.perf:
        return False
    return any(any(map(is_tunable, text.common_solvers)) for text in db.find_texts().values())


def missing_configs(db: Database, once_tuned: Set[str]) -> list[EntryName]:
    """Tunable entries with no perf entry, of those that the test examines. `db` is unedited."""
    file = db.name.hip_find_file
    if not db.perf or file not in db.files:
        return []
    needs_config = _needs_config([db], once_tuned)
    find = db.files[file].text
    perf = db.perf.text
    first_lines = dict(zip(reversed(perf.keys), reversed(range(len(perf))), strict=True))
    missing = []
    for number, key in enumerate(find.keys):
        perf_key = perf_key_of(key)
        if not perf_key:
            continue
        configs = perf.line(first_lines[perf_key]) if perf_key in first_lines else ""
        # Each item starts with a solver or, if it is a legacy one, with an algorithm.
        for item in find.line(number).partition("=")[2].split(";"):
            solver = item.partition(":")[0]
            if needs_config(solver) and f"{solver}:" not in configs:
                missing.append(EntryName(file, key, solver))
    return [
        name for name in dict.fromkeys(missing) if name.solver in db.files[file].entries(name.key)
    ]


def newly_missing_configs(
    before: Database,
    after: Database,
    lines: Iterable[RecordChange],
    once_tuned: Set[str] = frozenset(),
) -> list[EntryName]:
    """Real DBs lack perf entries already, so a change answers only for those that it adds."""
    if not after.perf and not before.perf:
        return []
    needs_config = _needs_config([before, after], once_tuned)
    missing = set()
    for line in lines:
        for name in _newly_exposed(after, line):
            if needs_config(name.solver) and not after.config(name.key, name.solver):
                missing.add(name)
    return sorted(missing)


def repeated_solvers(db: Database) -> list[EntryName]:
    repeated = []
    for file, edited in db.files.items():
        for key in sorted(edited.text.keys_with_repeats):
            repeats = repeats_on(edited.first_line(key))
            repeated += [EntryName(file, key, solver) for solver in repeats]
    return repeated


def newly_repeated_solvers(lines: Iterable[RecordChange]) -> list[EntryName]:
    return [line.name(solver) for line in lines for solver in line.newly_repeated()]


def with_repeated_algorithms(db: Database) -> list[EntryName]:
    names = []
    for file, text in db.find_texts().items():
        for number in text.legacy_lines():
            solvers = repeated_algorithms(text.line(number))
            names += [EntryName(file, text.key(number), solver) for solver in solvers]
    return sorted(names)


def line_count(entries: Iterable[EntryName]) -> int:
    return len({(name.file, name.key) for name in entries})


def _newly_exposed(after: Database, line: RecordChange) -> Iterator[EntryName]:
    """The find entries that a line brings, or whose perf entry it loses."""
    if is_find_file(line.file):
        if perf_key_of(line.key):
            yield from map(line.name, line.added_solvers)
    elif gone := line.removed_solvers:
        for file, key in after.find_keys(line.key):
            for solver in gone & after.files[file].entries(key).keys():
                yield EntryName(file, key, solver)


def _needs_config(dbs: Iterable[Database], once_tuned: Set[str]) -> Callable[[str], bool]:
    """A solver that is not known is tunable if it has, or had, a config. The test skips MLIR."""
    perf_texts = [db.perf.text for db in dbs if db.perf]

    @cache
    def needs_config(solver: str) -> bool:
        known = is_tunable(solver)
        if known is None:
            return solver in once_tuned or any(text.has_solver(solver) for text in perf_texts)
        return known and not is_mlir(solver)

    return needs_config
