"""Applying migrations to one DB: the decisions, and what becomes of each."""

from collections.abc import Sequence
from typing import Literal

from attrs import frozen

from migrator.engine.assessment import Decision, decide
from migrator.engine.context import DbContext
from migrator.engine.next_step import RETRACT_COMMAND, need_of
from migrator.engine.notes import plan_notes, require_no_clash
from migrator.engine.writes import Prepared, writes_to_apply
from migrator.evidence.methods.registry import METHODS
from migrator.rules.migration import Migration
from migrator.state.events import evidence_class, is_carried
from migrator.support.refusal import Refusal


@frozen(kw_only=True)
class Outcome:
    """What `apply` did with one migration.

    It is `unchanged` if it was recorded before and still matches nothing.
    """

    id: str
    result: Literal["applied", "clean", "unchanged", "refused"]
    entries: int = 0
    perf_entries: int = 0
    evidence: str | None = None
    carried: bool = False
    reason: str | None = None
    next_step: str | None = None
    notes: tuple[str, ...] = ()
    method: str | None = None


@frozen
class AppliedDb:
    """The result of `apply` for one DB. `digests` are of the files as they now stand."""

    db: str
    drift: bool
    outcomes: tuple[Outcome, ...]
    digests: dict[str, str]


def prepare_apply(db: DbContext, wanted: Sequence[Migration]) -> Prepared[AppliedDb]:
    db.require_faithful_migrations()
    db.prefetch(with_receipts=True)
    migrations = _with_relaxations(db, wanted)
    if db.has_drifted:
        return Prepared(AppliedDb(db.name.base, True, (), db.database.digests()))
    db.say("checking the evidence")
    outcomes = []
    to_record = []
    for decision in decide(db, migrations):
        require_no_clash(decision.plan)
        outcomes.append(_outcome(db, decision))
        if outcomes[-1].result in ("applied", "clean"):
            to_record.append(decision)
    writes = writes_to_apply(db, to_record)
    result = to_record[-1].plan.after if to_record else db.database
    return Prepared(AppliedDb(db.name.base, False, tuple(outcomes), result.digests()), writes)


def _with_relaxations(db: DbContext, wanted: Sequence[Migration]) -> list[Migration]:
    """Those that cover the DB, and the relaxations that one of them can land only with."""
    planner = db.planner
    ids = {migration.id for migration in wanted}
    for migration in planner.migrations:
        if migration.id not in ids and ids.intersection(planner.gates_landing_with(migration)):
            ids.update(needed.id for needed in db.graph.with_prerequisites([migration.id]))
    return [migration for migration in planner.migrations if migration.id in ids]


def _outcome(db: DbContext, decision: Decision) -> Outcome:
    plan = decision.plan
    migration = plan.migration
    if refusal := decision.refusal:
        next_step = _next_step(db, migration, refusal)
        return Outcome(id=migration.id, result="refused", reason=refusal.text, next_step=next_step)
    if plan.has_work:
        return Outcome(
            id=migration.id,
            result="applied",
            entries=plan.changes.find_count,
            perf_entries=plan.changes.perf_count,
            evidence=evidence_class(decision.citations),
            carried=is_carried(decision.citations),
            method=migration.evidence,
            notes=plan_notes(plan),
        )
    if db.ledger.has_had(migration):
        return Outcome(id=migration.id, result="unchanged", notes=plan_notes(plan))
    return Outcome(id=migration.id, result="clean", notes=plan_notes(plan))


def _next_step(db: DbContext, migration: Migration, refusal: Refusal) -> str | None:
    next_steps = {
        "verify": f"on {db.name.machine}, run `{METHODS[migration.evidence].command}`",
        "retract": f"set the wrong run aside with `{RETRACT_COMMAND}`",
    }
    return next_steps.get(need_of(refusal))
