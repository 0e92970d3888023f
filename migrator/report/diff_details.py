"""The folded part of a PR description: each DB's files, solvers and entries."""

from collections.abc import Iterator

from migrator.changes.slowdowns import LostWinner
from migrator.report.delta import (
    SIGNS,
    counts_text,
    entries_text,
    histogram_rows,
    ratio,
    shown_changes,
    solver_rows,
)
from migrator.report.markdown import Section, code, table
from migrator.report.terminal import short
from migrator.review.delta import DbDelta, EntryDelta
from migrator.review.winners import WonBack

LOSS_HEADINGS = ("Slowdown", "Key", "Winner")
_EXAMPLES = 5


def detail_sections(delta: DbDelta, all_entries: bool) -> Iterator[Section]:
    most = None if all_entries else _EXAMPLES
    yield from _file_tables(delta)
    bins = list(histogram_rows(delta))
    yield table("Lines by slowdown", ("Slowdown", "Lines", ""), bins, _bar_row, folded=True)
    headings = ("Speed-up", "Key", "Was", "Now")
    won_back = table("Winners won back", headings, delta.won_back, _won_back_row, folded=True)
    yield won_back.cut_to(most)
    missing = [[code(entry)] for entry in delta.missing_perf]
    yield table("Without a perf entry", ("Entry",), missing, tuple, folded=True).cut_to(most)
    unmeasured = [[code(entry)] for entry in delta.unmeasured_winners]
    title = "Won by a time of zero or less"
    yield table(title, ("Entry",), unmeasured, tuple, folded=True).cut_to(most)
    if all_entries:
        yield table("Winners lost or slower", LOSS_HEADINGS, delta.losses, loss_row, folded=True)
        changes = sorted(shown_changes(delta), key=lambda change: change.migration is not None)
        columns = ("", "Key", "Solver", "Value", "Migration")
        yield table("Entries", columns, changes, _entry_row, folded=True)


def loss_row(lost: LostWinner) -> tuple[str, ...]:
    successor = code(lost.successor) if lost.successor else "nothing"
    if lost.successor == lost.solver:
        successor = "a slower time"
    if lost.doomed_by:
        successor += f", removed next by {code(lost.doomed_by)}"
    slowdown = ratio(lost.slowdown) if lost.successor else "left empty"
    return slowdown, code(lost.key), f"{code(lost.solver)} to {successor}"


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
    yield table("Files and digests", headings, by_file, tuple, folded=True)
    yield table("By solver", ("Solver", "DB", "Entries"), by_solver, tuple, folded=True)


def _bar_row(bin: tuple[str, str, str]) -> tuple[str, ...]:
    label, count, bar = bin
    return label, count, f"`{bar}`" if bar else ""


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
