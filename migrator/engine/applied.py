"""The evidence behind an applied event, as it stands today."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from attrs import evolve, frozen

from migrator.changes.changeset import EntryChange
from migrator.changes.edits import held_entries
from migrator.changes.undo import touched_entries
from migrator.dbfiles.records import Entry, entries_of
from migrator.engine.context import DbContext
from migrator.evidence.checked_receipt import CheckedReceipt, Subject, Terms
from migrator.evidence.methods.registry import METHODS
from migrator.evidence.store import Request, Support
from migrator.state.events import Citation, Event, evidence_class
from migrator.support.refusal import Refusal, RefusalKind

_NO_RECEIPT = Refusal(RefusalKind.NO_EVIDENCE, "it cites no receipt")


@frozen
class Backing:
    """The receipts that an event rests on now.

    With a `refusal` it has none that counts. One that `is_outdated` stays valid by the rules that
    were recorded with it, and only today's refuse it.
    """

    citations: tuple[Citation, ...] = ()
    refusal: Refusal | None = None
    is_outdated: bool = False


class LastingChange(NamedTuple):
    """A recorded change that the DB still shows, with what its place held before and after."""

    change: EntryChange
    old: list[Entry]
    new: list[Entry]


def backing_of(db: DbContext, event: Event) -> Backing:
    """An event is judged by what was recorded with it; one that a PR adds, by today's rules."""
    question = event.id, event.id in db.ledger.proposed, len(db.receipts.intact)
    if question not in db.backings:
        db.backings[question] = _judged(db, event)
    return db.backings[question]


def _judged(db: DbContext, event: Event) -> Backing:
    recorded = _recorded_terms(db, event)
    refusal = _why_unsupported(db, event, recorded) if recorded else _NO_RECEIPT
    today = refusal or _why_unsupported(db, event, db.terms)
    if not today:
        return Backing(event.evidence)
    renewal = _renewal(db, event, db.terms)
    if not renewal.refusal:
        return Backing(renewal.citations)
    if not refusal:
        return Backing(event.evidence, today, is_outdated=True)
    if recorded and not (earlier := _renewal(db, event, recorded)).refusal:
        return Backing(earlier.citations, renewal.refusal, is_outdated=True)
    return Backing((), refusal)


def lasting_changes(db: DbContext, event: Event) -> Iterator[LastingChange]:
    """What a later migration or a refresh has overtaken needs no evidence any more."""
    applied = db.ledger.applied()
    overtaken = set()
    for later in applied[applied.index(event) + 1 :]:
        overtaken |= touched_entries(db.ledger.changes_of(later))
    changes = db.ledger.changes_of(event)
    for change in changes.entries:
        if change.name in overtaken or change.file not in db.database.files:
            continue
        line = changes.first_changes(change.file)[change.key]
        new = entries_of([change.solver], line.after)
        if held_entries(db.database, change.name) == new:
            yield LastingChange(change, entries_of([change.solver], line.before), new)


def subject_of(event: Event) -> Subject:
    return Subject(event.migration or "", event.checksum or "", event.method or "")


def how_to_renew(db: DbContext, event: Event) -> str:
    revert = f"`migrate revert {event.migration} --db {db.name.base}`"
    migration = db.graph.get(event.migration or "")
    if not migration:
        return f"Undo it with {revert}."
    verify = f"`{METHODS[migration.evidence].command}`"
    return f"To confirm it again, run {verify} on {db.name.machine}. Or undo it with {revert}."


def _recorded_terms(db: DbContext, event: Event) -> Terms | None:
    if event.id in db.ledger.proposed:
        return db.terms
    return Terms(event.policy, event.time, event.format) if event.policy else None


def _why_unsupported(db: DbContext, event: Event, terms: Terms) -> Refusal | None:
    """By the receipts that it cites."""
    cited = [citation.receipt for citation in event.evidence]
    if not cited:
        return _NO_RECEIPT
    for id in db.ledger.retractions.keys() & cited:
        return Refusal(RefusalKind.UNUSABLE_RECEIPT, f"receipt {id} was retracted")
    entries = _made_by(db, event)
    request = Request(subject=subject_of(event), entries=entries, terms=terms)
    support = db.receipts.support_from(cited, request)
    # Format 1 asked only that the partners' migrations land too, not that they make those changes.
    if support.partners and not (event.format == 1 and terms.as_of):
        absent = _absent_partners(db, support, db.ledger.applied_with(event))
        support = db.receipts.support_from(cited, evolve(request, absent=absent))
    if support.refusal:
        return support.refusal
    if max(event.relaxed.values(), default=0) > sum(
        c.action in ("added", "spared") for c in entries
    ):
        return Refusal(RefusalKind.NOT_COVERED, "it relaxes a gate for entries that no test passed")
    shown = evidence_class(support.citations)
    claimed = evidence_class(event.evidence)
    if shown != claimed:
        text = f"it claims {claimed} evidence, but its receipts are {shown}"
        return Refusal(RefusalKind.NOT_COVERED, text)
    return None


def _renewal(db: DbContext, event: Event, terms: Terms) -> Support:
    """By the receipts that were made after it."""
    entries = [lasting.change for lasting in lasting_changes(db, event)]
    if not entries and not event.relaxed:
        return Support()
    later = [c for c in db.receipts.made_since(event.time) if not c.policy_refusal(terms)]
    entries += _let_in(db, event, later)
    migration = db.graph.get(event.migration or "")
    subject = subject_of(event)
    if migration:
        subject = subject._replace(method=migration.evidence)
    request = Request(subject=subject, entries=entries, terms=terms)
    support = db.receipts.support_since(event.time, request)
    if support.partners:
        absent = _absent_partners(db, support, db.ledger.applied())
        support = db.receipts.support_since(event.time, evolve(request, absent=absent))
    return support


def _made_by(db: DbContext, event: Event) -> list[EntryChange]:
    cited = filter(None, (db.receipts.get(citation.receipt) for citation in event.evidence))
    changes = db.ledger.changes_of(event)
    entries = [*changes.entries, *_let_in(db, event, cited)]
    if event.method in METHODS:
        entries += METHODS[event.method].promoted(changes)
    return entries


def _let_in(db: DbContext, event: Event, receipts: Iterable[CheckedReceipt]) -> list[EntryChange]:
    """What a relaxation spares changes no line, so only the receipts hold it."""
    if not event.relaxed:
        return []
    entries = []
    for checked in receipts:
        for claim in checked.verdict(db.terms).confirmed:
            if claim.checksum == event.checksum:
                entries += [c for c in claim.entries if c.action in ("added", "spared")]
    return entries


def _absent_partners(db: DbContext, support: Support, events: list[Event]) -> set[EntryChange]:
    absent = {partner.change for partner in support.partners}
    for event in events:
        absent.difference_update(_made_by(db, event))
    return absent
