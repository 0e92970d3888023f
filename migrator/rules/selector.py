"""The part of an operation that says which entries it is about."""

from attrs import frozen

from migrator.changes.changeset import KeyAndSolver
from migrator.rules.expressions.expression import Expression
from migrator.rules.expressions.facts import Facts

# By key and solver, the configs with which an entry is listed. None stands for any.
ListedEntries = dict[KeyAndSolver, set[str | None]]


@frozen(eq=False)
class Selector:
    """A test on a find entry. Every part that is given must hold."""

    solvers: frozenset[str] | None = None
    when: Expression | None = None
    entries: ListedEntries | None = None

    @property
    def named_solvers(self) -> frozenset[str]:
        named = set(self.solvers or ())
        named.update(solver for _, solver in self.entries or ())
        if self.when:
            named |= self.when.solver_names
        return frozenset(named)

    def covers(self, solver: str) -> bool:
        return self.solvers is None or solver in self.solvers

    def takes_all_of(self, solver: str) -> bool:
        return self.covers(solver) and self.when is None and self.entries is None

    def matches(self, facts: Facts) -> bool:
        """May raise Undecided."""
        if not self.covers(facts.entry.solver):
            return False
        if self.entries is not None:
            configs = self.entries.get((facts.key, facts.entry.solver))
            if not configs or (None not in configs and facts.config not in configs):
                return False
        return self.when is None or bool(self.when.evaluate(facts))

    def meaning(self) -> dict[str, object]:
        """Its share of the checksum. Empty if it matches everything."""
        listed = []
        for entry, configs in (self.entries or {}).items():
            for config in configs:
                listed.append([*entry] if config is None else [*entry, config])
        parts = {
            "solvers": sorted(self.solvers or ()),
            "when": self.when and self.when.meaning,
            "entries": sorted(listed),
        }
        return {name: part for name, part in parts.items() if part}
