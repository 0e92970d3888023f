"""What `check` finds in one DB as it stands."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve

from migrator.commands.advice import verify_command
from migrator.commands.audit import audit_events, audit_files
from migrator.commands.finding import Finding
from migrator.commands.opened import OpenDb
from migrator.commands.standing import db_status
from migrator.commands.status import MigrationStatus
from migrator.errors import InputError
from migrator.rules.changeset import EntryChange
from migrator.state.events import Event
from migrator.support.words import counted


def db_findings(db: OpenDb, new_events: Sequence[Event], strict: bool) -> list[Finding]:
    db.unpack()
    audited = list(audit_events(db, new_events))  # While the files are decoded.
    try:
        statuses = db_status(db).migrations
    except InputError:
        # `set` and `restore` cannot be planned without their change records, whose loss is a finding.
        findings = _state_findings(db, audited)
        if any(finding.kind == "record" for finding in findings):
            return findings
        raise
    gate_findings = [finding for status in statuses for finding in _gate_findings(db, status, strict)]
    return _state_findings(db, audited) + gate_findings


def _state_findings(db: OpenDb, audited: list[Finding]) -> list[Finding]:
    name, relative = db.name.base, db.workspace.relative
    findings = [
        Finding(kind="migration", db=name, message=f.problem, next_step=f.next_step, file=relative(Path(f.file or "")))
        for f in db.ledger_faults()
    ]
    if db.has_drifted:
        findings.append(
            Finding(
                kind="drift",
                db=name,
                message="drift: its files are not those that its ledger last recorded",
                next_step=f"After a refresh or a merge, run `migrate adopt --db {name}`.",
                file=main_file(db),
                items=tuple(db.database.digests().values()),
            )
        )
    findings += [*audited, *audit_files(db)]
    findings += [
        Finding(
            kind="receipt",
            db=name,
            severity="warning",
            message=f"receipt {id} does not count: {damage}",
            next_step="Restore it from git.",
            file=relative(db.workspace.state_of(db.name) / "receipts" / id),
        )
        for id, damage in db.receipts.damaged.items()
    ]
    return findings


def _gate_findings(db: OpenDb, status: MigrationStatus, strict: bool) -> Iterator[Finding]:
    name, migration = db.name.base, db.catalog.get(status.id)
    assert migration
    about = Finding(kind=status.state, db=name, migration=status.id, message="", next_step="", file=main_file(db))
    if status.removed_outside:
        message = f"{status.id}: {counted(status.removed_outside, 'entry')} removed outside the tool"
        yield evolve(about, kind="outside", severity="warning", message=message, next_step="No evidence backs that.")
    if not status.is_waiting and status.state != "unverifiable":
        return
    changes = db.planner.alone(migration).changes
    about = evolve(about, items=tuple(map(describe_entry, changes.entries)))
    next_step = f"Run `migrate apply --db {name}`."
    if status.needs == "verify":
        next_step = f"On {db.name.machine}, run `{verify_command(status.method)}`, then `migrate apply --db {name}`."
    elif status.needs != "apply":
        next_step = f"See `migrate status --db {name}`."
    if status.state == "regressed":
        message = f"{status.id} has regressed: it matches {counted(changes.find_count, 'entry')} again"
        yield evolve(about, message=message, next_step=next_step)
    else:
        fails = strict and status.is_waiting
        reason = (status.reason or "not applied yet").removeprefix(f"{status.state}: ")
        count = f", {counted(status.entries, 'entry')}" if status.entries else ""
        message = f"{status.id} is {status.state}{count}: {reason}"
        kind = "pending" if status.is_waiting else status.state
        yield evolve(about, kind=kind, severity="error" if fails else "warning", message=message, next_step=next_step)


def describe_entry(change: EntryChange) -> str:
    return f"{change.solver} on {change.key}"


def main_file(db: OpenDb) -> str:
    return db.workspace.relative(next(iter(db.files.paths.values())))
