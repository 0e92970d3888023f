"""The migrations that one verification is to confirm."""

from collections.abc import Collection, Sequence

from migrator.planning.plan import MigrationPlan
from migrator.planning.planner import Planner
from migrator.rules.migration import Migration


class PendingWork:
    """Migrations that ask for the same method, which can be planned again without some of them."""

    def __init__(self, planner: Planner, migrations: Sequence[Migration]) -> None:
        self.planner = planner
        self.db = planner.db
        self._migrations = migrations

    def plans(self, refused_checksums: Collection[str] = ()) -> list[MigrationPlan]:
        """The plans that have something to confirm, each on the result of the last."""
        refused = {m.id for m in self._migrations if m.checksum in refused_checksums}
        refused = self._with_dependants(refused)
        planner = self.planner.suspending(refused)
        plans = planner.sequence(m for m in self._migrations if m.id not in refused)
        # One whose entries an earlier one takes is claimed too, in case that one is refused.
        return [plan for plan in plans if plan.to_confirm or planner.plan(plan.migration).changes]

    def _with_dependants(self, refused: set[str]) -> set[str]:
        while True:
            more = set()
            for migration in self._migrations:
                if refused.intersection(migration.prerequisites):
                    more.add(migration.id)
                if migration.id in refused:
                    more.update(self.planner.gates_landing_with(migration))
            if more <= refused:
                return refused
            refused |= more
