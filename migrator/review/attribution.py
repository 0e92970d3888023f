"""Which migration left each entry as it is."""

from collections.abc import Iterable

from migrator.changes.changeset import ChangeSet, EntryName, RecordChange
from migrator.dbfiles.records import Entry
from migrator.planning.plan import MigrationPlan


class Attribution:
    """For each entry, the last migration to change it, and what that made of it."""

    def __init__(self) -> None:
        # By file, key and solver.
        self._results: dict[tuple[str, str, str], tuple[str, Entry | None]] = {}

    @classmethod
    def of_plans(cls, plans: Iterable[MigrationPlan]) -> "Attribution":
        attribution = cls()
        for plan in plans:
            attribution.add(plan.migration.id, plan.changes)
        return attribution

    def add(self, migration: str, changes: ChangeSet) -> None:
        """Oldest first."""
        for line in changes.all_lines:
            for solver in line.changed_solvers():
                self._results[line.file, line.key, solver] = migration, line.after.get(solver)

    def has_written(self, name: EntryName) -> bool:
        _, result = self._results.get(name, (None, None))
        return result is not None

    def of(self, line: RecordChange, solver: str) -> str | None:
        """None if no migration explains how the entry ends up on this line."""
        migration, result = self._results.get((line.file, line.key, solver), (None, None))
        return migration if result == line.after.get(solver) else None
