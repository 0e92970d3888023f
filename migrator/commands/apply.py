"""`apply`: write what is confirmed, and refuse the rest by name."""

from collections.abc import Sequence
from typing import Literal

from attrs import evolve, frozen

from migrator.engine.approval import Decision, decide
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.engine.db_status import waiting_counts
from migrator.engine.hints import RETRACT_COMMAND, need_of
from migrator.engine.name_usage import name_usage
from migrator.engine.name_warnings import NameUsage, warnings
from migrator.engine.notes import plan_notes, require_no_clash
from migrator.evidence.methods.registry import METHODS
from migrator.rules.migration import Migration
from migrator.state.events import evidence_class, is_carried, new_event
from migrator.state.journal import Write, commit, exclusive
from migrator.state.workspace import Selection, Workspace


@frozen(kw_only=True)
class Outcome:
    """`unchanged` is a migration that was recorded before and still matches nothing."""

    id: str
    result: Literal["applied", "clean", "unchanged", "refused"]
    entries: int = 0
    perf_entries: int = 0
    evidence: str | None = None
    carried: bool = False
    reason: str | None = None
    next_step: str | None = None
    notes: tuple[str, ...] = ()


@frozen
class AppliedDb:
    """`digests` are of the files as they now stand."""

    db: str
    drift: bool
    outcomes: tuple[Outcome, ...]
    digests: dict[str, str]


@frozen
class Application:
    dbs: tuple[AppliedDb, ...]
    warnings: tuple[str, ...]

    @property
    def refused(self) -> bool:
        return any(
            db.drift or any(outcome.result == "refused" for outcome in db.outcomes)
            for db in self.dbs
        )


def apply(workspace: Workspace, selection: Selection, ids: Sequence[str] = ()) -> Application:
    """Apply all pending migrations, or those named and what they depend on. Each DB changes atomically."""
    selected, graph = workspace.select(selection, to_write=True), load_migrations(workspace)
    migrations = graph.with_prerequisites(ids) if ids else list(graph)
    with exclusive(workspace):
        # Everything is worked out first, so that bad input in one DB leaves all of them alone.
        prepared = each_db(workspace, selected, graph, lambda db: _prepare(db, migrations))
        for _, writes, _ in prepared:
            if writes:
                commit(workspace, writes)
    usages = [usage for _, _, usage in prepared]
    return Application(
        tuple(result for result, _, _ in prepared), warnings(workspace, selection, usages)
    )


def _prepare(
    db: DbContext, migrations: list[Migration]
) -> tuple[AppliedDb, list[Write], NameUsage]:
    db.require_faithful_migrations()
    db.prefetch()
    covered = _with_relaxations(db, migrations)
    usage = name_usage(db)
    if db.has_drifted:
        return AppliedDb(db.name.base, True, (), db.database.digests()), [], usage
    db.workspace.progress.step(f"{db.name.base}: checking the evidence")
    decisions = decide(db, covered)
    for decision in decisions:
        require_no_clash(decision.plan)
    outcomes = tuple(_outcome(db, decision) for decision in decisions)
    to_record = [
        d
        for d, outcome in zip(decisions, outcomes, strict=True)
        if outcome.result in ("applied", "clean")
    ]
    result = to_record[-1].plan.after if to_record else db.database
    writes, waiting = db.file_writes(result), waiting_counts(db, result) if to_record else {}
    for decision in to_record:
        writes += _record(db, decision, waiting)
    return AppliedDb(db.name.base, False, outcomes, result.digests()), writes, usage


def _with_relaxations(db: DbContext, migrations: list[Migration]) -> list[Migration]:
    """Those that cover the DB, and the relaxations that one of them can land only with."""
    wanted = {migration.id for migration in migrations}
    for relaxation, _ in db.planner.gates.relaxations:
        if relaxation.id not in wanted and wanted.intersection(
            db.planner.gates_landing_with(relaxation)
        ):
            wanted.update(
                migration.id for migration in db.graph.with_prerequisites([relaxation.id])
            )
    return [migration for migration in db.planner.gates.migrations if migration.id in wanted]


def _outcome(db: DbContext, decision: Decision) -> Outcome:
    plan, migration = decision.plan, decision.migration
    if decision.refusal:
        next_steps = {
            "verify": f"on {db.name.machine}, run `{METHODS[migration.evidence].command}`",
            "retract": f"set the wrong run aside with `{RETRACT_COMMAND}`",
        }
        return Outcome(
            id=migration.id,
            result="refused",
            reason=decision.refusal.text,
            next_step=next_steps.get(need_of(decision.refusal)),
        )
    if not plan.has_work:
        is_recorded = db.ledger.has_had(migration)
        return Outcome(
            id=migration.id, result="unchanged" if is_recorded else "clean", notes=plan_notes(plan)
        )
    return Outcome(
        id=migration.id,
        result="applied",
        entries=plan.changes.find_count,
        perf_entries=plan.changes.perf_count,
        evidence=evidence_class(decision.citations),
        carried=is_carried(decision.citations),
        notes=plan_notes(plan),
    )


def _record(db: DbContext, decision: Decision, waiting: dict[str, int]) -> list[Write]:
    plan, migration = decision.plan, decision.migration
    event = evolve(
        new_event(db.name.base, "apply" if plan.has_work else "clean", migration.id),
        checksum=migration.checksum,
        before=plan.before.digests(),
        after=plan.after.digests(),
        waiting=waiting,
    )
    if plan.has_work:
        event = evolve(
            event,
            relaxed=dict(plan.relaxed),
            method=migration.evidence,
            evidence=decision.citations,
            policy=db.settings.policy,
        )
    return db.ledger.append(event, plan.changes)
