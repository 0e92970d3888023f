"""The prefilter for a rule that reads only the config: it searches the perf-db instead."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import compress
from math import isinf

from migrator.dbfiles.database import Database
from migrator.dbfiles.text import Text
from migrator.rules.expressions.facts import ConfigFacts, DbFacts, may_hold
from migrator.rules.expressions.vocabulary import CONFIG_NAMES
from migrator.rules.selector import Selector


def goes_by_config(selector: Selector, db_facts: DbFacts) -> bool:
    """Whether its rule reads only the config, and does not match an entry that has none."""
    rule = selector.when
    if not selector.solvers or not rule or not rule.needs_entry or not rule.names <= CONFIG_NAMES:
        return False
    return not may_hold(rule.evaluate, ConfigFacts(db_facts, "", {}))


def keys_by_config(db: Database, db_facts: DbFacts, selector: Selector) -> Iterator[str]:
    """The find keys that such a selector may match in the unedited texts, beside `odd_keys`."""
    rule = selector.when
    assert rule

    @cache  # A solver has few distinct configs.
    def may_match(config: str) -> bool:
        return may_hold(rule.evaluate, ConfigFacts(db_facts, config.strip(), {}))

    for solver in selector.solvers or ():
        if db.perf:
            yield from users_of(db, db.perf.text.keys_with_value(solver, may_match))
        else:  # The matcher has to report that no config is known.
            yield from (key for find_db in db.finds.values() for key in find_db.keys_with(solver))


def odd_keys(find_text: Text) -> Iterator[str]:
    """Their configs may not be known, which the matcher has to report."""
    return compress(find_text.keys, map(isinf, find_text.size_bounds))


def users_of(db: Database, perf_keys: Iterable[str]) -> Iterator[str]:
    return (key for perf_key in perf_keys for _, key in db.find_keys(perf_key))
