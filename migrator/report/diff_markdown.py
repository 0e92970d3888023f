"""`diff` as a PR description: the summary first, the detail folded."""

from collections.abc import Iterator

from migrator.commands.diff import Diff, MigrationNote
from migrator.engine.summary import DbDelta
from migrator.report.delta import (
    SIGNS,
    backing,
    counts_text,
    histogram_rows,
    ratio,
    total,
    winners_summary,
)
from migrator.report.markdown import Section, bullets, code, fit, link, prose, table
from migrator.report.terminal import entry_counts, failure_counts, short
from migrator.support.words import counted, listed

# GitHub takes 65,536 characters. This leaves the author room for a few words.
_LIMIT = 60_000


def diff_markdown(diff: Diff) -> str:
    heading = (
        f"## MIOpen DB changes\n\n{counted(len(diff.dbs), 'DB')} changed since {code(diff.base)}.\n"
    )
    summary = table(
        "",
        (
            "DB",
            "Find entries",
            "Perf entries",
            "Winners lost",
            "Worst slowdown",
            "Evidence",
            "Unexplained",
        ),
        map(_summary_row, diff.dbs),
        len(diff.dbs),
        folded=False,
    )
    waiting = table(
        "### Still waiting",
        ("DB", "Needs", "Entries", "Migrations"),
        (
            (
                code(w.db),
                w.machine or "no GPU",
                f"{sum(w.migrations.values()):,}",
                ", ".join(f"{code(id)} ({n:,})" for id, n in w.migrations.items()),
            )
            for w in diff.waiting
        ),
        len(diff.waiting),
        folded=False,
    )
    migrations = bullets("### Migrations", [_migration(note) for note in diff.migrations])
    details = [section for delta in diff.dbs for section in _db_sections(delta)]
    return fit(
        heading,
        [
            summary,
            bullets("### Test results that need attention", list(_troubles(diff))),
            migrations,
            *details,
            waiting,
        ],
        _LIMIT,
    )


def _troubles(diff: Diff) -> Iterator[str]:
    for db in diff.troubled:
        if db.test:
            failing = counted(db.test.failing, "entry")
            since = "" if db.test.current else "; the files have changed since"
            yield f"{code(db.db)}: **{failing} still failing StaticFDBSync**, by receipt {code(db.test.receipt)}{since}"
        for found in db.disagreements:
            receipts = " and ".join(map(code, found.receipts))
            entries = listed(map(code, found.entries))
            parts = [
                f"{part} ({' / '.join(map(code, values))})"
                for part, values in found.toolchains.items()
            ]
            toolchains = (
                f"Their toolchains differ in {', '.join(parts)}"
                if parts
                else "Their toolchain is the same"
            )
            yield f"{code(db.db)}: **receipts {receipts} disagree** on {entries}. {toolchains}."


def _summary_row(delta: DbDelta) -> tuple[str, ...]:
    return (
        code(delta.db),
        counts_text(total(delta, "find")),
        counts_text(total(delta, "perf")),
        f"{len(delta.lost_winners):,}",
        ratio(delta.worst_slowdown),
        "; ".join(sorted({backing(cause) for cause in delta.causes})) or "none",
        f"**{delta.unexplained:,}**" if delta.unexplained else "0",
    )


def _migration(note: MigrationNote) -> str:
    reason = f"<br>{prose(note.reason)}" if note.reason else ""
    return " ".join([f"{code(note.id)}: {prose(note.title)}{reason}", *map(link, note.links[:5])])


def _db_sections(delta: DbDelta) -> Iterator[Section]:
    facts = [
        *(
            f"{code(c.migration)}: {entry_counts(c.entries, c.perf_entries)}, {backing(c)}"
            + "".join(f" {code(receipt)}" for receipt in c.receipts)
            for c in delta.causes
        ),
        *(
            f"StaticFDBSync: {failure_counts(failing)}, by receipt {code(id)}"
            for id, failing in delta.failing.items()
        ),
        *(
            f"**{counted(n, 'entry')} gated by {code(id)} removed outside the tool**"
            for id, n in delta.removed_outside.items()
        ),
        *(
            [f"**{counted(delta.unexplained, 'change')} that no migration explains**"]
            if delta.unexplained
            else []
        ),
        *winners_summary(delta),
        *(
            [f"**{counted(len(delta.missing_perf), 'tunable entry')} newly without a perf entry**"]
            if delta.missing_perf
            else []
        ),
    ]
    yield bullets(f"### {code(delta.db)}", facts or ["No entry changed, only order or layout."])
    files = [file for file in delta.files if file.before != file.after]
    file_rows = [
        (
            code(f.file),
            code(short(f.before)),
            code(short(f.after)),
            counts_text(f.entries),
            counts_text(f.lines),
        )
        for f in files
    ]
    yield table(
        "Files and digests", ("File", "Before", "After", "Entries", "Lines"), file_rows, len(files)
    )
    solver_rows = [
        (code(solver), f.kind, counts_text(counts))
        for f in files
        for solver, counts in f.by_solver.items()
    ]
    yield table("By solver", ("Solver", "DB", "Entries"), solver_rows, len(solver_rows))
    bars = [
        (label, count, f"`{bar}`" if bar else "") for label, count, bar in histogram_rows(delta)
    ]
    yield table("Slowdown", ("Slowdown", "Lines", ""), bars, len(bars))
    lost_rows = (
        (
            ratio(w.slowdown),
            code(w.key),
            code(w.solver),
            code(w.successor) if w.successor else "nothing",
            code(w.doomed_by) if w.doomed_by else "",
        )
        for w in delta.lost_winners
    )
    yield table(
        "Winners lost, worst first",
        ("Slowdown", "Key", "Was", "Now", "Removed next by"),
        lost_rows,
        len(delta.lost_winners),
    )
    yield table(
        "Without a perf entry",
        ("Entry",),
        ((code(entry),) for entry in delta.missing_perf),
        len(delta.missing_perf),
    )
    changes = sorted(delta.changes, key=lambda change: change.migration is not None)
    entry_rows = (
        (
            SIGNS[c.action],
            code(c.key),
            code(c.solver),
            " to ".join(code(value) for value in (c.before, c.after) if value),
            code(c.migration) if c.migration else "**none**",
        )
        for c in changes
    )
    yield table("Entries", ("", "Key", "Solver", "Value", "Migration"), entry_rows, len(changes))
