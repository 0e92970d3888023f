"""Sorting a log's failures: which do the migrations explain, and which need a new one?"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from attrs import Factory, define

from migrator.dbfiles.keys import parse_key
from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import Entry
from migrator.drafting.log_failures import failures_by_db
from migrator.drafting.rule_finding.finder import FoundRule, find_rules
from migrator.drafting.soundness import holds, line_of, require_sound_build
from migrator.engine.context import DbContext, files_of, load_migrations
from migrator.evidence.failures import (
    CALLED_FOR_BY,
    CALLS_FOR_REMOVAL,
    Check,
    Failure,
    is_same_config,
    one_for_each_entry,
)
from migrator.review.find_entries import FindEntries
from migrator.rules.expressions.facts import Facts, KeyFacts, Undecided, may_hold
from migrator.rules.expressions.vocabulary import DB_NAMES, SOLVER_NAME
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Operation
from migrator.state.workspace import Selection, Workspace
from migrator.support.reading import StrPath

_ABOUT_THE_CONFIG = (Check.INVALID_CONFIG, Check.INVALID_SOLUTION, Check.WRONG_WORKSPACE)


class Options(NamedTuple):
    """Whether a draft may take much of a solver for no reason that shows, and may have no rule."""

    sweeping: bool = False
    lists_only: bool = False


@define
class SortedFailures:
    """A log's failures, sorted. One that several migrations explain counts for each.

    `passing` counts what those migrations remove that did not fail. `rules` match some of the
    `unexplained`, and `is_sweeping` is true if the rest are more than a list may take. No operation
    can mend those that are `not_droppable`.
    """

    explained: Counter[str] = Factory(Counter)
    passing: Counter[str] = Factory(Counter)
    unexplained: dict[DbName, list[Failure]] = Factory(dict)
    rules: dict[DbName, list[FoundRule]] = Factory(dict)
    not_droppable: list[str] = Factory(list)
    is_sweeping: bool = False

    def without_a_rule(self, db: DbName) -> list[Failure]:
        ruled = {entry for rule in self.rules[db] for entry in rule.entries}
        return [failure for failure in self.unexplained[db] if failure.entry not in ruled]


def sort_log(
    workspace: Workspace, path: Path, selection: Selection, options: Options
) -> SortedFailures:
    graph = load_migrations(workspace)
    found = SortedFailures()
    for name, failures in failures_by_db(workspace, path, selection).items():
        db = DbContext(workspace, files_of(workspace, name), graph)
        sort_failures(found, db, failures, options, path)
    return found


def sort_failures(
    found: SortedFailures,
    db: DbContext,
    failures: list[Failure],
    options: Options,
    log: StrPath | None,
) -> None:
    """Add one DB's failures. Raises InputError if they look like a broken build's."""
    explained: Counter[str] = Counter()
    unexplained = []
    for failure in one_for_each_entry(failures):
        if ids := _explained_by(db, failure):
            explained.update(ids)
        elif not _can_be_mended(failure):
            found.not_droppable.append(f"{db.name.base}: {failure}")
        elif failure.check in _ABOUT_THE_CONFIG:
            unexplained.append(failure._replace(config=_config(db, failure)))
        else:
            unexplained.append(failure._replace(config=""))
    found.explained += explained
    found.passing += _removed_but_passing(db, explained, failures)
    if unexplained:
        drops = [failure for failure in unexplained if failure.check in CALLS_FOR_REMOVAL]
        rules = [] if options.lists_only else _rules_for(db, drops, failures)
        found.is_sweeping |= require_sound_build(db, failures, drops, rules, options.sweeping, log)
        found.unexplained[db.name] = unexplained
        found.rules[db.name] = rules


def _removed_but_passing(
    db: DbContext, ids: Collection[str], failures: list[Failure]
) -> Counter[str]:
    """A rule that explains every failure may still be far too wide."""
    failed = {failure.entry for failure in failures}
    unknown = {failure.solver for failure in failures if failure.check is Check.UNKNOWN_SOLVER}
    counts: Counter[str] = Counter()
    for plan in db.planner.sequence() if ids else ():
        if plan.migration.id not in ids:
            continue
        for change in plan.changes.entries:
            has_failed = change.entry in failed or change.solver in unknown
            if change.action == "removed" and not has_failed:
                counts[plan.migration.id] += 1
    return counts


def _rules_for(db: DbContext, drops: list[Failure], failures: list[Failure]) -> list[FoundRule]:
    """A rule is free to match an entry that failed for a known reason, or to leave it."""
    wanted = set()
    for failure in drops:
        # The log may be of another revision, in which the entry had another config.
        if holds(db, failure) and failure.config in ("", db.database.config(*failure.entry)):
            wanted.add(failure.entry)
    if len(wanted) < 2:
        return []
    free = {f.entry for f in failures if f.check in CALLS_FOR_REMOVAL} - {f.entry for f in drops}
    db.say("looking for the rule")
    entries = FindEntries(db)
    failing: list[Facts] = []
    passing: list[Facts] = []
    for held in entries.of({solver for _, solver in wanted}):
        entry = held.key, held.entry.solver
        if held.file != db.name.hip_find_file or entry in free:
            continue
        (failing if entry in wanted else passing).append(entries.facts(held))
    return find_rules(failing, passing)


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


def _explained_by(db: DbContext, failure: Failure) -> list[str]:
    if failure.check is Check.UNKNOWN_SOLVER:
        return _removing_all_of(db, failure.solver)
    if failure.check in (Check.NOT_TUNABLE, Check.REPEATED_SOLVER):
        return _covering(db, failure)
    # The log may come from another revision, so an entry that the DB lacks is judged on the log.
    entries = line_of(db, failure)
    entry = entries.get(failure.solver, Entry(failure.solver, ""))
    config = partial(_config, db, failure)
    facts = Facts(db.planner.matcher.db_facts, failure.key, entry, tuple(entries), config)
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
    if not failure.required or db.name.hip_find_file not in db.raw:
        return True
    entries = db.planner.sequence()[-1].after.files[db.name.hip_find_file].entries(failure.key)
    return (
        failure.solver not in entries or str(entries[failure.solver].workspace) == failure.required
    )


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
    return not when or may_hold(when.evaluate, KeyFacts(db.planner.matcher.db_facts, ""))


def _removing_all_of(db: DbContext, solver: str) -> list[str]:
    """An unknown solver is explained only if none of its entries is to be left."""
    plans = db.planner.sequence()
    if not plans:
        return []
    find_db = plans[-1].after.files.get(db.name.hip_find_file)
    if find_db and find_db.keys_with(solver):
        return []
    ids = []
    for plan in plans:
        migration = plan.migration
        records = [plan.changes, *db.ledger.changes(migration.id)]
        removed = {
            c.solver for changes in records for c in changes.entries if c.action == "removed"
        }
        gates = [op for op in migration.operations if "removed" in op.actions]
        if solver in removed or any(op.selector.takes_all_of(solver) for op in gates):
            ids.append(migration.id)
    return ids
