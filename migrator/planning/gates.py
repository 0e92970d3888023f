"""The migrations that cover one DB, as standing rules that later ones may relax."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from migrator.rules.expressions.facts import DbFacts, Facts
from migrator.rules.migration import Drop, Migration, Operation, Rename, Restore, Selector


class Gates:
    """`suspended` names the migrations whose relaxations do not count yet."""

    def __init__(
        self, graph: Iterable[Migration], db_facts: DbFacts, suspended: Collection[str] = ()
    ) -> None:
        self.db_facts = db_facts
        self.suspended = suspended
        self.migrations = [migration for migration in graph if migration.covers(db_facts.name)]
        self.relaxations: list[tuple[Migration, Restore]] = []
        self._exemptions: dict[str, list[Selector]] = defaultdict(list)
        for migration in self.migrations:
            for op in migration.operations:
                if isinstance(op, Restore):
                    self.relaxations.append((migration, op))
                    if migration.id not in suspended:
                        self._exemptions[op.gate].append(op.selector)
        self.fully_relaxed: Gates = Gates(self.migrations, db_facts) if suspended else self

    def get(self, id: str) -> Migration | None:
        return next((migration for migration in self.migrations if migration.id == id), None)

    def selectors(self, migration: Migration, op: Operation) -> list[Selector]:
        """The operation's own, then those that exempt entries from it."""
        return [op.selector, *(self._exemptions[migration.id] if isinstance(op, Drop) else ())]

    def matches(self, migration: Migration, op: Operation, facts: Facts) -> bool:
        """May raise Undecided."""
        if not op.selector.matches(facts) or (
            isinstance(op, Rename) and op.to == facts.entry.solver
        ):
            return False
        return not any(
            relaxation.matches(facts) for relaxation in self.selectors(migration, op)[1:]
        )

    def removes(self, migration: Migration, facts: Facts) -> bool:
        """Whether a migration drops or renames the entry. May raise Undecided."""
        gates = (op for op in migration.operations if isinstance(op, Drop | Rename))
        return any(self.matches(migration, op, facts) for op in gates)
