"""A quick search of the find files: which keys might an operation match?

It may name too many keys, never too few. The matcher then judges those entry by entry.
"""

from collections.abc import Iterable, Iterator, Mapping

from attrs import Factory, define

from migrator.dbfiles.database import Database
from migrator.dbfiles.records import entries_of, entries_on
from migrator.dbfiles.text import Text
from migrator.planning.config_search import goes_by_config, keys_by_config, odd_keys, users_of
from migrator.rules.expressions.facts import DbFacts, EntryFacts, KeyFacts, may_hold
from migrator.rules.expressions.vocabulary import KEYLESS_NAMES, Evaluate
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
            keys.update(users_of(db, db.perf.rewritten_keys()))
        return keys


def prefilter(
    finds: Mapping[str, Text], db_facts: DbFacts, operations: Iterable[Operation]
) -> dict[Operation, Candidates]:
    return {op: _search(finds, db_facts, op.selector) for op in operations if op.searches_db}


def search_configs(db: Database, db_facts: DbFacts, searches: Iterable[Candidates]) -> None:
    """The part of the prefilter that has to wait for the perf-db."""
    for candidates in searches:
        if candidates.go_by_config:
            candidates.keys.update(keys_by_config(db, db_facts, candidates.selector))


def _search(finds: Mapping[str, Text], db: DbFacts, selector: Selector) -> Candidates:
    if selector.entries is not None:
        return Candidates(selector, {key for key, _ in selector.entries})
    candidates = Candidates(selector, go_by_config=goes_by_config(selector, db))
    for text in finds.values():
        if candidates.go_by_config:
            candidates.keys.update(odd_keys(text))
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
        if may_hold(test, KeyFacts(db, key)):
            yield key


def _by_entry(
    text: Text, numbers: Iterable[int], db: DbFacts, test: Evaluate, solvers: frozenset[str] | None
) -> Iterator[str]:
    """A rule that reads only the entry is tried without parsing the key or the other entries."""
    for number in numbers:
        line = text.line(number)
        entries = entries_of(solvers, line) if solvers else entries_on(line).values()
        for entry in entries:
            if may_hold(test, EntryFacts(db, entry, {})):
                yield text.keys[number]
