"""One quick pass over a find file for any number of operations: which keys might each match?

It may name too many keys, never too few. The matcher then judges those entry by entry.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from attrs import Factory, define

from migrator.dbfiles.database import Database
from migrator.dbfiles.line_index import outline_pattern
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

    @property
    def guard(self) -> Evaluate | None:
        """The part of the rule that needs only the key."""
        return self.selector.when and self.selector.when.key_test

    @property
    def outline_pattern(self) -> re.Pattern[bytes] | None:
        return outline_pattern(self.selector.solvers) if self.selector.solvers else None

    @property
    def least_span(self) -> float:
        return self.selector.when.least_span if self.selector.when else 0


def prefilter(
    finds: Mapping[str, Text], db_facts: DbFacts, operations: Iterable[Operation]
) -> dict[Operation, Candidates]:
    by_op = {op: _start(op.selector, db_facts) for op in operations if op.searches_db}
    searches = [c for c in by_op.values() if c.selector.entries is None and not c.go_by_config]
    for text in finds.values():
        if searches:
            _search(text, db_facts, searches)
        for candidates in by_op.values():
            if candidates.go_by_config:
                candidates.keys.update(odd_keys(text))
    return by_op


def search_configs(db: Database, db_facts: DbFacts, searches: Iterable[Candidates]) -> None:
    """The part of the prefilter that has to wait for the perf-db."""
    for candidates in searches:
        if candidates.go_by_config:
            candidates.keys.update(keys_by_config(db, db_facts, candidates.selector))


def _start(selector: Selector, db: DbFacts) -> Candidates:
    """An explicit list needs no search."""
    candidates = Candidates(selector, keys={key for key, _ in selector.entries or ()})
    candidates.go_by_config = selector.entries is None and goes_by_config(selector, db)
    return candidates


def _search(text: Text, db: DbFacts, searches: list[Candidates]) -> None:
    """Lines with the same outline hold the same solvers, so those are looked for once in each."""
    patterns = [candidates.outline_pattern for candidates in searches]
    for outline, numbers in text.outlines.items():
        guarded = []
        for candidates, pattern in zip(searches, patterns, strict=True):
            if pattern and not pattern.search(outline):
                continue
            if candidates.guard:
                guarded.append(candidates)
            else:
                passing = _by_entry(text, numbers, db, candidates.selector)
                candidates.keys.update(map(text.keys.__getitem__, passing))
        if guarded:
            _by_key(text, numbers, db, guarded)


def _by_entry(text: Text, numbers: Sequence[int], db: DbFacts, selector: Selector) -> Iterator[int]:
    """A rule that reads only the entry is tried without parsing the key or the other entries."""
    rule = selector.when
    if not rule or not rule.names <= KEYLESS_NAMES:
        yield from numbers
        return
    for number in numbers:
        line = text.line(number)
        if selector.solvers:
            entries = entries_of(selector.solvers, line)
        else:
            entries = list(entries_on(line).values())
        for entry in entries:
            if may_hold(rule.evaluate, EntryFacts(db, entry, {})):
                yield number


def _by_key(text: Text, numbers: Iterable[int], db: DbFacts, guarded: list[Candidates]) -> None:
    least_span = min(candidates.least_span for candidates in guarded)
    if least_span > 0:
        # Most keys are too small to be worth parsing.
        bounds = text.size_bounds
        numbers = [number for number in numbers if bounds[number] >= least_span]
    keys = text.keys
    guards = [(candidates.guard, candidates.keys) for candidates in guarded if candidates.guard]
    for number in numbers:
        facts = KeyFacts(db, keys[number])
        for guard, found in guards:
            if may_hold(guard, facts):
                found.add(facts.key)
