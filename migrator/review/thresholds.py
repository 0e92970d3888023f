"""Looking for the entries nearest to a size limit, which show whether it cuts where it should."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from math import inf
from typing import NamedTuple

from attrs import define, frozen

from migrator.dbfiles.keys import Sizes
from migrator.dbfiles.records import entries_on
from migrator.dbfiles.text import Text
from migrator.planning.planner import Planner
from migrator.rules.expressions.expression import Threshold
from migrator.rules.expressions.facts import Facts, may_hold
from migrator.rules.migration import Migration
from migrator.rules.selector import Selector


@frozen
class NearThreshold:
    """The entry nearest to a size limit on one side of it."""

    size: str
    limit: int
    value: int
    key: str
    solver: str
    matched: bool


def near_thresholds(planner: Planner, migration: Migration) -> Iterator[NearThreshold]:
    """The entries on each side of a migration's size limits, in the files as they are."""
    facts_of = cache(partial(Facts, planner.matcher.db_facts))
    for op in migration.operations:
        rule = op.selector.when
        for threshold in sorted(rule.thresholds) if rule and op.searches_db else ():
            watch = _Watch(op.selector, threshold)
            for text in planner.db.find_texts().values():
                watch.search(text, facts_of)
            for near in filter(None, (watch.below, watch.above)):
                matches = planner.matcher.matches(migration, op, planner.db, [near.key])
                is_matched = any(m.entry.solver == near.solver and not m.doubt for m in matches)
                size, limit = threshold
                yield NearThreshold(size, limit, near.size, near.key, near.solver, is_matched)


class _Neighbour(NamedTuple):
    """An entry, and its size by a threshold's measure."""

    size: int
    key: str
    solver: str


@define
class _Watch:
    """The search for a threshold's two neighbours, among the entries whose fate it decides.

    Only a size between `floor` and `ceiling` can still be nearer.
    """

    selector: Selector
    threshold: Threshold
    below: _Neighbour | None = None
    above: _Neighbour | None = None
    floor: float = -1
    ceiling: float = inf

    def search(self, text: Text, facts_of: Callable[[str], Facts]) -> None:
        for number in text.lines_that_may_hold(self.selector.solvers):
            # Most keys are too small to be worth parsing.
            if text.size_bounds[number] >= self.floor:
                self._consider(facts_of(text.keys[number]), text, number)

    def _consider(self, facts: Facts, text: Text, number: int) -> None:
        if not isinstance(facts.sizes, Sizes):
            return
        size = getattr(facts.sizes, self.threshold.size)
        if not self.floor < size < self.ceiling or not self._may_decide(facts, facts.sizes, size):
            return
        for solver in filter(self.selector.covers, entries_on(text.line(number))):
            if size > self.threshold.limit:
                self.above = _Neighbour(size, facts.key, solver)
                self.ceiling = size
            else:
                self.below = _Neighbour(size, facts.key, solver)
                self.floor = size

    def _may_decide(self, facts: Facts, sizes: Sizes, size: int) -> bool:
        """Whether the rule may hold for this key on either side of the limit."""
        guard = self.selector.when and self.selector.when.key_test
        if not guard or may_hold(guard, facts):
            return True
        name, limit = self.threshold
        across = sizes._replace(**{name: limit + 1 if size <= limit else limit})
        return may_hold(guard, facts.with_sizes(across))
