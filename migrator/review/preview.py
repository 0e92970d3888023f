"""What the pending migrations would do to one DB."""

from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from migrator.changes.changeset import RecordChange
from migrator.changes.slowdowns import lost_winners
from migrator.engine.context import DbContext
from migrator.planning.plan import KeptEntry, MigrationPlan
from migrator.planning.planner import Planner
from migrator.review.attribution import Attribution
from migrator.review.delta import DbDelta, summarise
from migrator.review.plan_notes import plan_notes, plan_warnings, require_no_clash
from migrator.review.thresholds import NearThreshold, near_thresholds
from migrator.review.winners import doomed_entries


@frozen(kw_only=True)
class PlannedMigration:
    """What one migration would do.

    `successors_doomed` counts the lost winners whose successor a later migration removes.
    `hindrance` is why it cannot run.
    """

    id: str
    title: str
    entries: int
    perf_entries: int
    winners_lost: int
    successors_doomed: int
    hindrance: str | None
    notes: tuple[str, ...]
    undecided: tuple[KeptEntry, ...]
    unverifiable: int
    near_thresholds: tuple[NearThreshold, ...]


@frozen
class DbPlan:
    """The result of `plan` for one DB: each migration's effect, and the net `delta`."""

    db: str
    drift: bool
    migrations: tuple[PlannedMigration, ...]
    delta: DbDelta


def preview(db: DbContext, ids: Sequence[str], out: Path | None) -> DbPlan:
    """`out` receives the resulting files, unpacked."""
    db.require_faithful_migrations()
    wanted = db.graph.with_prerequisites(ids) if ids else list(db.graph)
    planner = whole_effect_planner(db)
    db.say("planning")
    chosen = [migration for migration in planner.migrations if migration in wanted]
    # The others are planned too, to show which successors they would remove.
    others = [migration for migration in planner.migrations if migration not in wanted]
    all_plans = planner.sequence([*chosen, *others])
    plans = all_plans[: len(chosen)]
    for plan in plans:
        require_no_clash(plan)
    result = plans[-1].after if plans else db.database
    if out:
        result.write_unpacked(out)
    migrations = []
    for position, plan in enumerate(plans):
        if plan.has_work or plan.undecided or plan.notes or not db.ledger.has_had(plan.migration):
            migrations.append(_planned(planner, plan, all_plans[position + 1 :]))
    doomed = doomed_entries(all_plans[len(chosen) :])
    delta = summarise(db.database, result, _net_lines(plans), Attribution.of_plans(plans), doomed)
    return DbPlan(db.name.base, db.has_drifted, tuple(migrations), delta)


def whole_effect_planner(db: DbContext) -> Planner:
    """It changes unverifiable entries too, so its plans are never for writing."""
    return db.planner.assuming(unproven=frozenset(), whole_effect=True)


def _planned(
    planner: Planner, plan: MigrationPlan, later: Sequence[MigrationPlan]
) -> PlannedMigration:
    lost = lost_winners(plan.changes.find_lines, doomed_entries(later) if plan.changes else {})
    return PlannedMigration(
        id=plan.migration.id,
        title=plan.migration.title,
        entries=plan.changes.find_count,
        perf_entries=plan.changes.perf_count,
        winners_lost=len(lost),
        successors_doomed=sum(loss.doomed_by is not None for loss in lost),
        hindrance=plan.refusal.text if plan.refusal else None,
        notes=(*plan_notes(plan), *plan_warnings(plan)),
        undecided=() if plan.lacks_a_fact else tuple(plan.undecided),
        unverifiable=len(plan.unverifiable),
        near_thresholds=tuple(near_thresholds(planner, plan.migration)),
    )


def _net_lines(plans: Sequence[MigrationPlan]) -> list[RecordChange]:
    lines: dict[tuple[str, str], RecordChange] = {}
    for plan in plans:
        for line in plan.changes.all_lines:
            earlier = lines.get((line.file, line.key))
            lines[line.file, line.key] = earlier.ending_in(line.line_after) if earlier else line
    return [lines[place] for place in sorted(lines) if lines[place].changed_solvers()]
