"""Which of the names that migrations use occur in one DB."""

from migrator.engine.context import DbContext
from migrator.engine.name_warnings import NameUsage
from migrator.rules.migration import Migration, Rename


def name_usage(db: DbContext) -> NameUsage:
    renamed_to = {
        op.to for migration in db.graph for op in migration.operations if isinstance(op, Rename)
    }
    absent = {migration.id: _absent(db, migration, renamed_to) for migration in db.graph}
    solvers = {
        solver for draft in db.database.finds.values() for solver in draft.text.common_solvers
    }
    return NameUsage(
        solvers=tuple(sorted(solvers)),
        covering=tuple(migration.id for migration in db.graph if migration.covers(db.name)),
        absent={id: names for id, names in absent.items() if names},
        patterns={m.id: (*(m.archs or ()), *m.except_archs) for m in db.graph},
        file_warnings=tuple(db.file_warnings()),
    )


def _absent(db: DbContext, migration: Migration, renamed_to: set[str]) -> tuple[str, ...]:
    finds = db.database.finds.values()
    solvers = {
        s
        for s in migration.named_solvers - renamed_to
        if not any(f.text.has_solver(s) for f in finds)
    }
    entries = {
        (key, solver)
        for op in migration.operations
        for key, solver in op.selector.entries or ()
        if solver not in renamed_to and not any(solver in draft.entries(key) for draft in finds)
    }
    if solvers or entries:
        # What a migration has removed was spelt correctly.
        gone = {change.entry for changes in db.ledger.changes() for change in changes.entries}
        solvers -= {solver for _, solver in gone}
        entries -= gone
    return (
        *sorted(solvers),
        *(f"{solver} on {key}" for key, solver in sorted(entries) if solver not in solvers),
    )
