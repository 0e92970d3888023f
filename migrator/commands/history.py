"""`history`: each DB's events and receipts, failed runs included."""

from attrs import frozen

from migrator.dbfiles.names import DbName
from migrator.evidence.checked_receipt import Terms
from migrator.evidence.receipt_summary import ReceiptSummary, summary_of
from migrator.evidence.store import ReceiptStore
from migrator.state.events import Event
from migrator.state.journal import recover
from migrator.state.ledger import Ledger
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class DbHistory:
    """One DB's events and receipts, oldest first. A receipt meets the rules of its own format."""

    db: str
    events: tuple[Event, ...]
    receipts: tuple[ReceiptSummary, ...]
    damaged_receipts: dict[str, str]


@frozen
class History:
    """The result of `history`."""

    dbs: tuple[DbHistory, ...]


def history(
    workspace: Workspace, selection: Selection = NO_SELECTION, *, runs: int | None = None
) -> History:
    """Oldest first. It reads no DB. With `runs`, it judges only so many receipts: the newest."""
    recover(workspace)
    dbs = workspace.select(selection)
    return History(tuple(_db_history(workspace, files.name, runs) for files in dbs))


def _db_history(workspace: Workspace, db: DbName, most_runs: int | None) -> DbHistory:
    ledger = Ledger(workspace, db)
    receipts = ReceiptStore(workspace, db, ledger.retractions)
    policy = workspace.settings(db).policy
    runs = []
    for checked in reversed(receipts.intact[:most_runs]):
        terms = Terms(policy, as_of=checked.receipt.time)
        runs.append(summary_of(checked, terms, checked.id in ledger.retractions))
    return DbHistory(db.base, tuple(ledger.events), tuple(runs), receipts.damaged)
