"""Deriving a ledger again: does evidence back each recorded change, and do the files show it?"""

from collections.abc import Iterator

from attrs import evolve

from migrator.changes.changeset import ChangeSet, EntryChange
from migrator.changes.undo import touched_entries
from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import perf_key_of
from migrator.engine.checks.finding import Finding
from migrator.engine.context import DbContext
from migrator.errors import InputError, NewerFormatError
from migrator.evidence.checked_receipt import Subject, Terms
from migrator.evidence.store import Request
from migrator.state.events import Event, evidence_class
from migrator.support.parallel import cores, ordered_map
from migrator.support.refusal import Refusal, RefusalKind


def audit_events(db: DbContext) -> Iterator[Finding]:
    """Events are judged by what was recorded with them; those that a PR adds, by today's rules."""
    records_are_readable = True
    for event in db.ledger.events:
        try:
            changes = db.ledger.change_set(event)
        except NewerFormatError:
            raise
        except InputError as error:
            records_are_readable = False
            yield _record_finding(db, event, f"its change record cannot be used: {error.problem}")
            continue
        if error_text := _record_error(db, event, changes, records_are_readable):
            yield _record_finding(db, event, error_text)
        elif event.kind == "apply":
            yield from _evidence_findings(db, event, event.id in db.ledger.proposed)


def audit_files(db: DbContext) -> Iterator[Finding]:
    """Undo the recorded changes one by one, and compare each result with the recorded digests."""
    try:
        for event in db.ledger.events:
            db.ledger.change_set(event)
    except InputError:
        return  # `audit_events` reports that.

    def unless_it_replays(rewound: tuple[Event, Database | None]) -> Event | None:
        event, earlier = rewound
        return None if earlier and earlier.digests() == event.before else event

    results = ordered_map(unless_it_replays, db.ledger.rewound(db.database), cores())
    if culprit := next(filter(None, results), None):
        problem = "the DB is not its recorded input plus its recorded changes"
        yield _record_finding(db, culprit, problem)


def _record_finding(db: DbContext, event: Event, problem: str) -> Finding:
    return Finding(
        kind="record",
        db=db.name.base,
        migration=event.migration,
        message=f"event {event.id}: {problem}",
        next_step="Restore the DB and its state from git.",
        file=db.workspace.relative(db.ledger.event_path(event)),
    )


def _record_error(
    db: DbContext, event: Event, changes: ChangeSet, records_are_readable: bool
) -> str | None:
    if event.relaxed and event.kind != "apply":
        return "only an apply event can relax a gate"
    if event.kind in ("adopt", "retract"):
        return f"an {event.kind} event cannot record changes" if changes or event.undoes else None
    if _breaks_the_chain(db, event):
        return "it starts from other files than the event before it left"
    if event.kind != "revert" and bool(changes) == (event.before == event.after):
        return "its digests contradict its change record"
    if (event.kind == "clean" and changes) or changes.find_count != event.entries:
        return "its count contradicts its change record"
    if event.kind == "apply" and _has_stray_perf_changes(changes):
        return "it changes perf entries that belong to none of its find entries"
    if event.kind == "revert" and records_are_readable and _undoes_too_much(db, event, changes):
        return "it changes entries that the reverted migration never touched"
    return None


def _breaks_the_chain(db: DbContext, event: Event) -> bool:
    parents = [parent for parent in db.ledger.events if parent.id in event.parents]
    if not parents or len(parents) != len(event.parents):
        return False
    return all(parent.after != event.before for parent in parents)


def _has_stray_perf_changes(changes: ChangeSet) -> bool:
    followed = {(perf_key_of(change.key), change.solver) for change in changes.entries}
    changed = {(line.key, solver) for line in changes.perf_lines for _, solver in line.differences}
    return not changed <= followed


def _undoes_too_much(db: DbContext, revert: Event, changes: ChangeSet) -> bool:
    touched = set()
    for event in db.ledger.events:
        if event.id in revert.undoes:
            touched |= touched_entries(db.ledger.change_set(event))
    return any(change.name not in touched for change in changes.entries)


def _evidence_findings(db: DbContext, event: Event, is_new: bool) -> Iterator[Finding]:
    name = db.name.base
    is_standing = event in db.ledger.applied()
    revert = f"`migrate revert {event.migration} --db {name}`"
    if is_new:
        refusal = _why_unsupported(db, event, db.terms)
        if is_standing and not refusal:
            refusal = db.receipts.conflict(_subject(event), db.terms)
    elif event.policy:
        refusal = _why_unsupported(db, event, Terms(event.policy, as_of=event.time))
    else:
        refusal = Refusal(RefusalKind.NO_EVIDENCE, "it cites no receipt")
    if refusal:
        yield evolve(
            _record_finding(db, event, f"it lacks valid evidence: {refusal}"),
            kind="evidence",
            next_step=f"Restore the DB and its state from git, or run {revert}.",
        )
    elif is_standing and not is_new and (refusal := _why_unsupported(db, event, db.terms)):
        problem = f"it stays valid, but today's rules would refuse its evidence: {refusal}"
        yield evolve(
            _record_finding(db, event, problem),
            kind="outdated-evidence",
            severity="warning",
            next_step=f"If in doubt, run {revert}, then verify and apply it again.",
        )


def _why_unsupported(db: DbContext, event: Event, terms: Terms) -> Refusal | None:
    cited = [citation.receipt for citation in event.evidence]
    if not cited:
        return Refusal(RefusalKind.NO_EVIDENCE, "it cites no receipt")
    if event in db.ledger.applied():
        for id in db.ledger.retractions.keys() & cited:
            return Refusal(RefusalKind.UNUSABLE_RECEIPT, f"receipt {id} was retracted")
    entries = [*db.ledger.change_set(event).entries, *_spared(db, event)]
    request = Request(subject=_subject(event), entries=entries, terms=terms)
    support = db.receipts.support_from(cited, request)
    # Format 1 asked only that the partners' migrations land too, not that they make those changes.
    if support.partners and not (event.format == 1 and terms.as_of):
        absent = {partner.change for partner in support.partners} - _made_with(db, event)
        support = db.receipts.support_from(cited, evolve(request, absent=absent))
    if support.refusal:
        return support.refusal
    if sum(event.relaxed.values()) > sum(c.action in ("added", "spared") for c in entries):
        return Refusal(RefusalKind.NOT_COVERED, "it relaxes a gate for entries that no test passed")
    shown = evidence_class(support.citations)
    claimed = evidence_class(event.evidence)
    if shown != claimed:
        text = f"it claims {claimed} evidence, but its receipts are {shown}"
        return Refusal(RefusalKind.NOT_COVERED, text)
    return None


def _subject(event: Event) -> Subject:
    return Subject(event.migration or "", event.checksum or "", event.method or "")


def _spared(db: DbContext, event: Event) -> list[EntryChange]:
    """They change no line, so only the receipts hold them."""
    if not event.relaxed:
        return []
    spared = []
    for checked in filter(None, (db.receipts.get(c.receipt) for c in event.evidence)):
        for claim in checked.verdict(db.terms).confirmed:
            if claim.checksum == event.checksum:
                spared += [c for c in claim.entries if c.action in ("added", "spared")]
    return spared


def _made_with(db: DbContext, event: Event) -> set[EntryChange]:
    made: set[EntryChange] = set()
    for other in db.ledger.applied_with(event):
        made.update(db.ledger.change_set(other).entries, _spared(db, other))
    return made
