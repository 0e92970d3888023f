"""Where each migration stands on a DB. Every command asks `assess`, and only renders its answer.

It is also the only gate between a plan and a write. A gate is a standing rule, so the files'
content decides, and never the ledger alone.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from attrs import evolve, frozen

from migrator.changes.changeset import EntryChange
from migrator.engine import next_step
from migrator.engine.applied import evidence_of
from migrator.engine.context import DbContext
from migrator.engine.next_step import Step
from migrator.engine.status import MigrationStatus, State
from migrator.evidence.checked_receipt import Subject
from migrator.evidence.methods.registry import METHODS, why_not_allowed
from migrator.evidence.store import Request, Support
from migrator.planning.plan import MigrationPlan
from migrator.rules.migration import Deferral, Migration
from migrator.state.events import Citation, Event, evidence_class, is_carried
from migrator.support.refusal import Refusal, RefusalKind


@frozen(eq=False)
class Assessment:
    """One migration on one DB.

    `plan` is what `apply` would write, on the result of the accepted migrations before it.
    `support` holds the receipts that allow that, or the refusal.
    """

    db: DbContext
    plan: MigrationPlan
    support: Support

    @property
    def migration(self) -> Migration:
        return self.plan.migration

    @property
    def refusal(self) -> Refusal | None:
        return self.support.refusal

    @property
    def alone(self) -> MigrationPlan:
        """Its plan on the files as they are."""
        return self.db.planner.plan(self.migration)

    @property
    def in_turn(self) -> MigrationPlan:
        """Its plan if all that is pending lands."""
        return self.db.planner.in_turn(self.migration)

    @property
    def is_waiting(self) -> bool:
        return self.alone.has_work or self.in_turn.has_work or self.plan.has_work

    @property
    def applied(self) -> list[Event]:
        return self.db.ledger.applied(self.migration.id)

    @property
    def lapse(self) -> Support | None:
        """The evidence of something that was applied, if it does not count today."""
        supports = (evidence_of(self.db, event) for event in self.applied)
        lapses = [support for support in supports if support.refusal]
        return min(lapses, key=lambda support: support.is_outdated, default=None)

    @property
    def why_unfinished(self) -> Refusal | None:
        """The refusal or, where `apply` has nothing to refuse, why entries still stay."""
        if not self.is_waiting:
            return self.alone.nothing_to_test
        if self.refusal or self.alone.changes or self.plan.has_work:
            return self.refusal
        text = "it matches only what an earlier pending migration writes or removes"
        return Refusal(RefusalKind.PREREQUISITE, text)

    @property
    def state(self) -> State:
        refusal = self.why_unfinished
        if not self.is_waiting:
            if refusal:
                return "unverifiable"
            return "applied" if self.applied else "clean"
        alone = self.alone
        if refusal and refusal.kind is RefusalKind.MISSING_FACT:
            return "undecided"
        if alone.is_repeat and (alone.changes or alone.is_refused_for(RefusalKind.CLASH)):
            return "regressed"
        if refusal and refusal.kind is RefusalKind.UNVERIFIABLE:
            return "unverifiable"
        return "pending" if refusal else "verified"

    @property
    def deferral(self) -> Deferral | None:
        """The one that covers its waiting work, expired or not."""
        is_due = self.is_waiting and self.state != "unverifiable"
        return self.migration.deferral(self.db.name) if is_due else None

    @property
    def is_deferred(self) -> bool:
        return self.deferral is not None and not self.deferral.has_expired

    @property
    def fails_check(self) -> bool:
        """Whether plain `check` fails for it."""
        lapse = self.lapse
        return self.state == "regressed" or bool(lapse and not lapse.is_outdated)

    @property
    def next_step(self) -> Step | None:
        name = self.db.name
        migration = self.migration
        refusal = self.why_unfinished
        if not self.is_waiting and (renewal := self.renewal):
            return renewal
        if refusal and self._has_failing_additions(refusal):
            receipt = self.db.receipt_path(refusal.receipt or "")
            return next_step.leave_out(name, receipt, self._verify_command)
        if refusal and self._is_too_wide(refusal):
            return next_step.narrow(name, migration.id, self._verify_command, bool(self.applied))
        if refusal:
            return next_step.lift(refusal, name, migration.id, self._verify_command)
        if self.is_waiting or not (self.refusal or self.db.ledger.has_had(migration)):
            return next_step.apply(name)
        return None

    @property
    def renewal(self) -> Step | None:
        """What mends its lapse."""
        lapse = self.lapse
        if not lapse or not lapse.refusal:
            return None
        id = self.migration.id
        return next_step.mend_lapse(lapse.refusal, self.db.name, id, self._verify_command)

    def status(self) -> MigrationStatus:
        alone = self.alone
        refusal = self.why_unfinished
        step = self.next_step
        lapse = self.lapse
        entries, perf_entries = self._counts()
        citations = self._citations()
        is_applied = not self.is_waiting and self.applied
        return MigrationStatus(
            id=self.migration.id,
            state=self.state,
            entries=entries,
            perf_entries=perf_entries,
            evidence=evidence_class(citations),
            carried=is_carried(citations),
            method=(is_applied and self.applied[-1].method) or self.migration.evidence,
            reason=refusal.text if refusal else self._why_not_applied(),
            refusal=refusal.kind.value if refusal else None,
            lapsed=str(lapse.refusal) if lapse else None,
            needs=step.need if step else None,
            command=step.command if step else None,
            advice=step.text if step and step.is_news else None,
            deferred_until=str(self.deferral.until) if self.deferral else None,
            undecided=0 if alone.lacks_a_fact else len(alone.undecided),
            unverifiable=len(alone.unverifiable),
            removed_outside=self.removed_outside,
            spared=len(alone.spared),
            adds=self.migration.only_adds,
        )

    @property
    def removed_outside(self) -> int:
        """How many of its matches went with no record, when the files were replaced."""
        if self.state != "clean":
            return 0
        return self.db.ledger.vanished(self.migration.checksum, self.db.has_drifted)

    @property
    def _verify_command(self) -> str:
        return METHODS[self.migration.evidence].command

    def _counts(self) -> tuple[int, int]:
        if self.is_waiting:
            plan = self.in_turn if self.why_unfinished else self.plan
            return plan.changes.find_count, plan.changes.perf_count
        if self.alone.unverifiable:
            return len(self.alone.unverifiable), 0
        if self.applied:
            return self.applied[-1].entries, self.applied[-1].perf_entries
        return 0, 0

    def _citations(self) -> tuple[Citation, ...]:
        if not self.is_waiting:
            return evidence_of(self.db, self.applied[-1]).citations if self.applied else ()
        if self.why_unfinished:
            return ()
        return self.support.citations or _support(self.db, self.alone).citations

    def _why_not_applied(self) -> str | None:
        if self.is_waiting and self.db.has_drifted:
            return "the files have drifted, and need `migrate adopt` first"
        if self.state == "regressed":
            fate = "have gone" if self.migration.only_adds else "are back"
            return f"its entries {fate}, and the evidence covers them"
        return None

    def _is_too_wide(self, refusal: Refusal) -> bool:
        """Not once a relaxation or a refresh has left it only entries that failed."""
        checked = self.db.receipts.get(refusal.receipt or "")
        if refusal.kind is not RefusalKind.NOT_NEEDED or not checked:
            return False
        before = checked.verdict(self.db.terms).runs[:1]
        failed = {failure.entry for run in before for failure in run.failures}
        plan = self.db.planner.assuming(unproven=frozenset()).plan(self.migration)
        return any(change.entry not in failed for change in plan.changes.entries)

    def _has_failing_additions(self, refusal: Refusal) -> bool:
        """Not once a migration keeps them out, or changes them."""
        checked = self.db.receipts.get(refusal.receipt or "")
        if refusal.kind is not RefusalKind.FAILING_ADDITIONS or not checked:
            return False
        own = {change.entry for change in self.in_turn.to_confirm}
        for plan in self.db.planner.sequence():
            if plan is not self.in_turn:
                own.difference_update(c.entry for c in plan.changes.entries if c.action != "added")
        failures = checked.verdict(self.db.terms).failing_additions
        # A solver that is unknown fails with no key.
        solvers = {("", solver) for _, solver in own}
        return any(f.entry in own or f.perf_entry in own or f.entry in solvers for f in failures)


def assess(db: DbContext, migrations: Sequence[Migration] | None = None) -> list[Assessment]:
    """Of all that cover the DB, or of these as if there were no others to apply.

    Some count only together. When one of those is refused, all are assessed again without it.
    """
    chosen = db.planner.migrations if migrations is None else migrations
    absent: set[EntryChange] = set()
    barred: dict[str, Refusal] = {}
    while True:
        assessments = list(_in_order(db, chosen, absent, barred))
        newly_absent = _absent_partners(assessments)
        newly_barred = _without_companions(db, assessments)
        if not newly_absent and not newly_barred:
            return assessments
        absent |= newly_absent
        barred |= newly_barred


def _in_order(
    db: DbContext,
    migrations: Sequence[Migration],
    absent: Collection[EntryChange],
    barred: Mapping[str, Refusal],
) -> Iterator[Assessment]:
    current = db.database
    refused: set[str] = set()
    for migration in migrations:
        plan = db.planner.plan(migration, current)
        if refusal := barred.get(migration.id) or _refusal_before_evidence(db, plan, refused):
            support = Support(refusal=refusal)
        else:
            support = _support(db, plan, absent)
        if support.refusal:
            refused.add(migration.id)
        else:
            current = plan.after
        yield Assessment(db, plan, support)


def _refusal_before_evidence(
    db: DbContext, plan: MigrationPlan, refused: set[str]
) -> Refusal | None:
    for id in plan.waits_for:
        if id in refused:
            return Refusal(RefusalKind.PREREQUISITE, f"it depends on {id}, which has to land first")
    if refusal := plan.refusal or why_not_allowed(plan.migration, plan.changes):
        return refusal
    return None if db.ledger.has_had(plan.migration) else plan.nothing_to_test


def _support(db: DbContext, plan: MigrationPlan, absent: Collection[EntryChange] = ()) -> Support:
    if not plan.to_confirm and not plan.changes:
        return Support()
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
    if support.refusal:
        return Support(refusal=_why_unsupported(db, migration, support, support.refusal))
    # A receipt that serves again is carried, even if a refresh brought back the very same text.
    used = {c.receipt for event in db.ledger.applied(migration.id) for c in event.evidence}
    citations = (evolve(c, carried=c.carried or c.receipt in used) for c in support.citations)
    return evolve(support, citations=tuple(citations))


def _why_unsupported(
    db: DbContext, migration: Migration, support: Support, refusal: Refusal
) -> Refusal:
    """Partners that are still pending are worth waiting for. Otherwise it needs its own test."""
    if support.partners:
        pending = {change for plan in db.planner.sequence() for change in plan.to_confirm}
        if all(partner.change in pending for partner in support.partners):
            return Refusal(RefusalKind.PREREQUISITE, f"{refusal}, so they land together")
        return evolve(refusal, text=f"{refusal}, which does not change the same entries this time")
    no_test = METHODS[migration.evidence].why_no_test(db.name)
    if no_test and refusal.kind is not RefusalKind.CONFLICT:
        return Refusal(RefusalKind.UNVERIFIABLE, no_test)
    return refusal


def _absent_partners(assessments: list[Assessment]) -> set[EntryChange]:
    accepted = [each for each in assessments if not each.refusal]
    needed = {partner.change for each in accepted for partner in each.support.partners}
    if not needed:
        return needed
    return needed.difference(*(each.plan.to_confirm for each in accepted))


def _without_companions(db: DbContext, assessments: list[Assessment]) -> dict[str, Refusal]:
    """The accepted migrations that can land only with one that is refused, or not asked for."""
    refusals = {each.migration.id: each.refusal for each in assessments}
    barred = {}
    for plan in db.planner.on_trial():
        companion = plan.migration.id
        refusal = refusals.get(companion, Refusal(RefusalKind.PREREQUISITE, "apply them both"))
        for id in plan.lands_with:
            if refusal and id in refusals and not refusals[id]:
                barred[id] = refusal.within(f"it lands with {companion}, which relaxes it")
                # It keeps its own reason, or each would say that it waits for the other.
                barred[companion] = refusal
    return barred
