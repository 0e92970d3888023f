"""`diff` as a PR description, which answers a reviewer's questions in the order that they come."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest

from migrator.commands.diff import Diff, MigrationNote, WaitingDb
from migrator.engine.status import DisagreeingRuns, LastTest
from migrator.evidence.summary import ReceiptSummary
from migrator.report.delta import (
    alarms,
    backing,
    gains_summary,
    ratio,
    totals,
    winners_summary,
)
from migrator.report.diff_details import LOSS_HEADINGS, detail_sections, loss_row
from migrator.report.markdown import Section, bullets, code, fenced, fit, link, prose, table
from migrator.report.terminal import failure_counts
from migrator.review.delta import DbDelta
from migrator.rules.migration import PLACEHOLDER
from migrator.support.words import counted, listed

# GitHub takes 65,536 characters. This leaves the author room for a few words.
_LIMIT = 60_000
_WORST_SHAPES = 5
_MOST_LINKS = 5
_SUMMARY_HEADINGS = (
    "DB",
    "Find entries",
    "Perf entries",
    "Winners lost",
    "Worst slowdown",
    "Evidence",
    "Unexplained",
)


def diff_markdown(diff: Diff, all_entries: bool = False) -> str:
    changed = f"{counted(len(diff.dbs), 'DB')} changed since {code(diff.base)}."
    waiting_headings = ("DB", "Needs", "Entries", "Migrations")
    sections = [
        bullets("### Choices to review", list(map(prose, diff.notices))),
        table("", _SUMMARY_HEADINGS, diff.dbs, _summary_row),
        bullets("### Rules that this change weakens", list(map(code, diff.weakenings))),
        bullets("### Needs attention", [*_alarms(diff.dbs), *_troubles(diff)]),
        Section("### Rules\n", map(_rule, diff.migrations), len(diff.migrations)),
        _evidence(diff.dbs),
        _effects(diff.dbs),
        _worst_shapes(diff.dbs),
        _nearest_entries(diff.dbs),
        table("### Still waiting", waiting_headings, diff.waiting, _waiting_row),
    ]
    for delta in diff.dbs:
        sections.append(bullets(f"### {code(delta.db)}", list(_facts(delta))))
        sections += detail_sections(delta, all_entries)
    return fit(f"## MIOpen DB changes\n\n{changed}\n", sections, _LIMIT)


def _summary_row(delta: DbDelta) -> tuple[str, ...]:
    evidence = "; ".join(sorted({backing(cause) for cause in delta.causes})) or "none"
    if delta.is_new:
        return f"{code(delta.db)} (new)", *totals(delta), "", "", evidence, ""
    return (
        code(delta.db),
        *totals(delta),
        f"{len(delta.lost_winners):,}",
        ratio(delta.worst_slowdown),
        evidence,
        f"**{delta.unexplained:,}**" if delta.unexplained else "0",
    )


def _alarms(deltas: Sequence[DbDelta]) -> Iterator[str]:
    for delta in deltas:
        db = code(delta.db)
        for id, count in delta.removed_outside.items():
            entries = counted(count, "entry")
            yield f"{db}: **{entries} gated by {code(id)} removed outside the tool**"
        if delta.unexplained and not delta.is_new:
            yield f"{db}: **{counted(delta.unexplained, 'change')} that no migration explains**"
        yield from (f"{db}: **{prose(alarm)}**" for alarm in alarms(delta))


def _rule(note: MigrationNote) -> str:
    paragraphs = [f"#### {code(note.id)}: {prose(note.title)}"]
    if PLACEHOLDER in note.reason:
        paragraphs.append("**Its reason is still the draft's placeholder.**")
    elif note.reason:
        paragraphs.append(prose(note.reason))
    paragraphs.append(fenced(note.rule, "toml"))
    if note.links:
        paragraphs.append(f"See {', '.join(map(link, note.links[:_MOST_LINKS]))}")
    return "\n" + "\n\n".join(paragraphs)


def _evidence(deltas: Sequence[DbDelta]) -> Section:
    rows = [_receipt_row(delta, receipt) for delta in deltas for receipt in delta.receipts]
    headings = ("DB", "GPU", "ROCm", "Compiler", "StaticFDBSync", "Receipt")
    return table("### Evidence", headings, rows, tuple)


def _receipt_row(delta: DbDelta, receipt: ReceiptSummary) -> tuple[str, ...]:
    gpu = prose(receipt.device)
    if receipt.product:
        gpu += f" ({prose(receipt.product)})"
    if receipt.class_ != "hardware":
        gpu = f"**{receipt.class_}**: {gpu}"
    versions = (receipt.toolchain.get(part) for part in ("rocm", "compiler"))
    test = failure_counts(receipt.failing) if receipt.failing else "not run"
    if receipt.retested_lines:
        test += f" ({counted(receipt.retested_lines, 'line')} tested again)"
    toolchain = [code(version) if version else "unknown" for version in versions]
    return code(delta.db), gpu, *toolchain, test, code(receipt.id)


def _effects(deltas: Sequence[DbDelta]) -> Section:
    rows = []
    for delta in deltas:
        for cause in delta.causes:
            counts = f"{cause.entries:,} find, {cause.perf_entries:,} perf"
            slowdown = "slower times" if cause.worst_slowdown else "none"
            if cause.winners_lost:
                slowdown = f"{counted(cause.winners_lost, 'winner')} lost"
            if cause.median_slowdown:
                slowdown += f": median {ratio(cause.median_slowdown)}"
                slowdown += f", worst {ratio(cause.worst_slowdown)}"
            rows.append((code(cause.migration), code(delta.db), counts, backing(cause), slowdown))
    headings = ("Migration", "DB", "Entries", "Evidence", "Slowdown")
    return table("### What each migration costs", headings, rows, tuple)


def _worst_shapes(deltas: Sequence[DbDelta]) -> Section:
    """Emptied lines have no slowdown to rank, so they come last."""
    losses = [(delta.db, lost) for delta in deltas for lost in delta.losses]
    worst = nlargest(_WORST_SHAPES, losses, key=lambda loss: loss[1].slowdown or 0)
    rows = [(code(db), *loss_row(lost)) for db, lost in worst]
    return table("### Worst shapes", ("DB", *LOSS_HEADINGS), rows, tuple)


def _nearest_entries(deltas: Sequence[DbDelta]) -> Section:
    """DBs often hold the same shapes, so each side of a limit shows once: by its nearest entry."""
    sides = defaultdict(list)
    for cause in (cause for delta in deltas for cause in delta.causes):
        for near in cause.near_thresholds:
            sides[cause.migration, near.size, near.limit, near.value > near.limit].append(near)
    rows = []
    for (migration, size, limit, is_over), entries in sides.items():
        near = min(entries, key=lambda near: abs(near.value - near.limit))
        distance = f"{abs(near.value - limit):,} {'over' if is_over else 'under'}"
        fate = "matched" if near.matched else "kept"
        rows.append((code(migration), f"{code(size)} {limit:,}", distance, fate, code(near.key)))
    headings = ("Migration", "Threshold", "Distance", "Fate", "Key")
    return table("### Nearest to the threshold", headings, rows, tuple)


def _facts(delta: DbDelta) -> Iterator[str]:
    find, perf = totals(delta)
    if delta.is_new:
        yield "A new DB, so there is nothing to compare it with."
    elif delta.changes:
        yield f"Find entries: {find}. Perf entries: {perf}."
    else:
        yield "No entry changed, only order or layout."
    for renaming in delta.renamed:
        old = code(renaming.old)
        text = f"{counted(renaming.entries, 'entry')} renamed from {old} to {code(renaming.new)}"
        yield f"{text}; times inherited: they were measured on {old}"
    yield from winners_summary(delta)
    yield from gains_summary(delta)


def _waiting_row(db: WaitingDb) -> tuple[str, ...]:
    migrations = [f"{code(id)} ({count:,})" for id, count in db.migrations.items()]
    entries = sum(db.migrations.values())
    return code(db.db), db.machine or "no GPU", f"{entries:,}", ", ".join(migrations)


def _troubles(diff: Diff) -> Iterator[str]:
    for db in diff.troubled:
        if db.test:
            yield f"{code(db.db)}: {_still_failing(db.test)}"
        for runs in db.disagreements:
            yield f"{code(db.db)}: {_disagreement(runs)}"


def _still_failing(test: LastTest) -> str:
    text = f"**{counted(test.failing, 'entry')} still failing StaticFDBSync**"
    text += f", by receipt {code(test.receipt)}"
    return text if test.current else f"{text}; the files have changed since"


def _disagreement(runs: DisagreeingRuns) -> str:
    receipts = " and ".join(map(code, runs.receipts))
    text = f"**receipts {receipts} disagree** on {listed(map(code, runs.entries))}."
    if not runs.toolchains:
        return f"{text} Their toolchain is the same."
    parts = []
    for part, values in runs.toolchains.items():
        parts.append(f"{part} ({' / '.join(map(code, values))})")
    return f"{text} Their toolchains differ in {', '.join(parts)}."
