"""Sorting a log's failures: which do the migrations explain, and which need a new one?"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from attrs import Factory, define

from migrator.dbfiles.keys import parse_key
from migrator.dbfiles.records import Entry
from migrator.drafting.soundness import holds
from migrator.engine.context import DbContext
from migrator.evidence.failures import (
    CALLED_FOR_BY,
    CALLS_FOR_REMOVAL,
    Check,
    EntrySet,
    Failure,
    is_same_config,
    one_for_each_entry,
)
from migrator.rules.expressions.facts import Facts, Undecided, may_hold
from migrator.rules.expressions.vocabulary import DB_NAMES, SOLVER_NAME
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Operation

_ABOUT_THE_CONFIG = (Check.INVALID_CONFIG, Check.INVALID_SOLUTION, Check.WRONG_WORKSPACE)


@define
class SortedFailures:
    """Some DBs' failures, sorted. One that several migrations explain counts for each.

    `passing` counts what those migrations remove that did not fail. No operation can mend those
    that are `not_droppable`.
    """

    explained: Counter[str] = Factory(Counter)
    passing: Counter[str] = Factory(Counter)
    not_droppable: list[str] = Factory(list)

    def add(self, db: DbContext, failures: list[Failure]) -> list[Failure]:
        """Returns those that need a new migration."""
        explained: Counter[str] = Counter()
        unexplained = []
        for failure in one_for_each_entry(failures):
            if ids := explained_by(db, failure):
                explained.update(ids)
            elif not _can_be_mended(failure):
                self.not_droppable.append(f"{db.name.base}: {failure}")
            elif failure.check in _ABOUT_THE_CONFIG:
                unexplained.append(failure._replace(config=_config(db, failure)))
            else:
                unexplained.append(failure._replace(config=""))
        self.explained += explained
        self.passing += _removed_but_passing(db, explained, failures)
        return unexplained


def _removed_but_passing(
    db: DbContext, ids: Collection[str], failures: list[Failure]
) -> Counter[str]:
    """A rule that explains every failure may still be far too wide."""
    failed = EntrySet.failing(failures)
    counts: Counter[str] = Counter()
    for plan in db.planner.sequence() if ids else ():
        if plan.migration.id not in ids:
            continue
        for change in plan.changes.entries:
            if change.action == "removed" and change.entry not in failed:
                counts[plan.migration.id] += 1
    return counts


def _can_be_mended(failure: Failure) -> bool:
    if not SOLVER_NAME.fullmatch(failure.solver):
        return False
    if failure.check in (Check.UNKNOWN_SOLVER, Check.NOT_TUNABLE, Check.REPEATED_SOLVER):
        return True
    if failure.check not in CALLS_FOR_REMOVAL and not failure.required:
        return False
    return parse_key(failure.key) is not None


def _config(db: DbContext, failure: Failure) -> str:
    """The log's, in the DB's spelling if they differ only in how a pasted log was wrapped."""
    stored = db.database.config(failure.key, failure.solver)
    if not failure.config or is_same_config(failure.config, stored):
        return stored
    return failure.config


def explained_by(db: DbContext, failure: Failure) -> list[str]:
    if failure.check is Check.UNKNOWN_SOLVER:
        return _removing_all_of(db, failure.solver)
    if failure.check in (Check.NOT_TUNABLE, Check.REPEATED_SOLVER):
        return _covering(db, failure)
    # The log may come from another revision, so an entry that the DB lacks is judged on the log.
    entries = db.database.hip_find.entries(failure.key)
    entry = entries.get(failure.solver, Entry(failure.solver, ""))
    config = partial(_config, db, failure)
    facts = Facts(db.facts, failure.key, entry, entries.keys, config)
    return [m.id for m in db.planner.migrations if _answers(db, m, failure, facts)]


def _answers(db: DbContext, migration: Migration, failure: Failure, facts: Facts) -> bool:
    for op in migration.operations:
        actions = op.actions
        if holds(db, failure):
            actions -= {"config-dropped"}  # The entry would then fail for the lack of a config.
        if any(failure.check in CALLED_FOR_BY[action] for action in actions):
            with suppress(Undecided):
                if db.planner.matcher.gates.matches(migration, op, facts):
                    return _sets_required_workspace(db, failure)
    return False


def _sets_required_workspace(db: DbContext, failure: Failure) -> bool:
    """A `set` that matches an entry explains nothing if it leaves a wrong value there."""
    if not failure.required:
        return True
    entry = db.planner.outcome().hip_find.entries(failure.key).get(failure.solver)
    return not entry or str(entry.workspace) == failure.required


def _covering(db: DbContext, failure: Failure) -> list[str]:
    """For a failure that names no find entry: the migrations that take all of its solver's."""
    ids = []
    for migration in db.planner.migrations:
        for op in migration.operations:
            answers = any(failure.check in CALLED_FOR_BY[action] for action in op.actions)
            if answers and _reaches_all(db, op, failure.solver):
                ids.append(migration.id)
    return list(dict.fromkeys(ids))


def _reaches_all(db: DbContext, op: Operation, solver: str) -> bool:
    """A draft for several DBs limits each operation to one with `when`."""
    when = op.selector.when
    if not op.selector.covers(solver) or (when and not when.names <= DB_NAMES):
        return False
    return not when or may_hold(when.evaluate, Facts(db.facts))


def _removing_all_of(db: DbContext, solver: str) -> list[str]:
    """An unknown solver is explained only if none of its entries is to be left."""
    if db.planner.outcome().hip_find.keys_with(solver):
        return []
    ids = []
    for plan in db.planner.sequence():
        migration = plan.migration
        records = [plan.changes, *db.ledger.changes(migration.id)]
        removed = {
            c.solver for changes in records for c in changes.entries if c.action == "removed"
        }
        drops = [op for op in migration.operations if "removed" in op.actions]
        if solver in removed or any(op.selector.takes_all_of(solver) for op in drops):
            ids.append(migration.id)
    return ids
