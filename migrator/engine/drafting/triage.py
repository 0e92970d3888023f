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
    REJECTIONS,
    Check,
    Failure,
    is_same_config,
    one_for_each_entry,
)
from migrator.evidence.methods.dbsync.controls import Controls, count_entries, matched_entries
from migrator.evidence.receipt import Claim
from migrator.rules.expressions.facts import Facts, KeyFacts, Undecided, may_hold
from migrator.rules.expressions.vocabulary import DB_NAMES, SOLVER_NAME
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Operation
from migrator.state.workspace import Selection, Workspace
from migrator.support.reading import StrPath
from migrator.support.words import counted

_ABOUT_THE_CONFIG = (Check.INVALID_CONFIG, Check.INVALID_SOLUTION, Check.WRONG_WORKSPACE)


@define
class Triage:
    """A log's failures, sorted. One that several migrations explain counts for each.

    `is_sweeping` is true if the unexplained ones are more than a list may take. No operation can
    mend those that are `not_droppable`.
    """

    explained: Counter[str] = Factory(Counter)
    unexplained: dict[DbName, list[Failure]] = Factory(dict)
    not_droppable: list[str] = Factory(list)
    is_sweeping: bool = False


def triage_log(workspace: Workspace, path: Path, selection: Selection, sweeping: bool) -> Triage:
    # Messages name a receipt from the workspace's root, wherever the user stands.
    if not path.exists() and (workspace.root / path).exists():
        path = workspace.root / path
    graph = load_migrations(workspace)
    triage = Triage()
    for name, failures in failures_by_db(workspace, path, selection).items():
        db = DbContext(workspace, files_of(workspace, name), graph)
        sort_failures(triage, db, failures, sweeping, path)
    return triage


def sort_failures(
    triage: Triage, db: DbContext, failures: list[Failure], sweeping: bool, log: StrPath | None
) -> None:
    """Add one DB's failures. Raises InputError if they look like a broken build's."""
    unexplained = []
    for failure in one_for_each_entry(failures):
        if ids := _explained_by(db, failure):
            triage.explained.update(ids)
        elif not _can_be_mended(failure):
            triage.not_droppable.append(f"{db.name.base}: {failure}")
        elif failure.check in _ABOUT_THE_CONFIG:
            unexplained.append(failure._replace(config=_config(db, failure)))
        else:
            unexplained.append(failure._replace(config=""))
    if unexplained:
        drops = [failure for failure in unexplained if failure.check in CALLS_FOR_REMOVAL]
        triage.is_sweeping |= _require_sound_build(db, failures, drops, sweeping, log)
        triage.unexplained[db.name] = unexplained


def _require_sound_build(
    db: DbContext,
    failures: list[Failure],
    drafted: list[Failure],
    sweeping: bool,
    path: StrPath | None,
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
    rejected = {f.entry for f in failures if f.check in REJECTIONS and _holds(db, f)}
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
    entries = _line(db, failure)
    entry = entries.get(failure.solver, Entry(failure.solver, ""))
    config = partial(_config, db, failure)
    facts = Facts(db.planner.gates.db_facts, failure.key, entry, tuple(entries), config)
    return [m.id for m in db.planner.migrations if _answers(db, m, failure, facts)]


def _answers(db: DbContext, migration: Migration, failure: Failure, facts: Facts) -> bool:
    for op in migration.operations:
        actions = op.actions
        if _holds(db, failure):
            actions -= {"config-dropped"}  # The entry would then fail for the lack of a config.
        if any(failure.check in CALLED_FOR_BY[action] for action in actions):
            with suppress(Undecided):
                if db.planner.gates.matches(migration, op, facts):
                    return _sets_required_workspace(db, failure)
    return False


def _sets_required_workspace(db: DbContext, failure: Failure) -> bool:
    """A `set` that matches an entry explains nothing if it leaves a wrong value there."""
    if not failure.required or not _holds(db, failure):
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
    return not when or may_hold(when.evaluate, KeyFacts(db.planner.gates.db_facts, ""))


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
