"""One quick pass over a find file for any number of operations: which keys might each match?

It may name too many keys, never too few. The planner then judges those entry by entry.
"""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import islice
from math import inf

from attrs import Factory, define

from migrator.dbfiles.keys import Sizes, perf_key_of
from migrator.dbfiles.line_index import outline_pattern
from migrator.dbfiles.records import entries_of, entries_on, winner
from migrator.dbfiles.text import Text
from migrator.planning.gates import Gates
from migrator.rules.expressions.expression import Threshold
from migrator.rules.expressions.facts import DbFacts, EntryFacts, KeyFacts, Undecided
from migrator.rules.expressions.vocabulary import KEYLESS_NAMES, Evaluate
from migrator.rules.migration import Operation, Restore, Selector

_KEYS_LOOKED_AHEAD = 4096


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

    def consider(self, facts: KeyFacts, text: Text, number: int) -> None:
        (name, limit), sizes = self.threshold, facts.sizes
        if (
            not isinstance(sizes, Sizes)
            or not self.floor < (size := getattr(sizes, name)) < self.ceiling
        ):
            return
        across = copy(facts)
        across.sizes, across.memo = sizes._replace(**{name: limit + (size <= limit)}), {}
        guard = self.selector.when and self.selector.when.key_test
        if guard and not _may_hold(guard, facts) and not _may_hold(guard, across):
            return
        for solver in filter(self.selector.covers, entries_on(text.line(number))):
            if size > limit:
                self.above, self.ceiling = Neighbour(size, facts.key, solver), size
            else:
                self.below, self.floor = Neighbour(size, facts.key, solver), size


@define
class Candidates:
    selector: Selector
    watches: Sequence[Watch] = ()
    keys: set[str] = Factory(set)

    @property
    def guard(self) -> Evaluate | None:
        return self.selector.when and self.selector.when.key_test

    @property
    def least_span(self) -> float:
        return self.selector.when.least_span if self.selector.when else 0


def prefilter(
    finds: Mapping[str, Text], gates: Gates, watch_thresholds: bool = False
) -> dict[Operation, Candidates]:
    sieves: dict[Operation, Candidates] = {}
    for op in (
        op
        for migration in gates.migrations
        for op in migration.operations
        if not isinstance(op, Restore)
    ):
        thresholds = (
            sorted(op.selector.when.thresholds) if op.selector.when and watch_thresholds else []
        )
        sieves[op] = Candidates(
            op.selector, [Watch(op.selector, threshold) for threshold in thresholds]
        )
    for text in finds.values():
        _sift(text, gates.db_facts, sieves.values())
        _look_ahead(text, sieves.values())
    return sieves


def _look_ahead(text: Text, sieves: Iterable[Candidates]) -> None:
    """Fill the planner's caches now, beside the perf file's decoding: later, the other cores would stand idle."""
    for key in islice({key for sieve in sieves for key in sieve.keys}, _KEYS_LOOKED_AHEAD):
        for number in text.numbers_of(key):
            winner(text.entries(number))
        text.find_keys(perf_key_of(key) or "")


def _sift(text: Text, db: DbFacts, sieves: Iterable[Candidates]) -> None:
    searching = []
    for sieve in sieves:
        selector = sieve.selector
        if selector.entries is not None:
            sieve.keys.update(key for key, _ in selector.entries)
        else:
            searching.append((sieve, selector.solvers and outline_pattern(selector.solvers)))
    for shape, numbers in text.outlines.items() if searching else ():
        present = [sieve for sieve, pattern in searching if not pattern or pattern.search(shape)]
        for sieve in present:
            if not sieve.guard:
                sieve.keys.update(
                    map(text.keys.__getitem__, _sift_entries(text, numbers, db, sieve.selector))
                )
        _sift_lines(
            text,
            numbers,
            db,
            [sieve for sieve in present if sieve.guard],
            [w for s in present for w in s.watches],
        )


def _sift_entries(
    text: Text, numbers: Sequence[int], db: DbFacts, selector: Selector
) -> Iterable[int]:
    """A rule that reads nothing but the entry is tried without parsing the key or the other entries."""
    solvers, rule = selector.solvers, selector.when
    if not rule or not rule.names <= KEYLESS_NAMES:
        return numbers
    return (
        number
        for number in numbers
        for entry in (
            entries_of(solvers, text.line(number))
            if solvers
            else entries_on(text.line(number)).values()
        )
        if _may_hold(rule.evaluate, EntryFacts(db, entry, {}))
    )


def _sift_lines(
    text: Text, numbers: Sequence[int], db: DbFacts, sieves: list[Candidates], watches: list[Watch]
) -> None:
    if not sieves and not watches:
        return
    keys, least = (
        text.keys,
        min([*(sieve.least_span for sieve in sieves), *(watch.floor for watch in watches)]),
    )
    guards = [(sieve.guard, sieve.keys) for sieve in sieves if sieve.guard]
    if least > 0:
        bounds = text.size_bounds
        numbers = [number for number in numbers if bounds[number] >= least]
    for number in numbers:
        facts = KeyFacts(db, keys[number])
        for guard, found in guards:
            if _may_hold(guard, facts):
                found.add(facts.key)
        for watch in watches:
            watch.consider(facts, text, number)


def _may_hold(guard: Evaluate, facts: KeyFacts | EntryFacts) -> bool:
    try:
        return bool(guard(facts))
    except Undecided:
        return True
