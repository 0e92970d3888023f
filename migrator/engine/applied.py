"""The evidence behind an applied event, as it stands today."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from attrs import evolve

from migrator.changes.changeset import EntryChange
from migrator.changes.edits import held_entries
from migrator.changes.undo import touched_entries
from migrator.dbfiles.records import Entry, entries_of
from migrator.engine.context import DbContext
from migrator.evidence.checked_receipt import CheckedReceipt, Subject, Terms
from migrator.evidence.methods.registry import METHODS, why_not_allowed
from migrator.evidence.store import Request, Support
from migrator.state.events import Event, evidence_class
from migrator.state.upgrade import Rule, predated_by
from migrator.support.refusal import Refusal, RefusalKind

_NO_RECEIPT = Refusal(RefusalKind.NO_EVIDENCE, "it cites no receipt")


class LastingChange(NamedTuple):
    """A recorded change that the DB still shows, with what its place held before and after."""

    change: EntryChange
    old: list[Entry]
    new: list[Entry]


def evidence_of(db: DbContext, event: Event) -> Support:
    """The receipts that an event rests on now, or why it has none that counts.

    It is judged by what was recorded with it; one that a PR adds, by today's rules.
    """
    if event.kind != "apply":
        return Support()
    if event.id not in db.evidence:
        db.evidence[event.id] = _judged(db, event)
    return db.evidence[event.id]


def _judged(db: DbContext, event: Event) -> Support:
    if event.id in db.ledger.proposed and (refusal := _why_not_allowed(db, event)):
        return Support(refusal=refusal)
    recorded = _recorded_terms(db, event)
    refusal = _why_unsupported(db, event, recorded) if recorded else _NO_RECEIPT
    today = refusal or _why_unsupported(db, event, db.terms)
    if not today:
        return Support(event.evidence)
    if event not in db.ledger.applied():  # Nothing confirms again what was undone.
        return Support(() if refusal else event.evidence, refusal=today, is_outdated=not refusal)
    renewal = _renewal(db, event, db.terms)
    if not renewal.refusal:
        return renewal
    if not refusal:
        return Support(event.evidence, refusal=today, is_outdated=True)
    if recorded and not (earlier := _renewal(db, event, recorded)).refusal:
        return Support(earlier.citations, refusal=renewal.refusal, is_outdated=True)
    return Support(refusal=refusal)


def _why_not_allowed(db: DbContext, event: Event) -> Refusal | None:
    """What `apply` refuses whatever the receipts confirm."""
    migration = db.graph.get(event.migration or "")
    if conflict := db.receipts.conflict(_subject_of(db, event), db.terms):
        return conflict
    return why_not_allowed(migration, db.ledger.changes_of(event)) if migration else None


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
        line = changes.first_changes[change.file][change.key]
        new = entries_of([change.solver], line.after)
        if held_entries(db.database, change.name) == new:
            yield LastingChange(change, entries_of([change.solver], line.before), new)


def _subject_of(db: DbContext, event: Event) -> Subject:
    """What a PR adds needs the evidence that its migration asks for, whatever the event says."""
    migration = db.graph.get(event.migration or "")
    if event.id in db.ledger.proposed and migration and migration.checksum == event.checksum:
        return Subject.of(migration)
    return Subject(event.migration or "", event.checksum or "", event.method or "")


def _recorded_terms(db: DbContext, event: Event) -> Terms | None:
    if event.id in db.ledger.proposed:
        return db.terms
    return Terms(event.policy, event.time, event.format) if event.policy else None


def _why_unsupported(db: DbContext, event: Event, terms: Terms) -> Refusal | None:
    """By the receipts that it cites."""
    cited = [citation.receipt for citation in event.evidence]
    if not cited:
        return _NO_RECEIPT
    entries = _made_by(db, event)
    request = Request(subject=_subject_of(db, event), entries=entries, terms=terms)
    support = db.receipts.support_from(cited, request)
    predates_rule = terms.as_of and Rule.MADE_TOGETHER in predated_by(event.format)
    if support.partners and not predates_rule:
        absent = _absent_partners(db, support, db.ledger.applied_with(event))
        support = db.receipts.support_from(cited, evolve(request, absent=absent))
    if support.refusal:
        return support.refusal
    let_in = sum(change.action in ("added", "spared") for change in entries)
    if max(event.relaxed.values(), default=0) > let_in:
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
    later = db.receipts.accepted(terms, db.receipts.made_since(event.time))
    entries += _let_in(db, event, later)
    migration = db.graph.get(event.migration or "")
    subject = _subject_of(db, event)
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
