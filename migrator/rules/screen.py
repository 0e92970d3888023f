"""One quick pass over a find file for any number of operations: which keys might each match?

It may name too many keys, never too few. The planner then judges those entry by entry.
"""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from math import inf

from attrs import Factory, define

from migrator.dbfiles.keys import Sizes
from migrator.dbfiles.records import entries_on
from migrator.dbfiles.text import Text, outline, to_bytes
from migrator.rules.facts import DbFacts, KeyFacts, Undecided
from migrator.rules.gates import Gates
from migrator.rules.migration import Operation, Restore, Selector
from migrator.rules.term import Threshold
from migrator.rules.vocabulary import SIZE_NAMES, Evaluate


@define
class Neighbour:
    """The entry nearest to a threshold on one side."""

    size: int
    key: str
    solver: str


@define
class Watch:
    """Looks for a threshold's two neighbours among the entries for which it decides the outcome."""

    selector: Selector
    threshold: Threshold
    below: Neighbour | None = None
    above: Neighbour | None = None
    floor: float = -1
    ceiling: float = inf

    def consider(self, facts: KeyFacts, sizes: Sizes, line: str) -> None:
        name, limit = self.threshold
        size = getattr(sizes, name)
        across = copy(facts)
        across.sizes, across.memo = sizes._replace(**{name: limit + (size <= limit)}), {}
        guard = self.selector.when and self.selector.when.key_test
        if guard and not _may_hold(guard, facts) and not _may_hold(guard, across):
            return
        for solver in filter(self.selector.covers, entries_on(line)):
            if size > limit:
                self.above, self.ceiling = Neighbour(size, facts.key, solver), size
            else:
                self.below, self.floor = Neighbour(size, facts.key, solver), size


@define
class Sieve:
    selector: Selector
    watches: Sequence[Watch] = ()
    keys: set[str] = Factory(set)


def screen(finds: Mapping[str, Text], gates: Gates, watch_thresholds: bool = False) -> dict[Operation, Sieve]:
    sieves: dict[Operation, Sieve] = {}
    for op in (op for migration in gates.migrations for op in migration.operations if not isinstance(op, Restore)):
        thresholds = sorted(op.selector.when.thresholds) if op.selector.when and watch_thresholds else []
        sieves[op] = Sieve(op.selector, [Watch(op.selector, threshold) for threshold in thresholds])
    for text in finds.values():
        _sift(text, gates.db_facts, sieves.values())
    return sieves


def _sift(text: Text, db: DbFacts, sieves: Iterable[Sieve]) -> None:
    searching = []
    for sieve in sieves:
        selector = sieve.selector
        if selector.entries is not None:
            sieve.keys.update(key for key, _ in selector.entries)
        else:
            names = {outline(to_bytes(solver)) for solver in selector.solvers or [""]}
            searching.append((sieve, names, selector.when and selector.when.key_test))
    if not searching:
        return
    keys = text.keys
    for shape, numbers in text.outlines.items():
        present = [(sieve, guard) for sieve, names, guard in searching if any(n in shape for n in names)]
        for sieve, guard in present:
            if not guard:
                sieve.keys.update(keys[number] for number in numbers)
        guards = [(guard, sieve.keys) for sieve, guard in present if guard]
        watches = [(w, SIZE_NAMES.index(w.threshold.size)) for sieve, _ in present for w in sieve.watches]
        for number in numbers if guards or watches else ():
            facts = KeyFacts(db, keys[number])
            for guard, found in guards:
                # `_may_hold`, written out: this is the planner's innermost loop.
                try:
                    if guard(facts):
                        found.add(facts.key)
                except Undecided:
                    found.add(facts.key)
            if watches and isinstance(sizes := facts.sizes, Sizes):
                for watch, position in watches:
                    if watch.floor < sizes[position] < watch.ceiling:
                        watch.consider(facts, sizes, text.line(number))


def _may_hold(guard: Evaluate, facts: KeyFacts) -> bool:
    try:
        return bool(guard(facts))
    except Undecided:
        return True
