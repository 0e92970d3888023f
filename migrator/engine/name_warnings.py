"""Warnings for names that match nothing: a typo must not pass for a clean DB."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from migrator.dbfiles.names import discover
from migrator.state.workspace import Selection, Workspace
from migrator.support.words import listed, nearest


@frozen
class NameCensus:
    """What one DB can say of the names that migrations use. The tables go by migration id."""

    solvers: tuple[str, ...]
    covering: tuple[str, ...]
    absent: dict[str, tuple[str, ...]]
    patterns: dict[str, tuple[str, ...]]
    file_warnings: tuple[str, ...]


def warnings(workspace: Workspace, selection: Selection, censuses: Sequence[NameCensus]) -> tuple[str, ...]:
    if not censuses:
        return () if discover(workspace.dbs) else (f"{workspace.relative(workspace.dbs)} holds no DB",)
    where = "any selected DB" if selection.is_narrow else "any DB"
    of_files = [warning for census in censuses for warning in census.file_warnings]
    return (*of_files, *_absent_names(censuses, where), *_idle_patterns(workspace, censuses[0]))


def _absent_names(censuses: Sequence[NameCensus], where: str) -> Iterator[str]:
    solvers = {solver for census in censuses for solver in census.solvers}
    for id, names in censuses[0].absent.items():
        absent = [name for name in names if all(name in census.absent.get(id, ()) for census in censuses)]
        if absent and any(id in census.covering for census in censuses):
            described = (_with_nearest(name, solvers if " on " not in name else set()) for name in absent)
            yield f"{id}: nothing in {where} matches {listed(described, 12)}"


def _idle_patterns(workspace: Workspace, census: NameCensus) -> Iterator[str]:
    dbs = [files.name for files in discover(workspace.dbs)]
    archs = {db.arch for db in dbs}
    for id, patterns in census.patterns.items():
        idle = [p for p in patterns if not any(db.matches(p) for db in dbs)]
        if idle:
            yield f"{id}: no DB matches the arch {listed(_with_nearest(pattern, archs) for pattern in idle)}"


def _with_nearest(name: str, choices: set[str]) -> str:
    match = nearest(name, choices)
    return f"{name} (nearest: {match})" if match else name
