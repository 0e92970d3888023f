"""Where each migration stands on a DB. A gate is a standing rule, so the content decides."""

from collections.abc import Iterator

from attrs import evolve

from migrator.changes.consistency import lacks_perf_db
from migrator.engine.applied import backing_of
from migrator.engine.assessment import Decision, decide, support_for
from migrator.engine.context import DbContext
from migrator.engine.last_test import disagreeing_runs, has_every_config, still_failing
from migrator.engine.next_step import need_of
from migrator.engine.notes import unverifiable_note
from migrator.engine.status import DbStatus, MigrationStatus, State
from migrator.planning.plan import MigrationPlan
from migrator.rules.migration import Migration
from migrator.state.events import evidence_class, is_carried
from migrator.support.refusal import Refusal, RefusalKind

_ADDITIONS = {"added", "config-added", "spared"}


def db_status(db: DbContext) -> DbStatus:
    migrations = migration_statuses(db)
    failing = still_failing(db)
    return DbStatus(
        db=db.name.base,
        arch=db.name.arch,
        cu=db.name.cu,
        machine=db.name.machine,
        drift=db.has_drifted,
        migrations=migrations,
        test=failing.summary() if failing else None,
        disagreements=tuple(disagreeing_runs(db, migrations)),
        warnings=tuple(_warnings(db)),
    )


def migration_statuses(db: DbContext) -> tuple[MigrationStatus, ...]:
    db.say("matching the migrations")
    db.prefetch(with_receipts=True)
    plans = db.planner.sequence()
    decisions = decide(db, [plan.migration for plan in plans])
    statuses = {m.id: MigrationStatus(id=m.id, state="out-of-scope") for m in db.graph}
    for plan, decision in zip(plans, decisions, strict=True):
        statuses[plan.migration.id] = _with_lapse(db, _status(db, plan, decision))
    return tuple(statuses.values())


def _warnings(db: DbContext) -> Iterator[str]:
    if lacks_perf_db(db.database) and not has_every_config(db):
        yield "its perf-db is missing, and it has tunable solvers"
    applied = db.ledger.applied()
    if applied and applied[-1].policy:
        for loosening in db.settings.policy.loosenings(applied[-1].policy):
            yield f"since the last apply, {loosening}"


def _status(db: DbContext, planned: MigrationPlan, decision: Decision) -> MigrationStatus:
    """`planned` is the migration's plan if all that is pending lands."""
    migration = planned.migration
    now = db.planner.plan(migration)
    status = MigrationStatus(
        id=migration.id,
        state="clean",
        method=migration.evidence,
        undecided=0 if now.lacks_a_fact else len(now.undecided),
        unverifiable=len(now.unverifiable),
        spared=len(now.spared),
        adds=all(op.actions <= _ADDITIONS for op in migration.operations),
    )
    if now.has_work or planned.has_work or decision.plan.has_work:
        return _waiting(db, status, now, planned, decision)
    applied = db.ledger.applied(migration.id)
    if applied:
        citations = backing_of(db, applied[-1]).citations
        status = evolve(
            status,
            state="applied",
            entries=applied[-1].entries,
            perf_entries=applied[-1].perf_entries,
            method=applied[-1].method or migration.evidence,
            evidence=evidence_class(citations),
            carried=is_carried(citations),
        )
    if now.unverifiable:
        refusal = Refusal(RefusalKind.UNVERIFIABLE, unverifiable_note(now))
        return _refused(evolve(status, entries=len(now.unverifiable)), "unverifiable", refusal)
    if applied:
        return status
    status = evolve(status, removed_outside=_removed_outside(db, migration))
    if db.ledger.has_had(migration) or decision.refusal:
        return status
    return evolve(status, needs="apply")


def _with_lapse(db: DbContext, status: MigrationStatus) -> MigrationStatus:
    for event in db.ledger.applied(status.id):
        if refusal := backing_of(db, event).refusal:
            return evolve(status, lapsed=refusal.text, needs=status.needs or "verify")
    return status


def _waiting(
    db: DbContext,
    status: MigrationStatus,
    now: MigrationPlan,
    planned: MigrationPlan,
    decision: Decision,
) -> MigrationStatus:
    state: State = "regressed" if _is_back(db, now) else "pending"
    changes = planned.changes
    status = evolve(status, entries=changes.find_count, perf_entries=changes.perf_count)
    if refusal := decision.refusal:
        if refusal.kind is RefusalKind.MISSING_FACT:
            state = "undecided"
        elif refusal.kind is RefusalKind.UNVERIFIABLE and state == "pending":
            state = "unverifiable"
        return _refused(status, state, refusal)
    if not now.changes and not decision.plan.has_work:
        text = "it matches only what an earlier pending migration writes or removes"
        return _refused(status, state, Refusal(RefusalKind.PREREQUISITE, text))
    citations = decision.citations or support_for(db, now).citations
    status = evolve(
        status,
        state="verified" if state == "pending" else state,
        entries=decision.plan.changes.find_count,
        evidence=evidence_class(citations),
        carried=is_carried(citations),
        needs="apply",
    )
    if db.has_drifted:
        return evolve(status, reason="the files have drifted, and need `migrate adopt` first")
    if state == "regressed":
        return evolve(status, reason="its entries are back, and the evidence covers them")
    return status


def _is_back(db: DbContext, now: MigrationPlan) -> bool:
    migration = now.migration
    if not db.ledger.has_had(migration):
        return False
    if not all(db.ledger.is_relaxed(migration, gate) for gate in now.relaxed):
        return False  # A restore that had nothing to do is only now due.
    return bool(now.changes) or now.is_refused_for(RefusalKind.CLASH)


def _refused(status: MigrationStatus, state: State, refusal: Refusal) -> MigrationStatus:
    return evolve(
        status,
        state=state,
        reason=refusal.text,
        refusal=refusal.kind.value,
        needs=need_of(refusal),
    )


def _removed_outside(db: DbContext, migration: Migration) -> int:
    """How many matches were last recorded before the files were replaced."""
    events = {event.id: event for event in db.ledger.events}
    replaced = []
    for event in events.values():
        if event.kind != "adopt" or migration.checksum in event.waiting:
            continue
        if len(event.parents) == 1 and event.parents[0] in events:
            replaced.append(events[event.parents[0]])
    if db.has_drifted and len(db.ledger.heads) == 1:
        replaced += db.ledger.heads
    return max((event.waiting.get(migration.checksum, 0) for event in replaced), default=0)
