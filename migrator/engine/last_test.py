"""What StaticFDBSync last said of a DB, and which runs disagree. A red test is never forgotten."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from migrator.changes.changeset import KeyAndSolver
from migrator.dbfiles.database import Database
from migrator.dbfiles.records import repeats_on
from migrator.engine.assessment import Assessment
from migrator.engine.context import DbContext
from migrator.engine.next_step import Step, mend_failures
from migrator.engine.status import DisagreeingRuns, LastTest
from migrator.evidence.checked_receipt import CheckedReceipt, Subject
from migrator.evidence.disagreements import Disagreement
from migrator.evidence.failures import Check, Failure, is_same_config, one_for_each_entry
from migrator.evidence.verdict import FailingRun, Verdict
from migrator.support.refusal import RefusalKind


@frozen
class StillFailing:
    """The entries that failed in a receipt's runs and are still in the DB."""

    failures: list[Failure]
    summary: LastTest
    next_step: Step


def still_failing(db: DbContext) -> StillFailing | None:
    """By the last accepted receipt that tested the whole DB, if there is one."""
    checked = _last_test(db)
    if not checked:
        return None
    verdict = checked.verdict(db.terms)
    run = _run_on(db.database, verdict)
    failures = _by_entry(db.database, run.failures) if run else _still_there(db.database, verdict)
    receipt = checked.receipt
    summary = LastTest(len(failures), run is not None, checked.id, receipt.time, receipt.commit)
    broken = verdict.broken_parts if all(map(verdict.blames_the_build, failures)) else ()
    step = mend_failures(db.name, summary, db.receipt_path(checked.id), list(broken))
    return StillFailing(failures, summary, step)


def has_every_config(db: DbContext) -> bool:
    """Whether the test saw these very files and missed none. It knows best what is tunable."""
    checked = _last_test(db)
    run = _run_on(db.database, checked.verdict(db.terms)) if checked else None
    return run is not None and all(f.check is not Check.NO_PERF_ENTRY for f in run.failures)


def disagreeing_runs(db: DbContext, assessments: Sequence[Assessment]) -> Iterator[DisagreeingRuns]:
    """Those that bear on the files as they are, or on a migration that both runs judged."""
    refusals = filter(None, (each.why_unfinished for each in assessments))
    conflict_is_shown = any(refusal.kind is RefusalKind.CONFLICT for refusal in refusals)
    for found in db.receipts.disagreements(db.terms):
        if found.is_conflict and conflict_is_shown:
            continue
        if found.staged == db.database.digests() or _both_judged_a_migration(db, found):
            yield DisagreeingRuns(
                receipts=(found.first.id, found.second.id),
                entries=tuple(found.entries),
                toolchains=found.differing_parts,
                message=str(found),
            )


def _last_test(db: DbContext) -> CheckedReceipt | None:
    accepted = db.receipts.accepted(db.terms)
    return next((checked for checked in accepted if checked.verdict(db.terms).runs), None)


def _both_judged_a_migration(db: DbContext, found: Disagreement) -> bool:
    subjects = map(Subject.of, db.graph)
    return any(found.first.concerns(s) and found.second.concerns(s) for s in subjects)


def _run_on(db: Database, verdict: Verdict) -> FailingRun | None:
    """The run that saw these very files."""
    return next((run for run in verdict.runs if run.staged == db.digests()), None)


def _still_there(db: Database, verdict: Verdict) -> list[Failure]:
    failures = list(verdict.runs[0].failures)
    if verdict.result:
        failures += verdict.result.failures
    mended = _set_workspaces(db, verdict)
    failures = _by_entry(db, one_for_each_entry(failures))
    return [failure for failure in failures if _is_still_there(db, failure, mended)]


def _by_entry(db: Database, failures: list[Failure]) -> list[Failure]:
    """The message that a solver is unknown names no key, and stands for all of its entries.

    `failures` hold no repeats, and nor does the result.
    """
    unknown = [failure for failure in failures if failure.check is Check.UNKNOWN_SOLVER]
    if not unknown:
        return failures
    expanded = [failure for failure in failures if failure not in unknown]
    for failure in unknown:
        expanded += [failure._replace(key=key) for key in db.hip_find.keys_with(failure.solver)]
    return one_for_each_entry(expanded)


def _set_workspaces(db: Database, verdict: Verdict) -> set[KeyAndSolver]:
    """The entries that now have the workspace with which they passed."""
    mended = set()
    for change in (change for claim in verdict.confirmed for change in claim.entries):
        if change.action == "changed" and change.file in db.files:
            entry = db.files[change.file].entries(change.key).get(change.solver)
            if entry and str(entry.workspace) == change.new_workspace:
                mended.add(change.entry)
    return mended


def _is_still_there(db: Database, failure: Failure, mended: set[KeyAndSolver]) -> bool:
    """A failure that the files cannot speak to stands until the next test."""
    if failure.check is Check.REPEATED_SOLVER and db.perf:
        return bool(repeats_on(db.perf.first_line(failure.text)))
    if failure.check is Check.NOT_TUNABLE:
        return any(db.config(key, failure.solver) for key in db.hip_find.keys_with(failure.solver))
    if not failure.key:
        return True
    if failure.solver not in db.hip_find.entries(failure.key):
        return False
    if failure.check is Check.WRONG_WORKSPACE:
        return (failure.key, failure.solver) not in mended
    config = db.config(failure.key, failure.solver)
    if failure.check is Check.NO_PERF_ENTRY:
        return not config
    return not failure.config or is_same_config(failure.config, config)
