"""A receipt, as `verify`, `history` and `diff` show it."""

from attrs import frozen

from migrator.evidence.checked_receipt import CheckedReceipt, Subject, Terms


@frozen(kw_only=True)
class ReceiptSummary:
    """Where one verification was made, and what came of it.

    `verdicts` holds, by migration, "confirmed" or why not. `failing` counts the entries that failed
    StaticFDBSync before and, if anything was confirmed, after. `retested_lines` counts the lines on
    which that result was tested, unless it was all of them. `error` is why the runs prove nothing.
    """

    id: str
    time: str
    class_: str
    method: str
    device: str
    product: str
    host: str
    commit: str
    toolchain: dict[str, str]
    signed: bool
    retracted: bool
    verdicts: dict[str, str]
    failing: tuple[int, ...]
    retested_lines: int | None
    error: str | None


def summary_of(checked: CheckedReceipt, terms: Terms, retracted: bool = False) -> ReceiptSummary:
    receipt = checked.receipt
    verdict = checked.verdict(terms)
    verdicts = {}
    for claim in receipt.all_claims:
        refusal = checked.refusal(Subject(claim.id, claim.checksum, receipt.method), terms)
        verdicts[claim.id] = refusal.text if refusal else "confirmed"
    return ReceiptSummary(
        id=checked.id,
        time=receipt.time,
        class_=checked.class_,
        method=receipt.method,
        device=str(receipt.device),
        product=receipt.device.name,
        host=receipt.host,
        commit=receipt.commit,
        toolchain=receipt.toolchain,
        signed=checked.files.signature is not None,
        retracted=retracted,
        verdicts=verdicts,
        failing=verdict.failing,
        retested_lines=receipt.trials[-1].run.lines if verdict.result else None,
        error=verdict.whole.text if verdict.whole else None,
    )
