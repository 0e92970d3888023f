"""Taking a migration that was never merged out of a DB's state, as if it had not been applied."""

from pathlib import Path
from typing import NamedTuple

from migrator.dbfiles.database import Database
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.state.events import Event


class Erasure(NamedTuple):
    """The DB as it was, the `events` that go, and the files that hold them, newest first.

    `receipts` are the folders of those that tested nothing else.
    """

    db: Database
    events: list[Event]
    files: list[Path]
    receipts: list[Path]


def erasure(db: DbContext, id: str, merged: set[str]) -> Erasure:
    """`merged` are the ids of the events and receipts that the base has.

    What was applied after the migration goes too, and its receipts stay for the next `apply`.
    """
    ledger = db.ledger
    revert = f"`migrate revert {id} --db {db.name.base}`"
    if any(event.id in merged for event in ledger.applied(id)):
        problem = f"cannot erase {id} from {db.name.base}: the base has had it"
        raise InputError(problem, f"Put the change in a new migration, or undo it with {revert}.")
    own = [event for event in ledger.events if event.migration == id and event.id not in merged]
    paths = set(map(ledger.event_path, own))
    events = ledger.from_on([e for e in ledger.events if ledger.event_path(e) in paths])
    earlier = ledger.text_with(db.database, events[0].before) if events else db.database
    if not earlier or any(event.kind == "adopt" for event in events):
        problem = f"cannot erase {id} from {db.name.base}: its files have been replaced since"
        raise InputError(problem, f"Undo it on the record, with {revert}.")
    cited = {c.receipt for event in ledger.events if event not in events for c in event.evidence}
    receipts = []
    for checked in db.receipts.intact:
        is_kept = checked.id in merged or checked.id in cited or checked.id in ledger.retractions
        if not is_kept and {claim.id for claim in checked.receipt.all_claims} == {id}:
            receipts.append(db.workspace.root / db.receipt_path(checked.id))
    files = []
    for event in reversed(events):
        record = ledger.record_path(event)
        files += [ledger.event_path(event), *record.parent.glob(f"{record.name}*")]
    return Erasure(earlier, events, list(dict.fromkeys(files)), receipts)
