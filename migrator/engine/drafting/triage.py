"""Sorting a log's failures: which do the migrations explain, and which need a new one?"""

from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

from attrs import Factory, define

from migrator.dbfiles.keys import parse_key
from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import Entry
from migrator.engine.context import DbContext, files_of
from migrator.engine.drafting.log_failures import failures_by_db
from migrator.engine.migrations import load_migrations
from migrator.errors import InputError
from migrator.evidence.failures import (
    CALLED_FOR_BY,
    CALLS_FOR_REMOVAL,
    Check,
    Failure,
    is_same_config,
    one_for_each_entry,
)
from migrator.evidence.methods.dbsync.controls import Controls, count_entries, matched_entries
from migrator.evidence.receipt import Claim
from migrator.rules.expressions.facts import Facts, Undecided
from migrator.rules.expressions.vocabulary import SOLVER_NAME
from migrator.rules.migration import Migration
from migrator.state.workspace import Selection, Workspace
from migrator.support.words import counted

_ABOUT_THE_CONFIG = (Check.INVALID_CONFIG, Check.INVALID_SOLUTION)


@define
class Triage:
    """A log's failures, sorted. One that several migrations explain counts for each.

    `is_sweeping` is true if the unexplained ones are more than a list may take.
    """

    explained: Counter[str] = Factory(Counter)
    unexplained: dict[DbName, list[Failure]] = Factory(dict)
    not_droppable: list[str] = Factory(list)
    is_sweeping: bool = False


def triage_log(workspace: Workspace, path: Path, selection: Selection, sweeping: bool) -> Triage:
    graph = load_migrations(workspace)
    triage = Triage()
    for name, failures in failures_by_db(workspace, path, selection).items():
        db = DbContext(workspace, files_of(workspace, name), graph)
        unexplained = []
        for failure in one_for_each_entry(failures):
            if ids := _explained_by(db, failure):
                triage.explained.update(ids)
            elif not _is_droppable(failure):
                triage.not_droppable.append(f"{name.base}: {failure}")
            elif failure.check in _ABOUT_THE_CONFIG:
                unexplained.append(failure._replace(config=_config(db, failure)))
            else:
                unexplained.append(failure._replace(config=""))
        if unexplained:
            triage.unexplained[name] = unexplained
            triage.is_sweeping |= _require_sound_build(db, failures, unexplained, sweeping, path)
    return triage


def _require_sound_build(
    db: DbContext, failures: list[Failure], drafted: list[Failure], sweeping: bool, path: Path
) -> bool:
    """Hold the log to the controls that `verify` would. Returns whether the list is sweeping."""
    listed = Counter(failure.solver for failure in drafted if _holds(db, failure))
    controls = _controls(db, failures, drafted)
    long_lists = []
    for solver in sorted(listed.keys() | controls.unknown_solvers):
        is_long = listed[solver] > controls.longest_list(solver)
        refusal = controls.refusal_by_part(solver) if is_long else controls.refusal(solver)
        if refusal:
            next_step = "Such a build rejects good entries. Mend it, and run the test again."
            raise InputError(f"nothing was drafted: {refusal}", next_step, file=path)
        if is_long:
            long_lists.append(solver)
    if long_lists and not sweeping:
        solver = max(long_lists, key=listed.__getitem__)
        raise InputError(
            f"nothing was drafted: {counted(listed[solver], 'entry')} of {solver} failed on "
            f"{db.name.base}, of {controls.entries_of(solver):,}, "
            "which is what a build with a mismatched part looks like",
            "Check the build. If it is right, write the rule, or add --sweeping to list them all.",
            file=path,
        )
    return bool(long_lists)


def _controls(db: DbContext, failures: list[Failure], drafted: list[Failure]) -> Controls:
    pending = map(Claim.of, db.planner.sequence())
    matched = matched_entries(pending) | {(f.key, f.solver) for f in drafted if _holds(db, f)}
    unknown = frozenset(f.solver for f in drafted if f.check is Check.UNKNOWN_SOLVER)
    matched_counts = Counter(solver for _, solver in matched)
    entries = count_entries(db.database)
    for solver in unknown:  # These are drafted whole.
        matched_counts[solver] = entries[solver]
    rejected = {
        (f.key, f.solver) for f in failures if f.check in CALLS_FOR_REMOVAL and _holds(db, f)
    }
    return Controls(
        matched=matched_counts,
        unmatched=entries - matched_counts,
        failing=Counter(solver for _, solver in rejected - matched),
        unknown_solvers=unknown,
        max_failing_percent=db.settings.policy.max_failing_percent,
    )


def _line(db: DbContext, failure: Failure) -> dict[str, Entry]:
    find_db = db.database.files.get(db.name.hip_find_file)
    return find_db.entries(failure.key) if find_db else {}


def _holds(db: DbContext, failure: Failure) -> bool:
    return failure.solver in _line(db, failure)


def _is_droppable(failure: Failure) -> bool:
    if failure.check not in CALLS_FOR_REMOVAL or not SOLVER_NAME.fullmatch(failure.solver):
        return False
    return failure.check is Check.UNKNOWN_SOLVER or parse_key(failure.key) is not None


def _config(db: DbContext, failure: Failure) -> str:
    """The log's, in the DB's spelling if they differ only in how a pasted log was wrapped."""
    stored = db.database.config(failure.key, failure.solver)
    if not failure.config or is_same_config(failure.config, stored):
        return stored
    return failure.config


def _explained_by(db: DbContext, failure: Failure) -> list[str]:
    if failure.check is Check.UNKNOWN_SOLVER:
        return _removing_all_of(db, failure.solver)
    # The log may come from another revision, so an entry that the DB lacks is judged on the log.
    entries = _line(db, failure)
    entry = entries.get(failure.solver, Entry(failure.solver, ""))
    config = partial(_config, db, failure)
    facts = Facts(db.planner.gates.db_facts, failure.key, entry, tuple(entries), config)
    return [m.id for m in db.planner.migrations if _answers(db, m, failure.check, facts)]


def _answers(db: DbContext, migration: Migration, check: Check, facts: Facts) -> bool:
    for op in migration.operations:
        if any(check in CALLED_FOR_BY[action] for action in op.actions):
            with suppress(Undecided):
                if db.planner.gates.matches(migration, op, facts):
                    return True
    return False


def _removing_all_of(db: DbContext, solver: str) -> list[str]:
    """An unknown solver is explained only if none of its entries is to be left."""
    plans = db.planner.sequence()
    if not plans:
        return []
    find_db = plans[-1].after.files.get(db.name.hip_find_file)
    if find_db and any(solver in find_db.entries(key) for key in find_db.text.keys_with(solver)):
        return []
    ids = []
    for plan in plans:
        migration = plan.migration
        records = [plan.changes, *db.ledger.changes(migration.id)]
        removed = {
            c.solver for changes in records for c in changes.entries if c.action == "removed"
        }
        gates = [op for op in migration.operations if op.is_gate]
        if solver in removed or any(op.selector.takes_all_of(solver) for op in gates):
            ids.append(migration.id)
    return ids
