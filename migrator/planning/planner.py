"""Planning: from a DB's text and its migrations to entry-level changes."""

from collections.abc import Collection, Iterable

from attrs import evolve

from migrator.dbfiles.database import Database
from migrator.planning.builder import PlanBuilder, PlanOptions
from migrator.planning.matcher import Matcher
from migrator.planning.plan import AppliedHistory, MigrationPlan, Reach
from migrator.rules.migration import Drop, Migration


class Planner:
    def __init__(
        self, matcher: Matcher, past: AppliedHistory, reach: Reach, whole_effect: bool = False
    ) -> None:
        self.db = matcher.original
        self.gates = matcher.gates
        self.matcher = matcher
        self._circumstances = PlanOptions(matcher, past, reach, whole_effect)
        self._steps: dict[tuple[Migration, Database], MigrationPlan] = {}
        self._find_sides: dict[Migration, MigrationPlan] = {}

    def plan(self, migration: Migration, db: Database | None = None) -> MigrationPlan:
        """One migration, on the files as they are or on the result of an earlier step."""
        start = (migration, db or self.db)
        if start not in self._steps:
            self._steps[start] = PlanBuilder(self._circumstances, *start).build()
        return self._steps[start]

    def alone(self, migration: Migration) -> MigrationPlan:
        """What one migration would do to the find entries as they are.

        Rely on its entries, not its lines: those may lack the perf side, or show earlier migrations' edits.
        """
        # No drop can see whether an unused config is still there. A rename or a restore can.
        if (migration, self.db) in self._steps or not all(
            isinstance(op, Drop) for op in migration.operations
        ):
            return self.plan(migration)
        if migration not in self._find_sides:
            self._find_sides[migration] = evolve(self._find_side(migration), after=self.db)
        return self._find_sides[migration]

    def sequence(self, migrations: Iterable[Migration] | None = None) -> list[MigrationPlan]:
        """Each on the result of the last. By default, all that cover the DB: applied gates still stand."""
        plans: list[MigrationPlan] = []
        for migration in self.gates.migrations if migrations is None else migrations:
            plans.append(self.plan(migration, plans[-1].after if plans else self.db))
        return plans

    def suspending(self, relaxations: Collection[str]) -> "Planner":
        """A planner that holds the DB to the gates which these migrations would relax."""
        matcher, past, reach, whole_effect, _ = self._circumstances
        suspended = set()
        for migration, op in self.gates.relaxations:
            if migration.id in relaxations and not past.is_relaxed(migration, op.gate):
                suspended.add(migration.id)
        if not suspended:
            return self
        return Planner(matcher.suspending(suspended), past, reach, whole_effect)

    def gates_landing_with(self, relaxation: Migration) -> list[str]:
        """The gates that the DB has not had, and of whose entries this migration spares some."""
        if not any(migration is relaxation for migration, _ in self.gates.relaxations):
            return []
        plan = self.plan(relaxation)
        gates = filter(None, map(self.gates.get, plan.relaxed))
        return [gate.id for gate in gates if not self._circumstances.past.has_had(gate)]

    def _find_side(self, migration: Migration) -> MigrationPlan:
        """A step from a sequence will do, if the steps before it changed nothing that it matches."""
        if len(migration.operations) == 1:
            (op,) = migration.operations
            matches = self.matcher.in_original(migration, op)
            for (planned, before), plan in self._steps.items():
                if planned is migration and self.matcher.matches(migration, op, before) == matches:
                    return plan
        return PlanBuilder(
            self._circumstances._replace(drops_configs=False), migration, self.db
        ).build()
