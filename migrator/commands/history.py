"""`history`: each DB's events and receipts, failed runs included."""

from attrs import frozen

from migrator.dbfiles.names import DbName
from migrator.evidence.checked_receipt import CheckedReceipt, Subject, Terms
from migrator.evidence.store import ReceiptStore
from migrator.state.events import Event
from migrator.state.journal import recover
from migrator.state.ledger import Ledger
from migrator.state.policy import Policy
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class PastRun:
    """One receipt, judged by the rules of its own format.

    `verdicts` holds, by migration, "confirmed" or why not. `failing` counts the entries that failed
    StaticFDBSync before and after. `error` is why the runs prove nothing.
    """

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
    failing: tuple[int, ...] = ()
    error: str | None = None


@frozen
class DbHistory:
    """One DB's events and receipts, oldest first."""

    db: str
    events: tuple[Event, ...]
    receipts: tuple[PastRun, ...]
    damaged_receipts: dict[str, str]


@frozen
class History:
    """The result of `history`."""

    dbs: tuple[DbHistory, ...]


def history(workspace: Workspace, selection: Selection = NO_SELECTION) -> History:
    """Oldest first. It reads no DB."""
    recover(workspace)
    return History(
        tuple(_db_history(workspace, files.name) for files in workspace.select(selection))
    )


def _db_history(workspace: Workspace, db: DbName) -> DbHistory:
    ledger = Ledger(workspace, db)
    receipts = ReceiptStore(workspace, db, ledger.retractions)
    policy = workspace.settings(db).policy
    runs = [_run(c, policy, c.id in ledger.retractions) for c in reversed(receipts.intact)]
    return DbHistory(db.base, tuple(ledger.events), tuple(runs), receipts.damaged)


def _run(checked: CheckedReceipt, policy: Policy, retracted: bool) -> PastRun:
    receipt = checked.receipt
    terms = Terms(policy, as_of=receipt.time)
    verdict = checked.verdict(terms)
    verdicts = {}
    for claim in receipt.all_claims:
        refusal = checked.refusal(Subject(claim.id, claim.checksum, receipt.method), terms)
        verdicts[claim.id] = refusal.text if refusal else "confirmed"
    return PastRun(
        id=checked.id,
        time=receipt.time,
        class_=checked.class_,
        method=receipt.method,
        device=str(receipt.device),
        host=receipt.host,
        toolchain=receipt.toolchain,
        signed=checked.files.signature is not None,
        retracted=retracted,
        verdicts=verdicts,
        failing=verdict.failing,
        error=verdict.whole.text if verdict.whole else None,
    )
