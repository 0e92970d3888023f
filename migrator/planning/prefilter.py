"""A quick search of the find files: which keys might an operation match?

It may name too many keys, never too few. The matcher then judges those entry by entry.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import compress
from math import isinf

from attrs import Factory, define

from migrator.dbfiles.database import Database
from migrator.dbfiles.records import entries_of, entries_on
from migrator.dbfiles.text import Text
from migrator.rules.expressions.facts import DbFacts, Facts, may_hold
from migrator.rules.expressions.vocabulary import CONFIG_NAMES, KEYLESS_NAMES, Evaluate
from migrator.rules.operations.base import Operation
from migrator.rules.selector import Selector


@define
class Candidates:
    """The keys that a selector may match.

    Those that `go_by_config` are left for `search_configs`.
    """

    selector: Selector
    keys: set[str] = Factory(set)
    go_by_config: bool = False

    def keys_in(self, db: Database) -> set[str]:
        """The search never saw what has been written since."""
        keys = self.keys | db.rewritten_keys()
        if self.go_by_config and db.perf:
            keys.update(_keys_using(db, db.perf.rewritten_keys()))
        return keys


def prefilter(
    finds: Mapping[str, Text], db_facts: DbFacts, operations: Iterable[Operation]
) -> dict[Operation, Candidates]:
    return {op: _search(finds, db_facts, op.selector) for op in operations if op.searches_db}


def search_configs(db: Database, db_facts: DbFacts, searches: Iterable[Candidates]) -> None:
    """The part of the prefilter that has to wait for the perf-db."""
    for candidates in searches:
        if candidates.go_by_config:
            candidates.keys.update(_keys_by_config(db, db_facts, candidates.selector))


def _search(finds: Mapping[str, Text], db: DbFacts, selector: Selector) -> Candidates:
    if selector.entries is not None:
        return Candidates(selector, {key for key, _ in selector.entries})
    candidates = Candidates(selector, go_by_config=_goes_by_config(selector, db))
    for text in finds.values():
        if candidates.go_by_config:
            # The configs of odd keys may not be known, which the matcher has to report.
            candidates.keys.update(compress(text.keys, map(isinf, text.size_bounds)))
        else:
            candidates.keys.update(_keys(text, db, selector))
    return candidates


def _keys(text: Text, db: DbFacts, selector: Selector) -> Iterator[str]:
    numbers = text.lines_that_may_hold(selector.solvers)
    rule = selector.when
    if rule and rule.key_test and numbers:
        return _by_key(text, numbers, db, rule.key_test, rule.least_span)
    if rule and rule.names <= KEYLESS_NAMES:
        return _by_entry(text, numbers, db, rule.evaluate, selector.solvers)
    return (text.keys[number] for number in numbers)


def _by_key(
    text: Text, numbers: Iterable[int], db: DbFacts, test: Evaluate, least_span: float
) -> Iterator[str]:
    """`test` is the part of the rule that needs only the key."""
    if least_span > 0:
        # Most keys are too small to be worth parsing.
        bounds = text.size_bounds
        numbers = [number for number in numbers if bounds[number] >= least_span]
    for number in numbers:
        key = text.keys[number]
        if may_hold(test, Facts(db, key)):
            yield key


def _by_entry(
    text: Text, numbers: Iterable[int], db: DbFacts, test: Evaluate, solvers: frozenset[str] | None
) -> Iterator[str]:
    """A rule that reads only the entry is tried without parsing the key or the other entries."""
    for number in numbers:
        line = text.line(number)
        entries = entries_of(solvers, line) if solvers else entries_on(line).values()
        for entry in entries:
            if may_hold(test, Facts(db, "", entry)):
                yield text.keys[number]


def _goes_by_config(selector: Selector, db_facts: DbFacts) -> bool:
    """Whether its rule reads only the config, and does not match an entry that has none."""
    rule = selector.when
    if not selector.solvers or not rule or not rule.needs_entry or not rule.names <= CONFIG_NAMES:
        return False
    return not may_hold(rule.evaluate, Facts(db_facts))


def _keys_by_config(db: Database, db_facts: DbFacts, selector: Selector) -> Iterator[str]:
    """The find keys that such a selector may match in the unedited texts, beside the odd ones."""
    rule = selector.when
    assert rule

    @cache  # A solver has few distinct configs.
    def may_match(config: str) -> bool:
        return may_hold(rule.evaluate, Facts(db_facts, find_config=config.strip))

    for solver in selector.solvers or ():
        if db.perf:
            yield from _keys_using(db, db.perf.text.keys_with_value(solver, may_match))
        else:  # The matcher has to report that no config is known.
            yield from (key for find_db in db.finds.values() for key in find_db.keys_with(solver))


def _keys_using(db: Database, perf_keys: Iterable[str]) -> Iterator[str]:
    return (key for perf_key in perf_keys for _, key in db.find_keys(perf_key))
