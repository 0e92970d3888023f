"""The front door of planning: `open_planner`, and the planner that it returns."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from attrs import evolve

from migrator.dbfiles.database import Database
from migrator.dbfiles.storage.unpacking import Unpacking
from migrator.planning.builder import PlanBuilder
from migrator.planning.gates import Gates
from migrator.planning.matcher import Matcher
from migrator.planning.options import PlanOptions
from migrator.planning.plan import MigrationPlan
from migrator.planning.prefilter import prefilter, search_configs
from migrator.planning.thresholds import NearThreshold
from migrator.rules.expressions.facts import DbFacts
from migrator.rules.migration import Migration


def open_planner(
    db: Database | Unpacking, migrations: Iterable[Migration], options: PlanOptions
) -> "Planner":
    """A DB that is still being unpacked has its find files searched while the rest is decoded."""
    gates = Gates(migrations, DbFacts(db.name, options.memory_bytes))
    candidates = prefilter(db.find_texts(), gates, options.watch_thresholds)
    if isinstance(db, Unpacking):
        db = db.database()
    search_configs(db, gates, candidates.values())
    return Planner(Matcher(db, gates, candidates), options)


class Planner:
    """Plans migrations on one DB. It changes nothing, and makes each plan only once."""

    def __init__(self, matcher: Matcher, options: PlanOptions) -> None:
        self.db = matcher.original
        self.gates = matcher.gates
        # Those that cover the DB, in order.
        self.migrations = matcher.gates.migrations
        self._matcher = matcher
        self._options = options
        self._plans: dict[tuple[Migration, Database], MigrationPlan] = {}

    def plan(self, migration: Migration, db: Database | None = None) -> MigrationPlan:
        """One migration, on the files as they are or on the result of an earlier plan."""
        start = (migration, db or self.db)
        if start not in self._plans:
            self._plans[start] = PlanBuilder(self._matcher, self._options, *start).build()
        return self._plans[start]

    def sequence(self, migrations: Iterable[Migration] | None = None) -> list[MigrationPlan]:
        """Each on the result of the last. By default all of them, as applied gates still stand."""
        plans = []
        db = self.db
        for migration in self.migrations if migrations is None else migrations:
            plans.append(self.plan(migration, db))
            db = plans[-1].after
        return plans

    def with_options(self, **changes: Any) -> "Planner":
        """For the same DB and migrations, with no second search."""
        return Planner(self._matcher, evolve(self._options, **changes))

    def suspending(self, migration_ids: Collection[str]) -> "Planner":
        """A planner that holds the DB to the gates which these migrations are yet to relax."""
        suspended = set()
        for migration, _, gate in self.gates.relaxations:
            is_in_force = self._options.is_relaxed(migration, gate)
            if migration.id in migration_ids and not is_in_force:
                suspended.add(migration.id)
        if not suspended:
            return self
        return Planner(self._matcher.suspending(suspended), self._options)

    def gates_landing_with(self, migration: Migration) -> list[str]:
        """The gates that the DB has not had, and of whose entries this migration spares some."""
        if not migration.relaxed_gates:
            return []
        gates = filter(None, map(self.gates.get, self.plan(migration).relaxed))
        return [gate.id for gate in gates if not self._options.history.has_had(gate)]

    def near_thresholds(self, migration: Migration) -> Iterator[NearThreshold]:
        """The entries on each side of its size limits, if the options watch those."""
        for op in migration.operations:
            candidates = self._matcher.candidates.get(op)
            for watch in candidates.watches if candidates else ():
                for near in watch.neighbours():
                    matches = self._matcher.matches(migration, op, self.db, [near.key])
                    is_matched = any(m.entry.solver == near.solver and not m.doubt for m in matches)
                    size, limit = watch.threshold
                    yield NearThreshold(size, limit, near.size, near.key, near.solver, is_matched)
