"""Which migrations may be written to a DB. This is the only gate between a plan and a write."""

from collections.abc import Collection, Iterator, Sequence

from attrs import evolve, frozen

from migrator.changes.changeset import EntryChange
from migrator.engine.context import DbContext
from migrator.engine.notes import unverifiable_note
from migrator.evidence.checked_receipt import Subject
from migrator.evidence.methods.registry import METHODS
from migrator.evidence.store import Request, Support
from migrator.evidence.verdict import Partner
from migrator.planning.plan import MigrationPlan
from migrator.review.winners import too_slow
from migrator.rules.migration import Migration
from migrator.state.events import Citation
from migrator.support.refusal import Refusal, RefusalKind


@frozen
class Decision:
    """Whether one planned migration may be written: the receipts that allow it, or the refusal."""

    plan: MigrationPlan
    refusal: Refusal | None = None
    citations: tuple[Citation, ...] = ()
    partners: frozenset[Partner] = frozenset()

    @property
    def migration(self) -> Migration:
        return self.plan.migration


def decide(db: DbContext, migrations: Sequence[Migration]) -> list[Decision]:
    """Each migration is planned on the result of the accepted ones before it.

    Some count only together. When one of those is refused, all are decided again without it.
    """
    absent: set[EntryChange] = set()
    barred: dict[str, Refusal] = {}
    while True:
        decisions = list(_decide_in_order(db, migrations, absent, barred))
        newly_absent = _absent_partners(decisions)
        newly_barred = _gates_without_their_relaxation(db, decisions)
        if not newly_absent and not newly_barred:
            return decisions
        absent |= newly_absent
        barred |= newly_barred


def support_for(
    db: DbContext, plan: MigrationPlan, absent: Collection[EntryChange] = ()
) -> Support:
    migration = plan.migration
    request = Request(
        subject=Subject.of(migration),
        entries=plan.to_confirm,
        terms=db.terms,
        # Without receipts there is no need to wait for the digests.
        input=db.database.digests() if db.receipts.intact else {},
        absent=absent,
    )
    support = db.receipts.support(request)
    # A receipt that serves again is carried, even if a refresh brought back the very same text.
    used = {c.receipt for event in db.ledger.applied(migration.id) for c in event.evidence}
    citations = (evolve(c, carried=c.carried or c.receipt in used) for c in support.citations)
    return evolve(support, citations=tuple(citations))


def _decide_in_order(
    db: DbContext,
    migrations: Sequence[Migration],
    absent: Collection[EntryChange],
    barred: dict[str, Refusal],
) -> Iterator[Decision]:
    planner = db.planner
    current = db.database
    refused: set[str] = set()
    for migration in migrations:
        plan = planner.plan(migration, current)
        if refusal := barred.get(migration.id) or _waits_for(db, plan, refused):
            decision = Decision(plan, refusal)
        else:
            decision = _decide_alone(db, plan, absent)
        if decision.refusal:
            refused.add(migration.id)
        else:
            current = plan.after
        yield decision


def _waits_for(db: DbContext, plan: MigrationPlan, refused: set[str]) -> Refusal | None:
    migration = plan.migration
    if plan.has_work:
        prerequisites = migration.prerequisites
    elif db.ledger.has_had(migration):
        return None
    else:
        # A restore with nothing to bring back has no need of its gate.
        prerequisites = migration.depends_on
    for id in prerequisites:
        if id in refused and not _holds_db_to(db, id, migration):
            text = f"it depends on {id}, which has to land first"
            return Refusal(RefusalKind.PREREQUISITE, text)
    return None


def _holds_db_to(db: DbContext, gate_id: str, relaxation: Migration) -> bool:
    """Whether a gate matches again for lack of this relaxation, which then cannot wait for it."""
    return relaxation.id in db.planner.gates.suspended and gate_id not in relaxation.depends_on


def _decide_alone(db: DbContext, plan: MigrationPlan, absent: Collection[EntryChange]) -> Decision:
    if refusal := plan.refusal or too_slow(plan.migration, plan.changes):
        return Decision(plan, refusal)
    if not plan.to_confirm and not plan.changes:
        if plan.unverifiable and not db.ledger.has_had(plan.migration):
            return Decision(plan, Refusal(RefusalKind.UNVERIFIABLE, unverifiable_note(plan)))
        return Decision(plan)
    support = support_for(db, plan, absent)
    refusal = support.refusal
    if refusal is None:
        return Decision(plan, None, support.citations, support.partners)
    if support.partners:
        return Decision(plan, _without_partners(db, support.partners, refusal))
    no_test = METHODS[plan.migration.evidence].why_no_test(db.name)
    if no_test and refusal.kind is not RefusalKind.CONFLICT:
        return Decision(plan, Refusal(RefusalKind.UNVERIFIABLE, no_test))
    return Decision(plan, refusal)


def _without_partners(db: DbContext, partners: frozenset[Partner], refusal: Refusal) -> Refusal:
    """Partners that are still pending are worth waiting for. Otherwise it needs its own test."""
    pending = {change for plan in db.planner.sequence() for change in plan.to_confirm}
    if all(partner.change in pending for partner in partners):
        return Refusal(RefusalKind.PREREQUISITE, f"{refusal}, so they land together")
    return evolve(refusal, text=f"{refusal}, which does not change the same entries this time")


def _absent_partners(decisions: list[Decision]) -> set[EntryChange]:
    accepted = [decision for decision in decisions if not decision.refusal]
    needed = {partner.change for decision in accepted for partner in decision.partners}
    if not needed:
        return needed
    return needed.difference(*(decision.plan.to_confirm for decision in accepted))


def _gates_without_their_relaxation(db: DbContext, decisions: list[Decision]) -> dict[str, Refusal]:
    """On a DB that has had neither, a gate's net effect lands only with what relaxes it."""
    by_id = {decision.migration.id: decision for decision in decisions}
    barred = {}
    for relaxation, _, _ in db.planner.gates.relaxations:
        decision = by_id.get(relaxation.id)
        if decision and not decision.refusal:
            continue
        refusal = decision.refusal if decision else None
        refusal = refusal or Refusal(RefusalKind.PREREQUISITE, "apply them both")
        for id in db.planner.gates_landing_with(relaxation):
            if id in by_id and not by_id[id].refusal:
                barred[id] = refusal.within(f"it lands with {relaxation.id}, which relaxes it")
                # It keeps its own reason, or each would say that it waits for the other.
                barred[relaxation.id] = refusal
    return barred
