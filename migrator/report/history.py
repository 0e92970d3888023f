"""`history` for a terminal."""

from collections.abc import Iterator
from itertools import groupby

from migrator.commands.history import DbHistory, History
from migrator.evidence.receipt_summary import ReceiptSummary
from migrator.report.terminal import (
    HEIGHT,
    Line,
    Painted,
    entry_counts,
    evidence_label,
    failure_counts,
    short,
    wrapped,
)
from migrator.state.events import Event, evidence_class, is_carried
from migrator.support.words import counted, listed

# A nightly adds a run each day, and those must not crowd out the events.
RECENT_RUNS = 3
_DETAIL = " " * 6


def recent_lines(history: History) -> Iterator[Line]:
    """One line for each of as many as fit a screen. What was merely clean gives way first."""
    room = max(HEIGHT // max(len(history.dbs), 1) - 1, 2)
    for db in history.dbs:
        runs = [(run.time, _run_in_brief(run)) for run in db.receipts[-(room // 2) :]]
        events = [(each.time, _event_in_brief(each)) for each in db.events if each.kind != "clean"]
        rows = [*_clean_in_brief(db), *events, *runs][-room:]
        yield from _heading(db)
        yield from (text for _, text in sorted(rows, key=lambda row: row[0]))
    yield "These are the latest. --verbose shows all, with digests and verdicts."


def history_lines(history: History) -> Iterator[Line]:
    for db in history.dbs:
        yield from _heading(db)
        items: list[ReceiptSummary | Event] = [*db.receipts, *db.events]
        for item in sorted(items, key=lambda item: item.time):
            yield from _event(item) if isinstance(item, Event) else _run(item)


def _heading(db: DbHistory) -> Iterator[Line]:
    yield f"{db.db}:" if db.events or db.receipts or db.damaged_receipts else f"{db.db}: no events"
    for id, error in db.damaged_receipts.items():
        yield [Painted("  damaged", "red"), f" receipt {id}: {error}"]


def _clean_in_brief(db: DbHistory) -> Iterator[tuple[str, str]]:
    clean = (event for event in db.events if event.kind == "clean")
    for time, events in groupby(clean, lambda event: event.time):
        yield time, _row(time, "clean", listed((event.migration or "" for event in events), 2))


def _event_in_brief(event: Event) -> str:
    evidence = f", {_evidence(event)}" if event.evidence else ""
    return _row(event.time, event.kind, _what(event) + evidence)


def _run_in_brief(run: ReceiptSummary) -> str:
    outcome = failure_counts(run.failing) if run.failing else ""
    if run.error:
        outcome = "it proves nothing"
    return _row(run.time, "verify", f"{_receipt(run)}: {outcome}".removesuffix(": "))


def _event(event: Event) -> Iterator[Line]:
    yield _row(event.time, event.kind, _what(event))
    for gate, count in event.relaxed.items():
        yield f"{_DETAIL}relaxes {gate}, for {counted(count, 'entry')} that passed"
    if event.evidence:
        yield f"{_DETAIL}{_evidence(event)}: {', '.join(each.receipt for each in event.evidence)}"
    for name in sorted({*event.before, *event.after}):
        before = event.before.get(name)
        after = event.after.get(name)
        if before != after:
            yield f"{_DETAIL}{name}  {short(before)} -> {short(after)}"


def _run(run: ReceiptSummary) -> Iterator[Line]:
    yield _row(run.time, "verify", _receipt(run))
    machine = run.device
    if run.host:
        machine += f", on {run.host}"
    if "rocm" in run.toolchain:
        machine += f", ROCm {run.toolchain['rocm']}"
    if run.commit:
        machine += f", at commit {run.commit[:12]}"
    yield _DETAIL + machine
    if "compiler" in run.toolchain:
        yield _DETAIL + run.toolchain["compiler"]
    if run.failing:
        yield f"{_DETAIL}StaticFDBSync: {failure_counts(run.failing)}"
    if run.error and not run.verdicts:
        yield from wrapped(run.error, _DETAIL)
    for id, verdict in run.verdicts.items():
        yield from wrapped(f"{id}: {verdict}", _DETAIL)


def _what(event: Event) -> str:
    if event.kind == "retract":
        return f"{event.receipt}: {event.reason}"
    if event.changes:
        return f"{event.migration}: {entry_counts(event.entries, event.perf_entries)}"
    return event.reason or event.migration or ""


def _evidence(event: Event) -> str:
    return evidence_label(evidence_class(event.evidence), is_carried(event.evidence), event.method)


def _receipt(run: ReceiptSummary) -> str:
    traits = [run.class_, run.method]
    if run.signed:
        traits.append("signed")
    if run.retracted:
        traits.append("retracted")
    return f"{run.id} ({', '.join(traits)})"


def _row(time: str, kind: str, text: str) -> str:
    return f"  {time[:10]} {time[11:16]}Z  {kind:<7} {text}".rstrip()
