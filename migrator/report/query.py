"""`query` for a terminal."""

from collections.abc import Iterator
from typing import Any

from migrator.commands.query import Answer
from migrator.report.terminal import WIDTH, Line, Painted, table, wrapped
from migrator.review.query import DbAnswer, MatchedEntry
from migrator.support.words import counted

_MOST_GROUPS = 20


def query_lines(answer: Answer, everything: bool) -> Iterator[Line]:
    """Unless `everything` is asked for, long lists and long texts are cut."""
    matching = [db for db in answer.dbs if db.count or db.undecided]
    for position, db in enumerate(matching):
        if position:
            yield ""
        yield from _db(db, everything)
    if others := [db.db for db in answer.dbs if db not in matching]:
        yield from wrapped(f"No entry matches in {', '.join(others)}.")


def _db(db: DbAnswer, everything: bool) -> Iterator[Line]:
    summary = counted(db.count, "entry")
    if db.failing is not None:
        summary += f", {db.failing:,} failing"
    if db.undecided:
        summary += f"; {db.undecided:,} more undecided"
    yield [Painted(db.db, "cyan"), f": {summary}"]
    if db.groups:
        yield from _groups(db, everything)
    if db.entries:
        yield ""
    for entry in db.entries:
        yield from _entry(entry, everything)
    if 0 < len(db.entries) < db.count:
        yield f"  and {db.count - len(db.entries):,} more; --entries lists them all"


def _groups(db: DbAnswer, everything: bool) -> Iterator[Line]:
    names = list(db.groups[0].values)
    counts = ["entries"] if db.failing is None else ["failing", "passing"]
    groups = db.groups if everything else db.groups[:_MOST_GROUPS]
    rows = [[*counts, *names]]
    for group in groups:
        numbers = [group.count]
        if group.failing is not None:
            numbers = [group.failing, group.count - group.failing]
        rows.append(list(map(_text, [*numbers, *group.values.values()])))
    for row in table(rows, ">" * len(counts) + "<" * len(names), "  "):
        yield _cut(row, everything)
    if rest := len(db.groups) - len(groups):
        yield f"  and {counted(rest, 'more group')}; --entries lists them all"


def _entry(entry: MatchedEntry, everything: bool) -> Iterator[Line]:
    verdict: list[str | Painted] = []
    if entry.failing is not None:
        verdict = [Painted("fails  ", "red") if entry.failing else Painted("passes ", "green")]
    yield ["  ", *verdict, entry.key]
    yield f"    {entry.solver}, {entry.time} ms, workspace {_text(entry.workspace)}"
    if sizes := entry.sizes:
        yield f"    max_elements {sizes['max_elements']:,}, max_bytes {sizes['max_bytes']:,}"
    if entry.config:
        yield _cut(f"    {entry.config}", everything)


def _text(value: Any) -> str:
    if value is None:
        return "undecided"
    if type(value) is int:
        return f"{value:,}"
    return str(value) or "''"


def _cut(row: str, everything: bool) -> str:
    """The end stays, since a config's split-K is there."""
    if everything or len(row) <= WIDTH:
        return row
    return f"{row[: WIDTH - 23]}...{row[-20:]}"
