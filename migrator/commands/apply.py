"""`apply`: write what is confirmed, and refuse the rest by name."""

from collections.abc import Sequence
from typing import Literal

from attrs import frozen

from migrator.engine.assessment import Assessment, assess
from migrator.engine.context import DbContext, load_migrations
from migrator.engine.writes import Prepared, execute, writes_to_apply
from migrator.review.plan_notes import plan_notes, require_no_clash
from migrator.review.typos import NameUsage, name_usage, name_warnings
from migrator.rules.migration import Migration
from migrator.state.events import evidence_class, is_carried
from migrator.state.journal import exclusive
from migrator.state.workspace import Selection, Workspace
from migrator.support.arguments import several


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


@frozen
class Application:
    """The result of `apply`."""

    dbs: tuple[AppliedDb, ...]
    warnings: tuple[str, ...]

    @property
    def refused(self) -> bool:
        outcomes = [outcome for db in self.dbs for outcome in db.outcomes]
        return any(db.drift for db in self.dbs) or any(o.result == "refused" for o in outcomes)


def apply(workspace: Workspace, selection: Selection, ids: Sequence[str] = ()) -> Application:
    """Apply all pending migrations, or those named and what they depend on."""
    selected = workspace.select(selection, to_write=True)
    graph = load_migrations(workspace)
    wanted = graph.with_prerequisites(several(ids)) if ids else list(graph)

    def prepare(db: DbContext) -> Prepared[tuple[AppliedDb, NameUsage]]:
        prepared = _prepare(db, wanted)
        return Prepared((prepared.result, name_usage(db)), prepared.writes)

    with exclusive(workspace):
        results = execute(workspace, selected, graph, prepare)
    warnings = name_warnings(workspace, selection, [usage for _, usage in results])
    return Application(tuple(applied for applied, _ in results), warnings)


def _prepare(db: DbContext, wanted: Sequence[Migration]) -> Prepared[AppliedDb]:
    db.require_faithful_migrations()
    db.prefetch(with_receipts=True)
    migrations = _with_companions(db, wanted)
    if db.has_drifted:
        return Prepared(AppliedDb(db.name.base, True, (), db.database.digests()))
    db.say("checking the evidence")
    outcomes = []
    to_record = []
    for assessment in assess(db, migrations):
        # Not while it waits for another migration, which may be the one that mends its clash.
        if assessment.refusal == assessment.plan.refusal:
            require_no_clash(assessment.plan)
        outcomes.append(_outcome(assessment))
        if outcomes[-1].result in ("applied", "clean"):
            to_record.append(assessment)
    writes = writes_to_apply(db, to_record)
    result = to_record[-1].plan.after if to_record else db.database
    return Prepared(AppliedDb(db.name.base, False, tuple(outcomes), result.digests()), writes)


def _with_companions(db: DbContext, wanted: Sequence[Migration]) -> list[Migration]:
    """Those that cover the DB, and the migrations that one of them can land only with."""
    ids = {migration.id for migration in wanted}
    for plan in db.planner.on_trial():
        if ids.intersection(plan.lands_with):
            ids.update(needed.id for needed in db.graph.with_prerequisites([plan.migration.id]))
    return [migration for migration in db.planner.migrations if migration.id in ids]


def _outcome(assessment: Assessment) -> Outcome:
    plan = assessment.plan
    migration = plan.migration
    if refusal := assessment.refusal:
        step = assessment.next_step
        # For the other needs, the reason itself says what to do.
        text = step.text if step and step.need in ("verify", "retract") else None
        return Outcome(id=migration.id, result="refused", reason=refusal.text, next_step=text)
    if plan.has_work:
        return Outcome(
            id=migration.id,
            result="applied",
            entries=plan.changes.find_count,
            perf_entries=plan.changes.perf_count,
            evidence=evidence_class(assessment.support.citations),
            carried=is_carried(assessment.support.citations),
            method=migration.evidence,
            notes=plan_notes(plan),
        )
    if assessment.db.ledger.has_had(migration):
        return Outcome(id=migration.id, result="unchanged", notes=plan_notes(plan))
    return Outcome(id=migration.id, result="clean", notes=plan_notes(plan))
