"""Which of the names that migrations use occur in one DB."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse

from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.solvers import is_known
from migrator.engine.context import DbContext
from migrator.review.typos import Absent, NameUsage
from migrator.rules.known import is_shipped
from migrator.rules.migration import Migration
from migrator.support.words import counted, listed

_MOST_LINE_NUMBERS = 20


def name_usage(db: DbContext) -> NameUsage:
    new_solvers: set[str] = set()
    for migration in db.graph:
        new_solvers.update(*(op.new_solvers for op in migration.operations))
    solvers = set[str]().union(*(text.common_solvers for text in db.database.find_texts().values()))
    return NameUsage(
        solvers=tuple(sorted(solvers)),
        covering=tuple(migration.id for migration in db.graph if migration.covers(db.name)),
        absent={migration.id: _absent(db, migration, new_solvers) for migration in db.graph},
        patterns={m.id: (*(m.archs or ()), *m.except_archs) for m in db.graph},
        file_warnings=tuple(_file_warnings(db)),
    )


def _absent(db: DbContext, migration: Migration, new_solvers: set[str]) -> tuple[Absent, ...]:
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


def _files_searched(db: DbContext, migration: Migration) -> Iterable[EditedFile]:
    if any("config-dropped" in op.actions for op in migration.operations):
        return db.database.files.values()
    return db.database.finds.values()


def _file_warnings(db: DbContext) -> Iterator[str]:
    for file in db.stored_files.values():
        path = db.workspace.relative(file.path)
        if numbers := [str(number + 1) for number in file.text.ill_formed]:
            count = counted(len(numbers), "ill-formed line")
            yield f"{path}: {count} kept as found: line {listed(numbers, _MOST_LINE_NUMBERS)}"
        elif not file.text.has_records:
            yield f"{path}: it holds no entry"
