"""What a PR does: each migration with its cost on each DB, then the DBs and the evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from migrator.changes.slowdowns import LostWinner, by_slowdown
from migrator.evidence.receipt_summary import ReceiptSummary
from migrator.report.delta import (
    SIGNS,
    cost,
    effect,
    entry_totals,
    gains_summary,
    nearness,
    ratio,
    refresh_summary,
    rejections,
    shown_changes,
    solver_rows,
    state_text,
    winners_summary,
)
from migrator.report.markdown import Section, bullets, code, fenced, link, prose, table
from migrator.report.terminal import failure_counts
from migrator.review.changes import Changes, MigrationNote
from migrator.review.delta import DbDelta, EntryDelta
from migrator.review.effects import WORST_SHAPES, Cause
from migrator.support.words import counted

_MOST_LINKS = 5


def detail_sections(changes: Changes, all_entries: bool) -> Iterator[Section]:
    causes = [(delta.db, cause) for delta in changes.dbs for cause in delta.causes]
    causes += [(db, cause) for db, planned in changes.planned.items() for cause in planned]
    for note in changes.migrations:
        yield from _migration(note, [(db, c) for db, c in causes if c.migration == note.id])
    yield bullets("### Changed DBs", list(map(_db_facts, changes.dbs)))
    receipts = [_receipt_row(delta.db, each) for delta in changes.dbs for each in delta.receipts]
    yield table("Evidence", ("DB", "GPU", "ROCm", "Compiler", "StaticFDBSync", "Receipt"), receipts)
    most = None if all_entries else WORST_SHAPES
    headings = ("DB", "Slowdown", "Key", "Winner")
    yield table("Worst shapes", headings, worst_shapes(changes)[:most], _loss_row, folded=True)
    for delta in changes.dbs:
        yield from _folded(delta, most)


def worst_shapes(changes: Changes) -> list[tuple[str, LostWinner]]:
    """The worst first, each with the first DB that has it. Emptied lines come last."""
    losses = [(delta.db, lost) for delta in changes.dbs for lost in delta.losses]
    for db, causes in changes.planned.items():
        losses += [(db, lost) for cause in causes for lost in cause.worst_shapes]
    first_db = {lost: db for db, lost in reversed(losses)}
    return [(first_db[lost], lost) for lost in by_slowdown(first_db)]


def marked_succession(lost: LostWinner) -> str:
    successor = code(lost.successor) if lost.successor else "nothing"
    if lost.successor == lost.solver:
        successor = "a slower time"
    if lost.doomed_by:
        successor += f", removed next by {code(lost.doomed_by)}"
    return f"{code(lost.solver)} to {successor}"


def _migration(note: MigrationNote, causes: Sequence[tuple[str, Cause]]) -> Iterator[Section]:
    links = " ".join(map(link, note.links[:_MOST_LINKS]))
    paragraphs = [
        f"### {code(note.id)}{' (new)' if note.is_new else ''}: {prose(note.title)}",
        f"{prose(note.reason)} {links}".strip(),
        fenced(note.rule, "toml"),
    ]
    yield Section("", ["\n\n".join(filter(None, paragraphs))], 1)
    rows = []
    for db, cause in causes:
        if cause.kind != "clean":
            cells = state_text(cause), effect(cause), cost(cause), rejections(cause)
            rows.append((code(db), *cells))
    headings = ["DB", "State", "Entries", "Cost"]
    if any(cause.rejections for _, cause in causes):
        headings.append("The test rejected them as")
    yield table("", headings, rows, lambda row: row[: len(headings)])
    remarks = list(_nearest_entries([cause for _, cause in causes]))
    if note.is_new and not rows:
        remarks.append("It matches nothing.")
    yield bullets("", remarks)


def _nearest_entries(causes: Sequence[Cause]) -> Iterator[str]:
    """DBs often hold the same shapes, so each side of a limit shows once: by its nearest entry."""
    sides = defaultdict(list)
    for cause in causes:
        for near in cause.near_thresholds:
            sides[near.size, near.limit, near.value > near.limit].append(near)
    for entries in sides.values():
        near = min(entries, key=lambda near: abs(near.value - near.limit))
        yield f"Nearest to {code(near.size)} {nearness(near)}: {code(near.key)}"


def _db_facts(delta: DbDelta) -> str:
    find, perf = entry_totals(delta)
    facts = [f"{code(delta.db)}: find entries {find}; perf entries {perf}"]
    if delta.is_new:
        facts.append("a new DB, so there is nothing to compare it with")
    elif not delta.changes:
        facts.append("only order or layout has changed")
    for renaming in delta.renamed:
        old = code(renaming.old)
        text = f"{counted(renaming.entries, 'entry')} renamed from {old} to {code(renaming.new)}"
        facts.append(f"{text}; times inherited: they were measured on {old}")
    facts += [*refresh_summary(delta), *winners_summary(delta), *gains_summary(delta)]
    return "\n  - ".join(facts)


def _receipt_row(db: str, receipt: ReceiptSummary) -> tuple[str, ...]:
    gpu = prose(receipt.device)
    if receipt.product:
        gpu += f" ({prose(receipt.product)})"
    if receipt.class_ != "hardware":
        gpu = f"**{receipt.class_}**: {gpu}"
    versions = (receipt.toolchain.get(part) for part in ("rocm", "compiler"))
    test = failure_counts(receipt.failing) if receipt.failing else "not run"
    toolchain = [code(version) if version else "unknown" for version in versions]
    return code(db), gpu, *toolchain, test, code(receipt.id)


def _loss_row(loss: tuple[str, LostWinner]) -> tuple[str, ...]:
    db, lost = loss
    slowdown = ratio(lost.slowdown) if lost.successor else "left empty"
    return code(db), slowdown, code(lost.key), marked_succession(lost)


def _folded(delta: DbDelta, most: int | None) -> Iterator[Section]:
    won_back = []
    for won in delta.won_back[:most]:
        if won.previous:
            won_back.append((ratio(won.speedup), *map(code, (won.key, won.previous, won.solver))))
    headings = ("Speed-up", "Key", "Was", "Now")
    yield table(f"Winners won back in {delta.db}", headings, won_back, folded=True)
    if most is None:
        by_solver = []
        for file in delta.files:
            by_solver += [(code(s), file.kind, text) for s, text in solver_rows(delta, file.file)]
        yield table(f"Solvers in {delta.db}", ("Solver", "DB", "Entries"), by_solver, folded=True)
        changes = sorted(shown_changes(delta), key=lambda change: change.migration is not None)
        columns = ("", "Key", "Solver", "Value", "Migration")
        yield table(f"Entries in {delta.db}", columns, changes, _entry_row, folded=True)


def _entry_row(change: EntryDelta) -> tuple[str, ...]:
    values = " to ".join(code(value) for value in (change.before, change.after) if value)
    migration = code(change.migration) if change.migration else "**none**"
    if change.renamed_to:
        solvers = f"{code(change.solver)} to {code(change.renamed_to)}"
        return "~", code(change.key), solvers, values, migration
    return SIGNS[change.action], code(change.key), code(change.solver), values, migration
