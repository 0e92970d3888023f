"""The events that a change adds to a DB, as a reviewer asks about them."""

from collections.abc import Iterable, Iterator
from statistics import median

from migrator.engine.context import DbContext
from migrator.planning.planner import Planner
from migrator.planning.thresholds import NearThreshold
from migrator.review.delta import Cause, CitedReceipt
from migrator.review.winners import lost_winners, slowdowns, slower_lines
from migrator.state.events import Event, evidence_class, is_carried


def cause_of(db: DbContext, event: Event, on_base: Planner | None) -> Cause:
    """`on_base` has watched the thresholds in the DB as it was."""
    lines = db.ledger.changes_of(event).find_lines
    lost = lost_winners(lines, {})
    known = slowdowns([*lost, *slower_lines(lines)])
    near: list[NearThreshold] = []
    if on_base and event.kind == "apply":
        for migration in on_base.migrations:
            if migration.id == event.migration:
                near += on_base.near_thresholds(migration)
    return Cause(
        migration=event.migration or "",
        kind=event.kind,
        evidence=evidence_class(event.evidence),
        carried=is_carried(event.evidence),
        receipts=tuple(citation.receipt for citation in event.evidence),
        entries=event.entries,
        perf_entries=event.perf_entries,
        method=event.method,
        winners_lost=len(lost),
        median_slowdown=median(known) if known else None,
        worst_slowdown=max(known, default=None),
        near_thresholds=tuple(near),
    )


def cited_receipts(db: DbContext, causes: Iterable[Cause]) -> Iterator[CitedReceipt]:
    ids = dict.fromkeys(id for cause in causes for id in cause.receipts)
    for checked in filter(None, map(db.receipts.get, ids)):
        receipt = checked.receipt
        yield CitedReceipt(
            id=checked.id,
            class_=checked.class_,
            device=str(receipt.device),
            product=receipt.device.name,
            toolchain=receipt.toolchain,
            failing=checked.verdict(db.terms).failing,
            retested_lines=receipt.trials[-1].run.lines if receipt.trials else None,
        )
