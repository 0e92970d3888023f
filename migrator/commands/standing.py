"""Working out a migration's state on a DB. A gate is a standing rule, so the content decides, not the ledger."""

from attrs import evolve

from migrator.commands.decide import Decision, decide, support_for
from migrator.commands.opened import OpenDb
from migrator.commands.remarks import unverifiable_note
from migrator.commands.status import DbStatus, MigrationStatus, State
from migrator.dbfiles.database import Database
from migrator.rules.migration import Migration
from migrator.rules.step import Step
from migrator.state.events import evidence_class, is_carried


def db_status(db: OpenDb) -> DbStatus:
    db.workspace.progress.step(f"{db.name.base}: matching the migrations")
    if any(migration.covers(db.name) and not db.ledger.has_had(migration) for migration in db.catalog):
        db.unpack()
        db.receipts.judge_all(db.settings.policy)  # While the files are decoded.
    steps = db.planner.sequence()
    decisions = decide(db, [step.migration for step in steps])
    found = {s.migration.id: _status(db, s, decision) for s, decision in zip(steps, decisions, strict=True)}
    migrations = (found.get(m.id) or MigrationStatus(id=m.id, state="out-of-scope") for m in db.catalog)
    return DbStatus(db.name.base, db.name.arch, db.name.cu, db.name.machine, db.has_drifted, tuple(migrations))


def waiting_counts(db: OpenDb, result: Database) -> dict[str, int]:
    """Stored with each event, so that matches which later vanish without one can be noticed."""
    steps = [db.planner.step(migration, result) for migration in db.planner.gates.migrations]
    return {step.migration.checksum: step.changes.find_count for step in steps if step.changes}


def _status(db: OpenDb, planned: Step, decision: Decision) -> MigrationStatus:
    """`planned` is the migration's step if all that is pending lands."""
    migration = planned.migration
    now = db.planner.alone(migration)
    status = MigrationStatus(
        id=migration.id,
        state="clean",
        method=migration.evidence,
        undecided=0 if now.missing_fact else len(now.undecided),
        unverifiable=len(now.unverifiable),
    )
    if now.has_work or planned.has_work or decision.step.has_work:
        return _waiting(db, status, now, planned, decision)
    if applied := db.ledger.applied(migration.id):
        last = applied[-1]
        evidence, carried = evidence_class(last.evidence), is_carried(last.evidence)
        status = evolve(status, state="applied", entries=last.entries, evidence=evidence, carried=carried)
    if now.unverifiable:
        count = len(now.unverifiable)
        return evolve(status, state="unverifiable", entries=count, reason=unverifiable_note(now), needs="other-test")
    if applied:
        return status
    needs = None if db.ledger.has_had(migration) or decision.refusal else "apply"
    return evolve(status, needs=needs, removed_outside=_removed_outside(db, migration))


def _waiting(db: OpenDb, status: MigrationStatus, now: Step, planned: Step, decision: Decision) -> MigrationStatus:
    is_back = bool(now.changes or now.clash) and db.ledger.has_had(now.migration)
    state: State = "regressed" if is_back else "pending"
    if decision.refusal:
        if decision.step.missing_fact:
            state = "undecided"
        elif decision.need == "other-test" and not is_back:
            state = "unverifiable"
        return evolve(
            status, state=state, entries=planned.changes.find_count, reason=decision.refusal, needs=decision.need
        )
    if not now.changes and not decision.step.changes:
        reason = "it matches only what an earlier pending migration writes"
        return evolve(status, state=state, entries=planned.changes.find_count, reason=reason, needs="prerequisite")
    citations = decision.citations or support_for(db, now).citations
    status = evolve(
        status,
        state="regressed" if is_back else "verified",
        entries=decision.step.changes.find_count,
        evidence=evidence_class(citations),
        carried=is_carried(citations),
        needs="apply",
    )
    if db.has_drifted:
        return evolve(status, reason="the files have drifted, and need `migrate adopt` first")
    return evolve(status, reason="its entries are back, and the evidence covers them") if is_back else status


def _removed_outside(db: OpenDb, migration: Migration) -> int:
    """How many matches were last recorded before the files were replaced."""
    events = {event.id: event for event in db.ledger.events}
    before_replacement = [
        events[event.parents[0]]
        for event in events.values()
        if event.kind == "adopt" and len(event.parents) == 1 and event.parents[0] in events
        if migration.checksum not in event.waiting
    ]
    if db.has_drifted and len(db.ledger.heads) == 1:
        before_replacement += db.ledger.heads
    return max((event.waiting.get(migration.checksum, 0) for event in before_replacement), default=0)
