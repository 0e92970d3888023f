"""`diff` as a PR description: the summary first, the detail folded."""

from collections.abc import Iterator

from migrator.commands.diff import Diff, MigrationNote, WaitingDb
from migrator.engine.statuses import DisagreeingRuns, LastTest
from migrator.engine.summary import DbDelta, EntryDelta
from migrator.engine.winners import LostWinner, WonBack
from migrator.report.delta import (
    SIGNS,
    alarms,
    backing,
    counts_text,
    entries_text,
    gains_summary,
    histogram_rows,
    ratio,
    shown_changes,
    solver_rows,
    totals,
    winners_summary,
)
from migrator.report.markdown import Section, bullets, code, fit, link, prose, table
from migrator.report.terminal import entry_counts, failure_counts, short
from migrator.support.words import counted, listed

# GitHub takes 65,536 characters. This leaves the author room for a few words.
_LIMIT = 60_000
_SUMMARY_HEADINGS = (
    "DB",
    "Find entries",
    "Perf entries",
    "Winners lost",
    "Worst slowdown",
    "Evidence",
    "Unexplained",
)


def diff_markdown(diff: Diff) -> str:
    changed = f"{counted(len(diff.dbs), 'DB')} changed since {code(diff.base)}."
    sections = [
        table("", _SUMMARY_HEADINGS, diff.dbs, _summary_row, folded=False),
        bullets("### Rules that this change weakens", list(map(code, diff.weakenings))),
        bullets("### Test results that need attention", list(_troubles(diff))),
        bullets("### Migrations", [_migration(note) for note in diff.migrations]),
    ]
    for delta in diff.dbs:
        sections += _db_sections(delta)
    headings = ("DB", "Needs", "Entries", "Migrations")
    sections.append(table("### Still waiting", headings, diff.waiting, _waiting_row, folded=False))
    return fit(f"## MIOpen DB changes\n\n{changed}\n", sections, _LIMIT)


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


def _summary_row(delta: DbDelta) -> tuple[str, ...]:
    return (
        code(delta.db),
        *totals(delta),
        f"{len(delta.lost_winners):,}",
        ratio(delta.worst_slowdown),
        "; ".join(sorted({backing(cause) for cause in delta.causes})) or "none",
        f"**{delta.unexplained:,}**" if delta.unexplained else "0",
    )


def _migration(note: MigrationNote) -> str:
    text = f"{code(note.id)}: {prose(note.title)}"
    if note.reason:
        text += f"<br>{prose(note.reason)}"
    return " ".join([text, *map(link, note.links[:5])])


def _db_sections(delta: DbDelta) -> Iterator[Section]:
    facts = list(_facts(delta)) or ["No entry changed, only order or layout."]
    yield bullets(f"### {code(delta.db)}", facts)
    yield from _file_tables(delta)
    yield table("Slowdown", ("Slowdown", "Lines", ""), list(histogram_rows(delta)), _bar_row)
    headings = ("Slowdown", "Key", "Was", "Now", "Removed next by")
    yield table("Winners lost, worst first", headings, delta.lost_winners, _lost_winner_row)
    gain_headings = ("Speed-up", "Key", "Was", "Now")
    yield table("Winners won back, best first", gain_headings, delta.won_back, _won_back_row)
    yield table("Without a perf entry", ("Entry",), delta.missing_perf, lambda text: [code(text)])
    unexplained_first = sorted(
        shown_changes(delta), key=lambda change: change.migration is not None
    )
    headings = ("", "Key", "Solver", "Value", "Migration")
    yield table("Entries", headings, unexplained_first, _entry_row)


def _facts(delta: DbDelta) -> Iterator[str]:
    for cause in delta.causes:
        counts = entry_counts(cause.entries, cause.perf_entries)
        evidence = " ".join([backing(cause), *map(code, cause.receipts)])
        yield f"{code(cause.migration)}: {counts}, {evidence}"
    for id, failing in delta.failing.items():
        yield f"StaticFDBSync: {failure_counts(failing)}, by receipt {code(id)}"
    for id, count in delta.removed_outside.items():
        yield f"**{counted(count, 'entry')} gated by {code(id)} removed outside the tool**"
    if delta.unexplained:
        yield f"**{counted(delta.unexplained, 'change')} that no migration explains**"
    for renaming in delta.renamed:
        old = code(renaming.old)
        text = f"{counted(renaming.entries, 'entry')} renamed from {old} to {code(renaming.new)}"
        yield f"{text}; times inherited: they were measured on {old}"
    yield from winners_summary(delta)
    yield from gains_summary(delta)
    yield from (f"**{alarm}**" for alarm in alarms(delta))


def _file_tables(delta: DbDelta) -> Iterator[Section]:
    by_file = []
    by_solver = []
    for file in delta.files:
        if file.before == file.after:
            continue
        digests = code(short(file.before)), code(short(file.after))
        entries = entries_text(change for change in delta.changes if change.file == file.file)
        by_file.append((code(file.file), *digests, entries, counts_text(file.lines)))
        for solver, counts in solver_rows(delta, file.file):
            by_solver.append((code(solver), file.kind, counts))
    headings = ("File", "Before", "After", "Entries", "Lines")
    yield table("Files and digests", headings, by_file, tuple)
    yield table("By solver", ("Solver", "DB", "Entries"), by_solver, tuple)


def _bar_row(bin: tuple[str, str, str]) -> tuple[str, ...]:
    label, count, bar = bin
    return label, count, f"`{bar}`" if bar else ""


def _lost_winner_row(lost: LostWinner) -> tuple[str, ...]:
    successor = code(lost.successor) if lost.successor else "nothing"
    doomed_by = code(lost.doomed_by) if lost.doomed_by else ""
    return ratio(lost.slowdown), code(lost.key), code(lost.solver), successor, doomed_by


def _entry_row(change: EntryDelta) -> tuple[str, ...]:
    values = " to ".join(code(value) for value in (change.before, change.after) if value)
    migration = code(change.migration) if change.migration else "**none**"
    if change.renamed_to:
        solvers = f"{code(change.solver)} to {code(change.renamed_to)}"
        return "~", code(change.key), solvers, values, migration
    return SIGNS[change.action], code(change.key), code(change.solver), values, migration


def _won_back_row(won: WonBack) -> tuple[str, ...]:
    previous = code(won.previous) if won.previous else "nothing"
    return ratio(won.speedup), code(won.key), previous, code(won.solver)
