"""Warnings for names that match nothing: a typo must not pass for a clean DB."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from attrs import frozen

from migrator.dbfiles.gpus import KNOWN_ARCHS, gpu_of
from migrator.dbfiles.names import DbName, discover, parse_db_name
from migrator.state.workspace import Selection, Workspace
from migrator.support.words import listed, nearest

_MOST_NAMES = 12


@frozen
class Absent:
    """An unknown solver that a DB does not hold or, with a `key`, a listed key that it does not."""

    solver: str
    key: str | None = None


@frozen
class NameUsage:
    """What one DB can say of the names that migrations use. The tables go by migration id."""

    solvers: tuple[str, ...]
    covering: tuple[str, ...]
    absent: dict[str, tuple[Absent, ...]]
    patterns: dict[str, tuple[str, ...]]
    file_warnings: tuple[str, ...]


def name_warnings(
    workspace: Workspace, selection: Selection, usages: Sequence[NameUsage]
) -> tuple[str, ...]:
    if not usages:
        if discover(workspace.dbs):
            return ()
        return (f"{workspace.relative(workspace.dbs)} holds no DB",)
    warnings = [warning for usage in usages for warning in usage.file_warnings]
    warnings += _absent_names(usages, "any selected DB" if selection.is_narrow else "any DB")
    warnings += _idle_patterns(workspace, usages[0])
    return tuple(warnings)


def _absent_names(usages: Sequence[NameUsage], where: str) -> Iterator[str]:
    solvers = {solver for usage in usages for solver in usage.solvers}
    for id, names in usages[0].absent.items():
        everywhere = set(names).intersection(*(usage.absent[id] for usage in usages))
        if not everywhere or not any(id in usage.covering for usage in usages):
            continue
        described = (_describe(name, solvers) for name in names if name in everywhere)
        yield f"{id}: nothing in {where} matches {listed(described, _MOST_NAMES)}"


def _describe(absent: Absent, solvers: set[str]) -> str:
    if absent.key:
        return f"{absent.solver} on {absent.key}"
    return _with_nearest(absent.solver, solvers)


def _idle_patterns(workspace: Workspace, usage: NameUsage) -> Iterator[str]:
    """A workspace need not have a DB for every GPU that a migration names."""
    dbs = [files.name for files in discover(workspace.dbs)]
    archs = KNOWN_ARCHS | {db.arch for db in dbs}
    for id, patterns in usage.patterns.items():
        if idle := [pattern for pattern in patterns if not _names_a_gpu(pattern, dbs)]:
            described = (_with_nearest(pattern, archs) for pattern in idle)
            yield f"{id}: no DB matches the arch {listed(described)}"


def _names_a_gpu(pattern: str, dbs: Sequence[DbName]) -> bool:
    named = parse_db_name(pattern)
    if (named and gpu_of(named)) or any(fnmatchcase(arch, pattern) for arch in KNOWN_ARCHS):
        return True
    return any(db.matches(pattern) for db in dbs)


def _with_nearest(name: str, choices: Iterable[str]) -> str:
    match = nearest(name, choices)
    return f"{name} (nearest: {match})" if match else name
