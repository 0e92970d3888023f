"""`verify` and `history` for a terminal."""

from collections.abc import Iterator

from migrator.commands.history import DbHistory, History, PastRun
from migrator.commands.verify import Confirmation, Verification, VerifiedDb
from migrator.report.terminal import Line, Painted, entry_counts, evidence_label, short, wrapped
from migrator.state.events import Event, evidence_class, is_carried
from migrator.support.words import counted

_LEFTOVERS_SHOWN = 5


def verify_lines(verification: Verification) -> Iterator[Line]:
    for db in verification.dbs:
        yield from _verified_db(db)


def history_lines(history: History) -> Iterator[Line]:
    for db in history.dbs:
        yield from _db_history(db)


def _verified_db(db: VerifiedDb) -> Iterator[Line]:
    if not db.migrations:
        yield f"{db.db}: nothing is pending, so no test was run"
        return
    classes = " and ".join(dict.fromkeys(receipt.class_ for receipt in db.receipts))
    yield f"{db.db}, on {db.device}" + (f" ({classes}):" if classes else ":")
    yield from map(_confirmation, db.migrations)
    for receipt in db.receipts:
        if leftovers := receipt.leftovers:
            yield f"  {counted(len(leftovers), 'other failure')}, there before too and not blocking:"
            yield from (f"    {failure}" for failure in leftovers[:_LEFTOVERS_SHOWN])
            if len(leftovers) > _LEFTOVERS_SHOWN:
                yield "    The rest are in the receipt's logs, which `migrate new TITLE --from-log` can read."
        yield f"  Receipt: {receipt.path}"
        if receipt.policy_fault:
            yield [Painted("  apply will refuse it", "yellow"), f": {receipt.policy_fault}"]
    if any(m.confirmed for m in db.migrations) and not any(receipt.policy_fault for receipt in db.receipts):
        yield f"  Next: migrate apply --db {db.db}"


def _confirmation(result: Confirmation) -> Line:
    if result.confirmed:
        note = f" ({result.reason})" if result.reason else ""
        return [Painted("  confirmed    ", "green"), f" {result.id}: {counted(result.entries, 'entry')}{note}"]
    label = Painted("  unverifiable ", "yellow") if result.unverifiable else Painted("  not confirmed", "red")
    return [label, f" {result.id}: {result.reason}"]


def _db_history(db: DbHistory) -> Iterator[Line]:
    yield f"{db.db}:" if db.events or db.receipts or db.damaged_receipts else f"{db.db}: no events"
    runs = list(db.receipts)
    for event in db.events:
        while runs and runs[0].time <= event.time:
            yield from _run(runs.pop(0))
        yield from _event(event)
    for run in runs:
        yield from _run(run)
    for id, damage in db.damaged_receipts.items():
        yield [Painted("  damaged", "red"), f" receipt {id}: {damage}"]


def _event(event: Event) -> Iterator[Line]:
    detail = event.migration or ""
    if event.kind == "retract":
        detail = f"{event.receipt}: {event.reason}"
    elif event.changes:
        detail += f": {entry_counts(event.entries, event.perf_entries)}"
    yield f"  {_time(event.time)}  {event.kind:<7} {detail}".rstrip()
    if event.evidence:
        label = evidence_label(evidence_class(event.evidence), is_carried(event.evidence))
        yield f"      {label}: {', '.join(citation.receipt for citation in event.evidence)}"
    for name in sorted({*event.before, *event.after}):
        if (before := event.before.get(name)) != (after := event.after.get(name)):
            yield f"      {name}  {short(before)} -> {short(after)}"


def _run(run: PastRun) -> Iterator[Line]:
    traits = [run.class_, run.method, *(["signed"] if run.signed else []), *(["retracted"] if run.retracted else [])]
    yield f"  {_time(run.time)}  verify  {run.id} ({', '.join(traits)})"
    yield f"      {run.device}, on {run.host}" + (f", ROCm {run.toolchain['rocm']}" if "rocm" in run.toolchain else "")
    for id, verdict in run.verdicts.items():
        yield from wrapped(f"{id}: {verdict}", " " * 6)


def _time(time: str) -> str:
    return f"{time[:10]} {time[11:19]}Z"
