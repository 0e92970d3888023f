"""Warnings for names that match nothing: a typo must not pass for a clean DB."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from migrator.dbfiles.names import discover
from migrator.state.workspace import Selection, Workspace
from migrator.support.words import listed, nearest


@frozen
class NameUsage:
    """What one DB can say of the names that migrations use. The tables go by migration id."""

    solvers: tuple[str, ...]
    covering: tuple[str, ...]
    absent: dict[str, tuple[str, ...]]
    patterns: dict[str, tuple[str, ...]]
    file_warnings: tuple[str, ...]


def warnings(
    workspace: Workspace, selection: Selection, usages: Sequence[NameUsage]
) -> tuple[str, ...]:
    if not usages:
        return (
            () if discover(workspace.dbs) else (f"{workspace.relative(workspace.dbs)} holds no DB",)
        )
    where = "any selected DB" if selection.is_narrow else "any DB"
    of_files = [warning for usage in usages for warning in usage.file_warnings]
    return (*of_files, *_absent_names(usages, where), *_idle_patterns(workspace, usages[0]))


def _absent_names(usages: Sequence[NameUsage], where: str) -> Iterator[str]:
    solvers = {solver for usage in usages for solver in usage.solvers}
    for id, names in usages[0].absent.items():
        absent = [
            name for name in names if all(name in usage.absent.get(id, ()) for usage in usages)
        ]
        if absent and any(id in usage.covering for usage in usages):
            described = (
                _with_nearest(name, solvers if " on " not in name else set()) for name in absent
            )
            yield f"{id}: nothing in {where} matches {listed(described, 12)}"


def _idle_patterns(workspace: Workspace, usage: NameUsage) -> Iterator[str]:
    dbs = [files.name for files in discover(workspace.dbs)]
    archs = {db.arch for db in dbs}
    for id, patterns in usage.patterns.items():
        idle = [p for p in patterns if not any(db.matches(p) for db in dbs)]
        if idle:
            yield f"{id}: no DB matches the arch {listed(_with_nearest(pattern, archs) for pattern in idle)}"


def _with_nearest(name: str, choices: set[str]) -> str:
    match = nearest(name, choices)
    return f"{name} (nearest: {match})" if match else name
