"""What one migration has done to a DB, or will do, and what that costs."""

from collections import Counter
from collections.abc import Iterable
from statistics import median

from attrs import Factory, evolve, frozen

from migrator.changes.changeset import ChangeSet, KeyAndSolver
from migrator.changes.slowdowns import (
    LostWinner,
    by_slowdown,
    lost_winners,
    slowdowns,
    slower_lines,
)
from migrator.engine.applied import evidence_of
from migrator.engine.assessment import Assessment
from migrator.engine.context import DbContext
from migrator.engine.status import WAITING
from migrator.evidence.failures import CALLED_FOR_BY, Check
from migrator.evidence.store import Support
from migrator.planning.planner import Planner
from migrator.review.thresholds import NearThreshold, near_thresholds
from migrator.state.events import Event, evidence_class, is_carried

WORST_SHAPES = 5


@frozen
class Cause:
    """A ledger event that explains some of the changes, and what it cost by itself.

    For work that is only planned, `kind` is its state. `evidence` is what it rests on now, and
    `lapsed` why that does not count today. `rejections` counts its entries by what StaticFDBSync
    said of them. Its entries' `fate` is "removed", "added" or "changed". `emptied` counts the lines
    that it leaves with no entry.
    """

    migration: str
    kind: str
    evidence: str | None = None
    carried: bool = False
    receipts: tuple[str, ...] = ()
    entries: int = 0
    perf_entries: int = 0
    method: str | None = None
    winners_lost: int = 0
    median_slowdown: float | None = None
    worst_slowdown: float | None = None
    near_thresholds: tuple[NearThreshold, ...] = ()
    lapsed: str | None = None
    rejections: dict[str, int] = Factory(dict)
    fate: str = "changed"
    emptied: int = 0
    worst_shapes: tuple[LostWinner, ...] = ()
    deferred_until: str | None = None

    @property
    def is_due(self) -> bool:
        """Whether it is planned, and something can be done about it."""
        return self.kind in WAITING


def recorded_cause(db: DbContext, event: Event, on_base: Planner | None) -> Cause:
    """`on_base` plans today's migrations on the DB as it was, to find their thresholds there."""
    support = evidence_of(db, event)
    migration = db.graph.get(event.migration or "")
    near: tuple[NearThreshold, ...] = ()
    if on_base and event.kind == "apply" and migration in on_base.migrations:
        near = tuple(near_thresholds(on_base, migration))
    cause = Cause(
        migration=event.migration or "",
        kind=event.kind,
        lapsed=support.refusal.text if support.refusal else None,
        entries=event.entries,
        perf_entries=event.perf_entries,
        method=event.method,
        near_thresholds=near,
    )
    return _with_effects(cause, db, db.ledger.changes_of(event), support)


def planned_cause(assessment: Assessment, watch_thresholds: bool) -> Cause:
    db = assessment.db
    status = assessment.status()
    changes = assessment.in_turn.changes
    near: tuple[NearThreshold, ...] = ()
    if watch_thresholds and changes:
        near = tuple(near_thresholds(db.planner, assessment.migration))
    cause = Cause(
        migration=status.id,
        kind=status.state,
        entries=status.entries,
        perf_entries=status.perf_entries,
        method=status.method,
        near_thresholds=near,
        deferred_until=status.deferred_until,
    )
    return _with_effects(cause, db, changes, assessment.support)


def _with_effects(cause: Cause, db: DbContext, changes: ChangeSet, support: Support) -> Cause:
    lines = changes.find_lines
    lost = lost_winners(lines)
    losses = [*lost, *slower_lines(lines)]
    ratios = slowdowns(losses)
    receipts = tuple(citation.receipt for citation in support.citations)
    fates = {fate for line in lines or changes.perf_lines for fate, _ in line.differences}
    return evolve(
        cause,
        fate=fates.pop() if len(fates) == 1 else "changed",
        evidence=evidence_class(support.citations),
        carried=is_carried(support.citations),
        receipts=receipts,
        rejections=_rejections(db, changes, receipts),
        winners_lost=len(lost),
        emptied=sum(not line.after for line in lines),
        median_slowdown=median(ratios) if ratios else None,
        worst_slowdown=max(ratios, default=None),
        worst_shapes=tuple(by_slowdown(losses)[:WORST_SHAPES]),
    )


def _rejections(db: DbContext, changes: ChangeSet, receipts: Iterable[str]) -> dict[str, int]:
    """The commonest first. An unknown solver fails once, with no key."""
    checks: dict[KeyAndSolver, Check] = {}
    for checked in filter(None, map(db.receipts.get, receipts)):
        for run in checked.verdict(db.terms).runs[:1]:
            checks.update((failure.entry, failure.check) for failure in run.failures)
            if changes.perf_lines:
                checks.update((failure.perf_entry, failure.check) for failure in run.failures)
    counts: Counter[Check] = Counter()
    for change in changes.entries if checks else ():
        check = checks.get(change.entry) or checks.get(("", change.solver))
        if check in CALLED_FOR_BY[change.action]:
            counts[check] += 1
    return {check.description: count for check, count in counts.most_common()}
