"""The prefilter for a rule that reads only the config: it searches the perf-db instead."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import compress
from math import isinf

from migrator.dbfiles.database import Database
from migrator.rules.expressions.facts import ConfigFacts, DbFacts, may_hold
from migrator.rules.expressions.vocabulary import CONFIG_NAMES
from migrator.rules.selector import Selector


def goes_by_config(selector: Selector, db_facts: DbFacts) -> bool:
    """Whether its rule reads nothing else, and leaves the entries that have none."""
    rule = selector.when
    if not selector.solvers or not rule or not rule.needs_entry or not rule.names <= CONFIG_NAMES:
        return False
    return not may_hold(rule.evaluate, ConfigFacts(db_facts, "", {}))


def keys_by_config(db: Database, db_facts: DbFacts, selector: Selector) -> Iterator[str]:
    """The find keys that such a selector may match, by the texts as they were read."""
    rule = selector.when
    assert rule

    @cache  # A solver has few distinct configs.
    def may_match(config: str) -> bool:
        return may_hold(rule.evaluate, ConfigFacts(db_facts, config.strip(), {}))

    # The matcher has to report the configs that are not known: with no perf-db, or an odd key.
    for solver in selector.solvers or ():
        if db.perf:
            yield from users_of(db, db.perf.text.keys_with_value(solver, may_match))
        else:
            yield from (key for find_db in db.finds.values() for key in find_db.keys_with(solver))
    for text in db.find_texts().values():
        yield from compress(text.keys, map(isinf, text.size_bounds))


def users_of(db: Database, perf_keys: Iterable[str]) -> Iterator[str]:
    return (key for perf_key in perf_keys for _, key in db.find_keys(perf_key))
