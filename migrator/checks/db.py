"""What `check` finds in one DB as it stands."""

from collections.abc import Iterator, Sequence
from functools import partial

from attrs import evolve

from migrator.checks.audit import audit_events, audit_files
from migrator.checks.finding import Finding, Severity, finding_on, unless_strict
from migrator.engine import next_step
from migrator.engine.assessment import Assessment, assess
from migrator.engine.context import DbContext
from migrator.engine.last_test import disagreeing_runs, still_failing
from migrator.support.words import counted


def db_findings(db: DbContext, strict: bool) -> tuple[list[Finding], list[Assessment]]:
    # The loss of a record is a finding, and must hide no other.
    db.ledger.skips_lost_records = True
    db.prefetch(with_receipts=True)
    # These two can begin while the files are still being unpacked.
    audited = list(audit_events(db))
    of_migrations, assessments = migration_findings(db, strict)
    findings = [*_state_findings(db, audited), *of_migrations]
    findings += _test_findings(db, assessments, unless_strict(strict))
    return findings, assessments


def migration_findings(db: DbContext, strict: bool) -> tuple[list[Finding], list[Assessment]]:
    db.say("matching the migrations")
    assessments = assess(db)
    findings: list[Finding] = []
    for assessment in assessments:
        findings += _findings_of(assessment, unless_strict(strict))
    return findings, assessments


def _state_findings(db: DbContext, audited: list[Finding]) -> Iterator[Finding]:
    for error in db.migration_errors():
        file = db.workspace.relative(error.file)
        yield finding_on(db, "migration", error.problem, error.next_step, file=file)
    if db.has_drifted:
        message = "drift: its files are not those that its ledger last recorded"
        step = next_step.adopt(db.name.base)
        yield finding_on(db, "drift", message, step.text, items=db.database.digests().values())
    yield from audited
    yield from audit_files(db)
    for id, error_text in db.receipts.damaged.items():
        message = f"receipt {id} does not count: {error_text}"
        file = db.receipt_path(id)
        yield finding_on(db, "receipt", message, "Restore it from git.", "warning", file=file)


def _findings_of(assessment: Assessment, unfinished: Severity) -> Iterator[Finding]:
    id = assessment.migration.id
    about = partial(finding_on, assessment.db, migration=id)
    if vanished := assessment.removed_outside:
        message = f"{id}: {counted(vanished, 'entry')} removed outside the tool"
        yield about("outside", message, "No evidence backs that.", "warning")
    step = assessment.next_step
    if not step or assessment.state in ("applied", "clean"):
        return
    status = assessment.status()
    plan = assessment.alone
    about = partial(about, next_step=step.text, items=[change.name for change in plan.to_confirm])
    if status.state == "regressed":
        count = counted(plan.changes.count, "entry")
        fate = (
            f"the DB has lost {count} that it added" if status.adds else f"it matches {count} again"
        )
        yield about("regressed", f"{id} has regressed: {fate}")
    elif not status.is_waiting:
        yield about(status.state, status.describe(), severity="warning")
    elif not (deferral := assessment.deferral):
        yield about("pending", status.describe(), severity=unfinished)
    elif deferral.has_expired:
        path = assessment.db.workspace.relative(assessment.migration.path)
        message = f"overdue since {deferral.until}: {status.describe()}"
        finding = about("overdue", message, next_step=next_step.or_defer(step, path))
        yield evolve(finding, can_be_deferred=True)
    else:
        yield about("deferred", f"until {deferral.until}, {status.describe()}", severity="warning")


def _test_findings(
    db: DbContext, assessments: Sequence[Assessment], unfinished: Severity
) -> Iterator[Finding]:
    failing = still_failing(db)
    if failing and failing.failures:
        deferred = (each.alone for each in assessments if each.is_deferred)
        promised = {change.entry for plan in deferred for change in plan.changes.entries}
        if promised.issuperset(failure.entry for failure in failing.failures):
            unfinished = "warning"
        message = failing.summary.describe()
        step = failing.next_step.text
        yield finding_on(db, "failing", message, step, unfinished, items=failing.failures)
    for found in disagreeing_runs(db, assessments):
        about = partial(finding_on, items=found.entries, file=db.receipt_path(found.receipts[-1]))
        yield about(db, "disagreement", found.message, next_step.PIN_OR_RETRACT, "warning")
