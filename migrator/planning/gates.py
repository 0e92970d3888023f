"""The migrations that cover one DB, as standing rules that later ones may relax."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from migrator.planning.options import PlanOptions
from migrator.rules.expressions.facts import Facts, Undecided
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Operation


class Relaxation(NamedTuple):
    """An operation of `migration` that exempts entries from `gate`.

    It is in force once the ledger shows that entries which it lets in have passed their test.
    """

    migration: Migration
    op: Operation
    gate: Migration
    is_in_force: bool


class Gates:
    """Says whether a migration matches an entry, once relaxations are taken into account."""

    def __init__(self, migrations: list[Migration], options: PlanOptions) -> None:
        self.migrations = migrations
        self.relaxations = list(_relaxations(migrations, options))
        self._counted = [
            relaxation
            for relaxation in self.relaxations
            if relaxation.is_in_force or relaxation.migration.id not in options.unproven
        ]

    def matches(self, migration: Migration, op: Operation, facts: Facts) -> bool:
        """May raise Undecided."""
        if not op.matches(facts):
            return False
        if not op.can_be_relaxed:
            return True
        return not any(r.gate is migration and r.op.matches(facts) for r in self._counted)

    def removes(self, facts: Facts) -> bool:
        """Whether any migration takes the entry from its solver. May raise Undecided."""
        for migration in self.migrations:
            for op in migration.operations:
                if op.is_gate and self.matches(migration, op, facts):
                    return True
        return False

    def on_trial(self) -> list[Relaxation]:
        return [relaxation for relaxation in self.relaxations if not relaxation.is_in_force]

    def letting_in(self, facts: Facts) -> Iterator[Relaxation]:
        """The relaxations on trial without which a gate would remove an entry."""
        for relaxation in self.on_trial():
            drops = (op for op in relaxation.gate.operations if op.can_be_relaxed)
            with suppress(Undecided):
                if relaxation.op.matches(facts) and any(op.matches(facts) for op in drops):
                    yield relaxation


def _relaxations(migrations: list[Migration], options: PlanOptions) -> Iterator[Relaxation]:
    by_id = {migration.id: migration for migration in migrations}
    for migration in migrations:
        for op in migration.operations:
            if gate := by_id.get(op.relaxed_gate or ""):
                yield Relaxation(migration, op, gate, options.is_relaxed(migration, gate.id))
