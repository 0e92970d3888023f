"""Warnings for names that match nothing: a typo must not pass for a clean DB."""

import fnmatch
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import TYPE_CHECKING

from attrs import frozen

from migrator.dbfiles.gpus import KNOWN_ARCHS, gpu_of
from migrator.dbfiles.names import DbName, discover, parse_db_name
from migrator.dbfiles.solvers import is_known
from migrator.rules.known import is_shipped
from migrator.state.workspace import Selection, Workspace
from migrator.support.words import counted, listed, nearest

if TYPE_CHECKING:  # A warm `status` does not load these.
    from migrator.dbfiles.edited_file import EditedFile
    from migrator.engine.context import DbContext
    from migrator.rules.migration import Migration

_MOST_LINE_NUMBERS = 20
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


def name_usage(db: "DbContext") -> NameUsage:
    new_solvers: set[str] = set()
    for migration in db.graph:
        new_solvers.update(*(op.new_solvers for op in migration.operations))
    solvers = set[str]().union(*(text.common_solvers for text in db.database.find_texts().values()))
    return NameUsage(
        solvers=tuple(sorted(solvers)),
        covering=tuple(migration.id for migration in db.graph if migration.covers(db.name)),
        absent={migration.id: _absent(db, migration, new_solvers) for migration in db.graph},
        patterns={m.id: _patterns(m) for m in db.graph},
        file_warnings=tuple(_file_warnings(db)),
    )


def name_warnings(
    workspace: Workspace, selection: Selection, usages: Sequence[NameUsage]
) -> tuple[str, ...]:
    if not usages:
        if discover(workspace.dbs):
            return ()
        return (f"{workspace.relative(workspace.dbs)} holds no DB",)
    warnings = [warning for usage in usages for warning in usage.file_warnings]
    where = "any selected DB" if selection.is_narrow else "any DB"
    for id, names in absent_names(usages, with_keys=True):
        if any(id in usage.covering for usage in usages):
            warnings.append(f"{id}: nothing in {where} matches {names}")
    warnings += _idle_patterns(workspace, usages[0])
    return tuple(warnings)


def absent_names(usages: Sequence[NameUsage], with_keys: bool) -> Iterator[tuple[str, str]]:
    """Each migration that names what none of the DBs holds, with those names."""
    solvers = {solver for usage in usages for solver in usage.solvers}
    for id, names in usages[0].absent.items() if usages else ():
        everywhere = set(names).intersection(*(usage.absent[id] for usage in usages))
        described = []
        for name in filter(everywhere.__contains__, names):
            if not name.key:
                described.append(_with_nearest(name.solver, solvers))
            elif with_keys:
                described.append(f"{name.solver} on {name.key}")
        if described:
            yield id, listed(described, _MOST_NAMES)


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
    if (named and gpu_of(named).product) or fnmatch.filter(KNOWN_ARCHS, pattern):
        return True
    return any(db.matches(pattern) for db in dbs)


def _with_nearest(name: str, choices: Iterable[str]) -> str:
    match = nearest(name, choices)
    return f"{name} (nearest: {match})" if match else name


def _patterns(migration: "Migration") -> tuple[str, ...]:
    deferred = [arch for deferral in migration.deferrals for arch in deferral.archs]
    return (*(migration.archs or ()), *migration.except_archs, *deferred)


def _absent(db: "DbContext", migration: "Migration", new_solvers: set[str]) -> tuple[Absent, ...]:
    """A name that MIOpen has, or a key that the DB has, was spelt correctly."""
    if is_shipped(migration.path):
        return ()
    files = _files_searched(db, migration)
    solvers = set()
    named = migration.named_solvers.difference(new_solvers, db.settings.policy.solvers)
    for solver in filterfalse(is_known, named):
        if not any(file.text.has_solver(solver) for file in files):
            solvers.add(solver)
    entries = set()
    for key, solver in migration.listed_entries:
        if solver not in new_solvers and not any(file.first_line(key) for file in files):
            entries.add((key, solver))
    if solvers or entries:
        # So was what a migration has removed.
        gone = {change.entry for changes in db.ledger.changes() for change in changes.entries}
        solvers -= {solver for _, solver in gone}
        entries -= gone
    absent = [Absent(solver) for solver in sorted(solvers)]
    absent += [Absent(solver, key) for key, solver in sorted(entries) if solver not in solvers]
    return tuple(absent)


def _files_searched(db: "DbContext", migration: "Migration") -> Iterable["EditedFile"]:
    if any("config-dropped" in op.actions for op in migration.operations):
        return db.database.files.values()
    return db.database.finds.values()


def _file_warnings(db: "DbContext") -> Iterator[str]:
    for file in db.stored_files.values():
        path = db.workspace.relative(file.path)
        if numbers := [str(number + 1) for number in file.text.ill_formed]:
            count = counted(len(numbers), "ill-formed line")
            yield f"{path}: {count} kept as found: line {listed(numbers, _MOST_LINE_NUMBERS)}"
        elif not file.text.has_records:
            yield f"{path}: it holds no entry"
