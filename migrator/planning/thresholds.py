"""Looking for the entries nearest to a size limit, which show whether it cuts where it should."""

from copy import copy
from math import inf
from typing import NamedTuple

from attrs import define, frozen

from migrator.dbfiles.keys import Sizes
from migrator.dbfiles.records import entries_on
from migrator.dbfiles.text import Text
from migrator.rules.expressions.expression import Threshold
from migrator.rules.expressions.facts import KeyFacts, may_hold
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


class Neighbour(NamedTuple):
    """An entry, and its size by a threshold's measure."""

    size: int
    key: str
    solver: str


@define
class Watch:
    """The search for a threshold's two neighbours, among the entries whose fate it decides.

    Only a size between `floor` and `ceiling` can still be nearer.
    """

    selector: Selector
    threshold: Threshold
    below: Neighbour | None = None
    above: Neighbour | None = None
    floor: float = -1
    ceiling: float = inf

    def neighbours(self) -> list[Neighbour]:
        return [near for near in (self.below, self.above) if near]

    def consider(self, facts: KeyFacts, text: Text, number: int) -> None:
        if not isinstance(facts.sizes, Sizes):
            return
        size = getattr(facts.sizes, self.threshold.size)
        if not self.floor < size < self.ceiling or not self._may_decide(facts, facts.sizes, size):
            return
        for solver in filter(self.selector.covers, entries_on(text.line(number))):
            if size > self.threshold.limit:
                self.above = Neighbour(size, facts.key, solver)
                self.ceiling = size
            else:
                self.below = Neighbour(size, facts.key, solver)
                self.floor = size

    def _may_decide(self, facts: KeyFacts, sizes: Sizes, size: int) -> bool:
        """Whether the rule may hold for this key on either side of the limit."""
        guard = self.selector.when and self.selector.when.key_test
        if not guard or may_hold(guard, facts):
            return True
        name, limit = self.threshold
        across = copy(facts)
        across.sizes = sizes._replace(**{name: limit + 1 if size <= limit else limit})
        across.memo = {}
        return may_hold(guard, across)
