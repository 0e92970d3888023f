"""The front door of planning: `open_planner`, and the planner that it returns."""

from collections.abc import Iterable
from typing import Any

from attrs import evolve

from migrator.dbfiles.database import Database
from migrator.dbfiles.storage.unpacking import Unpacking
from migrator.planning.builder import PlanBuilder
from migrator.planning.matcher import Matcher
from migrator.planning.options import PlanOptions
from migrator.planning.plan import MigrationPlan
from migrator.planning.prefilter import prefilter, search_configs
from migrator.rules.expressions.facts import DbFacts
from migrator.rules.migration import Migration


def open_planner(
    db: Database | Unpacking, migrations: Iterable[Migration], options: PlanOptions
) -> "Planner":
    """A DB that is still being unpacked has its find files searched while the rest is decoded."""
    db_facts = DbFacts(db.name, options.memory_bytes)
    covering = [migration for migration in migrations if migration.covers(db.name)]
    operations = [op for migration in covering for op in migration.operations]
    candidates = prefilter(db.find_texts(), db_facts, operations)
    if isinstance(db, Unpacking):
        db = db.database()
    search_configs(db, db_facts, candidates.values())
    return Planner(Matcher(db, db_facts, covering, candidates, options))


class Planner:
    """Plans the `migrations` that cover one DB. It changes nothing, and makes each plan once."""

    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self.db = matcher.original
        self.migrations = matcher.gates.migrations
        self.options = matcher.options
        self._plans: dict[tuple[Migration, Database], MigrationPlan] = {}
        self._in_turn: dict[Migration, MigrationPlan] = {}

    def plan(self, migration: Migration, db: Database | None = None) -> MigrationPlan:
        """One migration, on the files as they are or on the result of an earlier plan."""
        start = (migration, db or self.db)
        if start not in self._plans:
            self._plans[start] = PlanBuilder(self.matcher, *start).build()
        return self._plans[start]

    def sequence(self, migrations: Iterable[Migration] | None = None) -> list[MigrationPlan]:
        """Each on the result of the last. By default all of them, as applied gates still stand."""
        plans = []
        db = self.db
        for migration in self.migrations if migrations is None else migrations:
            plans.append(self.plan(migration, db))
            db = plans[-1].after
        return plans

    def outcome(self) -> Database:
        """The DB once all its migrations have run."""
        plans = self.sequence()
        return plans[-1].after if plans else self.db

    def in_turn(self, migration: Migration) -> MigrationPlan:
        """Its plan in the sequence of them all."""
        if not self._in_turn:
            self._in_turn = {plan.migration: plan for plan in self.sequence()}
        return self._in_turn[migration]

    def assuming(self, **options: Any) -> "Planner":
        """For the same DB and migrations under other options, with no second search."""
        changed = evolve(self.options, **options)
        return self if changed == self.options else Planner(self.matcher.assuming(changed))

    def on_trial(self) -> list[MigrationPlan]:
        """The plans that would loosen another migration, if their evidence holds."""
        migrations = dict.fromkeys(each.migration for each in self.matcher.gates.on_trial())
        return list(map(self.plan, migrations))
