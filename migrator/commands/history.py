"""`history`: each DB's events and receipts, failed runs included."""

from attrs import frozen

from migrator.dbfiles.names import DbName
from migrator.evidence.checked_receipt import CheckedReceipt, Subject
from migrator.evidence.store import ReceiptStore
from migrator.state.events import Event
from migrator.state.journal import settle
from migrator.state.ledger import Ledger
from migrator.state.policy import Policy
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class PastRun:
    """`verdicts` holds, by migration, "confirmed" or why not."""

    id: str
    time: str
    class_: str
    method: str
    device: str
    host: str
    toolchain: dict[str, str]
    signed: bool
    retracted: bool
    verdicts: dict[str, str]


@frozen
class DbHistory:
    db: str
    events: tuple[Event, ...]
    receipts: tuple[PastRun, ...]
    damaged_receipts: dict[str, str]


@frozen
class History:
    dbs: tuple[DbHistory, ...]


def history(workspace: Workspace, selection: Selection = NO_SELECTION) -> History:
    """Oldest first. It reads no DB."""
    settle(workspace)
    return History(tuple(_db_history(workspace, files.name) for files in workspace.select(selection)))


def _db_history(workspace: Workspace, db: DbName) -> DbHistory:
    ledger = Ledger(workspace, db)
    dossier, policy = ReceiptStore(workspace, db, ledger.retractions), workspace.settings(db).policy
    runs = (_run(exhibit, policy, exhibit.id in ledger.retractions) for exhibit in reversed(dossier.exhibits))
    return DbHistory(db.base, tuple(ledger.events), tuple(runs), dossier.damaged)


def _run(exhibit: CheckedReceipt, policy: Policy, retracted: bool) -> PastRun:
    receipt = exhibit.receipt
    subjects = [Subject(claim.id, claim.checksum, receipt.method) for claim in receipt.all_claims]
    return PastRun(
        id=exhibit.id,
        time=receipt.time,
        class_=exhibit.class_,
        method=receipt.method,
        device=str(receipt.device),
        host=receipt.host,
        toolchain=receipt.toolchain,
        signed=exhibit.bundle.signature is not None,
        retracted=retracted,
        verdicts={subject.id: exhibit.objection(subject, policy) or "confirmed" for subject in subjects},
    )
