"""The migrations that cover one DB, as standing rules that later ones may relax."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from migrator.rules.expressions.facts import DbFacts, Facts
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Operation


class Relaxation(NamedTuple):
    """An operation of `migration` that exempts entries from the migration whose id is `gate`."""

    migration: Migration
    op: Operation
    gate: str


class Gates:
    """Says whether a migration matches an entry, once relaxations are taken into account.

    `suspended` names the migrations whose relaxations do not count yet.
    """

    def __init__(
        self, migrations: Iterable[Migration], db_facts: DbFacts, suspended: Collection[str] = ()
    ) -> None:
        self.db_facts = db_facts
        self.suspended = suspended
        self.migrations = [migration for migration in migrations if migration.covers(db_facts.name)]
        self.relaxations = [
            Relaxation(migration, op, op.relaxed_gate)
            for migration in self.migrations
            for op in migration.operations
            if op.relaxed_gate
        ]
        self._exemptions: dict[str, list[Operation]] = defaultdict(list)
        for relaxation in self.relaxations:
            if relaxation.migration.id not in suspended:
                self._exemptions[relaxation.gate].append(relaxation.op)

    def suspending(self, migration_ids: Collection[str]) -> "Gates":
        return Gates(self.migrations, self.db_facts, migration_ids)

    def get(self, id: str) -> Migration | None:
        return next((migration for migration in self.migrations if migration.id == id), None)

    def matches(self, migration: Migration, op: Operation, facts: Facts) -> bool:
        """May raise Undecided."""
        if not op.matches(facts):
            return False
        if not op.can_be_relaxed:
            return True
        return not any(exemption.matches(facts) for exemption in self._exemptions[migration.id])

    def removes(self, migration: Migration, facts: Facts) -> bool:
        """Whether a migration takes the entry from its solver. May raise Undecided."""
        gates = (op for op in migration.operations if op.is_gate)
        return any(self.matches(migration, op, facts) for op in gates)
