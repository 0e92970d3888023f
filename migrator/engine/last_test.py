"""What StaticFDBSync last said of a DB, and which runs disagree. A red test is never forgotten."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from migrator.dbfiles.database import Database
from migrator.dbfiles.records import repeats_on
from migrator.engine.context import DbContext
from migrator.engine.status import DisagreeingRuns, LastTest, MigrationStatus
from migrator.evidence.checked_receipt import CheckedReceipt, Subject
from migrator.evidence.disagreements import Disagreement
from migrator.evidence.failures import Check, Failure, is_same_config, one_for_each_entry
from migrator.evidence.verdict import Verdict
from migrator.support.refusal import RefusalKind


@frozen
class StillFailing:
    """The entries that failed in a receipt's runs and are still in the DB.

    `is_current` is true if one of those runs saw the very files that the DB has now.
    """

    receipt: str
    failures: list[Failure]
    is_current: bool

    def summary(self) -> LastTest:
        return LastTest(len(self.failures), self.is_current, self.receipt)


def still_failing(db: DbContext) -> StillFailing | None:
    """By the last accepted receipt that tested the whole DB, if there is one."""
    checked = _last_test(db)
    return _still_failing(db.database, checked, checked.verdict(db.terms)) if checked else None


def has_every_config(db: DbContext) -> bool:
    """Whether the test saw these very files and missed none. It knows best what is tunable."""
    checked = _last_test(db)
    for run in checked.verdict(db.terms).runs if checked else ():
        if run.staged == db.database.digests():
            return all(failure.check is not Check.NO_PERF_ENTRY for failure in run.failures)
    return False


def disagreeing_runs(
    db: DbContext, statuses: Sequence[MigrationStatus]
) -> Iterator[DisagreeingRuns]:
    """Those that bear on the files as they are, or on a migration that both runs judged."""
    conflict_is_shown = any(status.refusal == RefusalKind.CONFLICT.value for status in statuses)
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


def _still_failing(db: Database, checked: CheckedReceipt, verdict: Verdict) -> StillFailing:
    for run in verdict.runs:
        if run.staged == db.digests():
            return StillFailing(checked.id, _by_entry(db, run.failures), is_current=True)
    failures = list(verdict.runs[0].failures)
    if verdict.result:
        failures += verdict.result.failures
    mended = _set_workspaces(db, verdict)
    failures = _by_entry(db, one_for_each_entry(failures))
    left = [f for f in failures if _is_still_there(db, f, mended)]
    return StillFailing(checked.id, left, is_current=False)


def _by_entry(db: Database, failures: list[Failure]) -> list[Failure]:
    """The message that a solver is unknown names no key, and stands for all of its entries.

    `failures` hold no repeats, and nor does the result.
    """
    find_db = db.files.get(db.name.hip_find_file)
    unknown = [failure for failure in failures if failure.check is Check.UNKNOWN_SOLVER]
    if not unknown or not find_db:
        return failures
    expanded = [failure for failure in failures if failure not in unknown]
    for failure in unknown:
        expanded += [failure._replace(key=key) for key in find_db.keys_with(failure.solver)]
    return one_for_each_entry(expanded)


def _set_workspaces(db: Database, verdict: Verdict) -> set[tuple[str, str]]:
    """The entries that now have the workspace with which they passed."""
    mended = set()
    for change in (change for claim in verdict.confirmed for change in claim.entries):
        if change.action == "changed" and change.file in db.files:
            entry = db.files[change.file].entries(change.key).get(change.solver)
            if entry and str(entry.workspace) == change.new_workspace:
                mended.add(change.entry)
    return mended


def _is_still_there(db: Database, failure: Failure, mended: set[tuple[str, str]]) -> bool:
    """A failure that the files cannot speak to stands until the next test."""
    find_db = db.files.get(db.name.hip_find_file)
    if failure.check is Check.REPEATED_SOLVER and db.perf:
        return bool(repeats_on(db.perf.first_line(failure.text)))
    if failure.check is Check.NOT_TUNABLE and find_db:
        return any(db.config(key, failure.solver) for key in find_db.keys_with(failure.solver))
    if not failure.key:
        return True
    if not find_db or failure.solver not in find_db.entries(failure.key):
        return False
    if failure.check is Check.WRONG_WORKSPACE:
        return (failure.key, failure.solver) not in mended
    config = db.config(failure.key, failure.solver)
    if failure.check is Check.NO_PERF_ENTRY:
        return not config
    return not failure.config or is_same_config(failure.config, config)
