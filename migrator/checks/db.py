"""What `check` finds in one DB as it stands."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve

from migrator.checks.audit import audit_events, audit_files
from migrator.checks.finding import Finding, Severity, unless_strict
from migrator.engine.context import DbContext
from migrator.engine.db_status import migration_statuses
from migrator.engine.last_test import StillFailing, disagreeing_runs, still_failing
from migrator.engine.next_step import (
    DRAFT_AND_VERIFY,
    MEND_CLASH,
    PIN_OR_RETRACT,
    RETRACT_COMMAND,
    draft_command,
)
from migrator.engine.status import MigrationStatus
from migrator.evidence.methods.registry import METHODS
from migrator.evidence.receipt_files import receipt_path
from migrator.support.refusal import RefusalKind
from migrator.support.words import counted


def db_findings(db: DbContext, strict: bool) -> list[Finding]:
    # The loss of a record is a finding, and must hide no other.
    db.ledger.skips_lost_records = True
    findings = list(_state_findings(db))
    statuses = migration_statuses(db)
    for status in statuses:
        findings += _migration_findings(db, status, unless_strict(strict))
    findings += _test_findings(db, statuses, unless_strict(strict))
    return findings


def main_file(db: DbContext) -> str:
    return db.workspace.relative(next(iter(db.files.paths.values())))


def _state_findings(db: DbContext) -> Iterator[Finding]:
    name = db.name.base
    audited = list(audit_events(db))  # While the files are being unpacked.
    for error in db.migration_errors():
        yield Finding(
            kind="migration",
            db=name,
            message=error.problem,
            next_step=error.next_step,
            file=db.workspace.relative(Path(error.file or "")),
        )
    if db.has_drifted:
        yield Finding(
            kind="drift",
            db=name,
            message="drift: its files are not those that its ledger last recorded",
            next_step=f"After a refresh or a merge, run `migrate adopt --db {name}`.",
            file=main_file(db),
            items=tuple(db.database.digests().values()),
        )
    yield from audited
    yield from audit_files(db)
    for id, error_text in db.receipts.damaged.items():
        yield Finding(
            kind="receipt",
            db=name,
            severity="warning",
            message=f"receipt {id} does not count: {error_text}",
            next_step="Restore it from git.",
            file=receipt_path(db.workspace, db.name, id),
        )


def _migration_findings(
    db: DbContext, status: MigrationStatus, unfinished: Severity
) -> Iterator[Finding]:
    about = Finding(
        kind=status.state,
        db=db.name.base,
        migration=status.id,
        message="",
        next_step=_next_step(db, status),
        file=main_file(db),
    )
    if status.removed_outside:
        count = counted(status.removed_outside, "entry")
        yield evolve(
            about,
            kind="outside",
            severity="warning",
            message=f"{status.id}: {count} removed outside the tool",
            next_step="No evidence backs that.",
        )
    if not status.is_waiting and status.state != "unverifiable":
        return
    migration = db.graph.get(status.id)
    assert migration
    plan = db.planner.plan(migration)
    about = evolve(about, items=tuple(str(change.name) for change in plan.to_confirm))
    if status.state == "regressed":
        count = counted(plan.changes.count, "entry")
        yield evolve(about, message=f"{status.id} has regressed: it matches {count} again")
    elif status.is_waiting:
        yield evolve(about, kind="pending", severity=unfinished, message=_waiting_message(status))
    else:
        yield evolve(about, severity="warning", message=_waiting_message(status))


def _waiting_message(status: MigrationStatus) -> str:
    message = f"{status.id} is {status.state}"
    if status.entries:
        message += f", {counted(status.entries, 'entry')}"
    elif status.perf_entries:
        message += f", {counted(status.perf_entries, 'perf entry')}"
    if status.spared:
        message += f", sparing {counted(status.spared, 'entry')}"
    return f"{message}: {status.reason or 'not applied yet'}"


def _next_step(db: DbContext, status: MigrationStatus) -> str:
    apply = f"`migrate apply --db {db.name.base}`"
    if status.needs == "verify":
        return f"On {db.name.machine}, run `{METHODS[status.method].command}`, then {apply}."
    if status.needs == "apply":
        return f"Run {apply}."
    if status.needs == "retract":
        return f"Set the wrong run aside with `{RETRACT_COMMAND}`."
    if status.refusal == RefusalKind.CLASH.value:
        return MEND_CLASH
    return f"See `migrate status --db {db.name.base}`."


def _test_findings(
    db: DbContext, statuses: Sequence[MigrationStatus], unfinished: Severity
) -> Iterator[Finding]:
    failing = still_failing(db)
    if failing and failing.failures:
        yield Finding(
            kind="failing",
            db=db.name.base,
            severity=unfinished,
            message=failing.summary().describe(),
            next_step=f"Apply what is pending. For the rest, {_mend_failures(db, failing)}.",
            file=main_file(db),
            items=tuple(map(str, failing.failures)),
        )
    for found in disagreeing_runs(db, statuses):
        yield Finding(
            kind="disagreement",
            db=db.name.base,
            severity="warning",
            message=found.message,
            next_step=PIN_OR_RETRACT,
            file=receipt_path(db.workspace, db.name, found.receipts[-1]),
            items=found.entries,
        )


def _mend_failures(db: DbContext, failing: StillFailing) -> str:
    if failing.is_current:
        return f"run `{draft_command(receipt_path(db.workspace, db.name, failing.receipt))}`"
    # They may be mended already, which only a new test can show.
    return f"test again on {db.name.machine}, with `{DRAFT_AND_VERIFY}`"
