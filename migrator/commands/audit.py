"""Deriving a DB's ledger again: is each recorded change backed by evidence, and is it what the files show?"""

from collections.abc import Collection, Iterator

from migrator.commands.finding import Finding
from migrator.commands.opened import OpenDb
from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import perf_key_of
from migrator.errors import InputError, NewerFormatError
from migrator.evidence.checked_receipt import Subject
from migrator.rules.changeset import ChangeSet
from migrator.rules.undo import rewind, touched_entries
from migrator.state.events import Event, evidence_class
from migrator.support.parallel import cores, ordered_map


def audit_events(db: OpenDb, new_events: Collection[Event]) -> Iterator[Finding]:
    """Events are judged by the policy recorded with them; `new_events`, which a PR adds, by today's."""
    unreadable = False
    for event in db.ledger.events:
        try:
            changes = db.ledger.change_set(event)
        except NewerFormatError:
            raise
        except InputError as error:
            unreadable = True
            yield _finding(db, event, "record", f"its change record cannot be used: {error.problem}")
            continue
        if fault := _record_fault(db, event, changes, unreadable):
            yield _finding(db, event, "record", fault)
        elif event.kind == "apply" and (fault := _evidence_fault(db, event, changes, event in new_events)):
            yield _finding(db, event, "evidence", f"it lacks valid evidence: {fault}")


def audit_files(db: OpenDb) -> Iterator[Finding]:
    try:
        for event in db.ledger.events:
            db.ledger.change_set(event)
    except InputError:
        return  # `audit_events` reports that.
    if event_at_fault := _first_unreplayable(db):
        yield _finding(db, event_at_fault, "record", "the DB is not its recorded input plus its recorded changes")


def _finding(db: OpenDb, event: Event, kind: str, problem: str) -> Finding:
    undo = f", or run `migrate revert {event.migration} --db {db.name.base}`" if kind == "evidence" else ""
    return Finding(
        kind=kind,
        db=db.name.base,
        migration=event.migration,
        message=f"event {event.id}: {problem}",
        next_step=f"Restore the DB and its state from git{undo}.",
        file=db.workspace.relative(db.ledger.event_path(event)),
    )


def _record_fault(db: OpenDb, event: Event, changes: ChangeSet, unreadable: bool) -> str | None:
    if event.kind in ("adopt", "retract"):
        return f"an {event.kind} event cannot record changes" if changes or event.undoes else None
    parents = [parent for parent in db.ledger.events if parent.id in event.parents]
    if parents and len(parents) == len(event.parents) and all(p.after != event.before for p in parents):
        return "it starts from other files than the event before it left"
    if bool(changes) == (event.before == event.after) and event.kind != "revert":
        return "its digests contradict its change record"
    if (event.kind == "clean" and changes) or changes.find_count != event.entries:
        return "its count contradicts its change record"
    followed = {(perf_key_of(change.key), change.solver) for change in changes.entries}
    if event.kind == "apply" and any((c.key, s) not in followed for c in changes.perf_lines for _, s in c.differences):
        return "it changes perf entries that belong to none of its find entries"
    if event.kind == "revert" and not unreadable:
        undone = [db.ledger.change_set(other) for other in db.ledger.events if other.id in event.undoes]
        allowed = {entry for other in undone for entry in touched_entries(other)}
        if any((change.file, *change.entry) not in allowed for change in changes.entries):
            return "it changes entries that the reverted migration never touched"
    return None


def _evidence_fault(db: OpenDb, event: Event, changes: ChangeSet, is_new: bool) -> str | None:
    cited = [citation.receipt for citation in event.evidence]
    policy = db.settings.policy if is_new else event.policy
    if not cited or not policy:
        return "it cites no receipt"
    is_standing = event in db.ledger.applied()
    for receipt in cited if is_standing else ():
        if receipt in db.ledger.retractions:
            return f"receipt {receipt} was retracted"
    subject = Subject(event.migration or "", event.checksum or "", event.method or "")
    if is_new and is_standing and (conflict := db.receipts.conflict(subject, policy)):
        return conflict
    support = db.receipts.support_of_record(subject, changes.entries, cited, policy, None if is_new else event.time)
    if support.refusal:
        return support.refusal
    if (shown := evidence_class(support.citations)) != (claimed := evidence_class(event.evidence)):
        return f"it claims {claimed} evidence, but its receipts are {shown}"
    return None


def _first_unreplayable(db: OpenDb) -> Event | None:
    def at_fault(rewound: tuple[Event, Database | None]) -> Event | None:
        event, state = rewound
        return None if state and state.digests() == event.before else event

    return next(filter(None, ordered_map(at_fault, _rewound(db), cores())), None)


def _rewound(db: OpenDb) -> Iterator[tuple[Event, Database | None]]:
    """Each event and the files without it, newest first, back to where the files were last replaced.

    It goes by the recorded digests, so that the caller can hash one state while the next is made.
    """
    by_id = {event.id: event for event in db.ledger.events}
    state: Database | None = db.database
    candidates, digests = db.ledger.heads, db.database.digests()
    while state and (event := next((e for e in candidates if e.after == digests), None)) and event.kind != "adopt":
        changes = db.ledger.change_set(event)
        state = rewind(state, changes) if changes else state
        yield event, state
        candidates, digests = [by_id[parent] for parent in event.parents if parent in by_id], event.before
