"""Judging a perf entry by a rule, which speaks of find entries."""

from collections.abc import Callable

from migrator.dbfiles.database import Database
from migrator.dbfiles.perf_keys import outer_find_keys
from migrator.dbfiles.records import Entry
from migrator.rules.expressions.facts import DbFacts, Facts, Undecided
from migrator.rules.operations.base import Match


def users_of(db_facts: DbFacts, db: Database, perf_key: str, config: Entry) -> list[Facts]:
    """The find entries that would use a config or, with none, the outermost that could."""
    solver = config.solver
    users = []
    for file, key in db.find_keys(perf_key):
        entries = db.files[file].entries(key)
        if solver in entries:
            users.append(Facts(db_facts, key, entries[solver], tuple(entries), config.value.strip))
    if users:
        return users
    keys = outer_find_keys(perf_key) or [perf_key]
    return [Facts(db_facts, key, Entry(solver, ""), (), config.value.strip) for key in keys]


def match_config(file: str, users: list[Facts], rule: Callable[[Facts], bool]) -> Match | None:
    """One config serves all its users, so the rule has to say the same of each."""
    try:
        verdicts = set(map(rule, users))
    except Undecided as doubt:
        return Match(file, users[0], doubt.with_traceback(None))
    if len(verdicts) > 1:
        return Match(
            file, users[0], Undecided("the rule holds for only some shapes of this perf key")
        )
    return Match(file, users[0]) if verdicts.pop() else None
