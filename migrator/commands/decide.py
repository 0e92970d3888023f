"""Which migrations may be written to a DB. This is the only gate between a plan and a write."""

from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import Factory, evolve, frozen

from migrator.commands.opened import OpenDb
from migrator.commands.remarks import unverifiable_note
from migrator.evidence.checked_receipt import Subject
from migrator.evidence.reach import missing_parameter
from migrator.evidence.store import Support
from migrator.rules.migration import Migration
from migrator.rules.step import Step
from migrator.state.events import Citation

Need = Literal["verify", "retract", "edit", "prerequisite", "other-test"]


@frozen
class Decision:
    """`need` says what would lift the `refusal`."""

    step: Step
    support: Support = Factory(Support)
    refusal: str | None = None
    need: Need | None = None

    @property
    def migration(self) -> Migration:
        return self.step.migration

    @property
    def citations(self) -> tuple[Citation, ...]:
        return self.support.citations


def decide(db: OpenDb, migrations: Sequence[Migration]) -> list[Decision]:
    """Each migration is planned on the result of the accepted ones before it."""
    barred: dict[str, str] = {}
    while True:
        decisions = list(_decide_in_order(db, migrations, barred))
        accepted = {decision.migration.checksum for decision in decisions if not decision.refusal}
        orphans = {
            decision.migration.id: f"only its net effect with {partner.id} was tested, so they land together"
            for decision in decisions
            for partner in decision.support.partners
            if partner.checksum not in accepted
        }
        if not orphans:
            return decisions
        barred |= orphans


def support_for(db: OpenDb, step: Step) -> Support:
    migration = step.migration
    subject = Subject.of(migration)
    input = db.database.digests() if db.receipts.exhibits else {}
    support = db.receipts.support(subject, step.changes.entries, input, db.settings.policy)
    # A receipt that serves again after a refresh is carried, even if that brought back the very same text.
    used = {citation.receipt for event in db.ledger.applied(migration.id) for citation in event.evidence}
    citations = (evolve(c, carried=True) if c.receipt in used else c for c in support.citations)
    return support._replace(citations=tuple(citations))


def _decide_in_order(db: OpenDb, migrations: Sequence[Migration], barred: dict[str, str]) -> Iterator[Decision]:
    current, refused = db.database, set[str]()
    for migration in migrations:
        step = db.planner.step(migration, current)
        # A restore with nothing to bring back has no need of its gate.
        prerequisites = migration.prerequisites if step.has_work else migration.depends_on
        waits_for = [id for id in prerequisites if id in refused]
        if waits_for and (step.has_work or not db.ledger.has_had(migration)):
            decision = Decision(
                step, refusal=f"it depends on {waits_for[0]}, which has to land first", need="prerequisite"
            )
        elif migration.id in barred:
            decision = Decision(step, refusal=barred[migration.id], need="prerequisite")
        else:
            decision = _decide_alone(db, step)
        if decision.refusal:
            refused.add(migration.id)
        else:
            current = step.after
        yield decision


def _decide_alone(db: OpenDb, step: Step) -> Decision:
    if step.hindrance:
        return Decision(
            step, refusal=f"undecided: {step.missing_fact}" if step.missing_fact else step.hindrance, need="edit"
        )
    if not step.changes:
        if step.unverifiable and not db.ledger.has_had(step.migration):
            return Decision(step, refusal=unverifiable_note(step), need="other-test")
        return Decision(step)
    support = support_for(db, step)
    if support.citations and not support.refusal:
        return Decision(step, support)
    if support.needs_retraction:
        return Decision(step, refusal=support.refusal, need="retract")
    if route := missing_parameter(step.migration, db.name):
        return Decision(step, refusal=route, need="other-test")
    return Decision(step, refusal=support.refusal or "no receipt confirms it", need="verify")
