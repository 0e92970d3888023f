"""Deriving a ledger again: does evidence back each recorded change, and do the files show it?"""

from collections.abc import Iterator

from attrs import evolve

from migrator.changes.changeset import ChangeSet
from migrator.changes.undo import touched_entries
from migrator.checks.finding import Finding, finding_on
from migrator.dbfiles.database import Database
from migrator.engine.applied import evidence_of
from migrator.engine.context import DbContext
from migrator.engine.next_step import mend_lapse
from migrator.errors import InputError, NewerFormatError
from migrator.evidence.methods.registry import METHODS
from migrator.state.events import Event
from migrator.support.parallel import cores, ordered_map


def audit_events(db: DbContext) -> Iterator[Finding]:
    """An event that was undone needs no evidence."""
    applied = db.ledger.applied()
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
        elif event in applied:
            yield from _evidence_findings(db, event)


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
    message = f"event {event.id}: {problem}"
    file = db.workspace.relative(db.ledger.event_path(event))
    next_step = "Restore the DB and its state from git."
    return finding_on(db, "record", message, next_step, migration=event.migration, file=file)


def _record_error(
    db: DbContext, event: Event, changes: ChangeSet, records_are_readable: bool
) -> str | None:
    if (event.relaxed or event.proves) and event.kind != "apply":
        return "only an apply event can relax a gate"
    if event.kind in ("adopt", "retract"):
        return f"an {event.kind} event cannot record changes" if changes or event.undoes else None
    if _breaks_the_chain(db, event):
        return "it starts from other files than the event before it left"
    if event.kind != "revert" and bool(changes) == (event.before == event.after):
        return "its digests contradict its change record"
    if (event.kind == "clean" and changes) or changes.find_count != event.entries:
        return "its count contradicts its change record"
    if event.kind == "revert" and records_are_readable and _undoes_too_much(db, event, changes):
        return "it changes entries that the reverted migration never touched"
    return None


def _breaks_the_chain(db: DbContext, event: Event) -> bool:
    parents = [parent for parent in db.ledger.events if parent.id in event.parents]
    if not parents or len(parents) != len(event.parents):
        return False
    return all(parent.after != event.before for parent in parents)


def _undoes_too_much(db: DbContext, revert: Event, changes: ChangeSet) -> bool:
    touched = set()
    for event in db.ledger.events:
        if event.id in revert.undoes:
            touched |= touched_entries(db.ledger.change_set(event))
    return any(change.name not in touched for change in changes.entries)


def _evidence_findings(db: DbContext, event: Event) -> Iterator[Finding]:
    support = evidence_of(db, event)
    if not support.refusal:
        return
    migration = db.graph.get(event.migration or "")
    command = METHODS[migration.evidence].command if migration else None
    next_step = mend_lapse(support.refusal, db.name, event.migration or "", command).text
    if support.is_outdated:
        problem = f"it stays valid, but today's rules would refuse its evidence: {support.refusal}"
        finding = _record_finding(db, event, problem)
        yield evolve(finding, kind="outdated-evidence", severity="warning", next_step=next_step)
    else:
        finding = _record_finding(db, event, f"it lacks valid evidence: {support.refusal}")
        yield evolve(finding, kind="evidence", next_step=next_step)
