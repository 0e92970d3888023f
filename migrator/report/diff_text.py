"""`diff` and `plan` for a terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from migrator.commands.plan import Plan
from migrator.engine.preview import DbPlan, PlannedMigration
from migrator.engine.summary import DbDelta
from migrator.report.delta import (
    backing,
    change_text,
    counts_text,
    histogram_rows,
    ratio,
    succession,
    total,
    winners_summary,
)
from migrator.report.terminal import (
    Line,
    Painted,
    entry_counts,
    failure_counts,
    short,
    table,
    wrapped,
)
from migrator.support.words import counted

if TYPE_CHECKING:
    from migrator.commands.diff import Diff

_EXAMPLES = 5


def diff_lines(diff: "Diff", all_entries: bool = False) -> Iterator[Line]:
    if not diff.dbs:
        yield f"No DB has changed since {diff.base}."
    for delta in diff.dbs:
        yield _heading(delta)
        yield from table(
            (
                (c.migration, f"{c.entries:,} find", f"{c.perf_entries:,} perf", backing(c))
                for c in delta.causes
            ),
            "<>><",
            "  ",
        )
        for receipt, failing in delta.failing.items():
            yield f"  StaticFDBSync: {failure_counts(failing)}, by receipt {receipt}"
        if delta.unexplained:
            yield [
                Painted(
                    f"  {counted(delta.unexplained, 'change')} that no migration explains", "yellow"
                )
            ]
        for id, count in delta.removed_outside.items():
            yield [
                Painted(
                    f"  {counted(count, 'entry')} gated by {id} removed outside the tool", "red"
                )
            ]
        yield from _analysis(delta, all_entries)
        if not all_entries:
            yield from _examples(
                "Unexplained", [change_text(c) for c in delta.changes if not c.migration]
            )
        yield ""
    for db in diff.troubled:
        if db.test:
            yield from wrapped(f"{db.db}: {db.test.describe()}")
        for disagreement in db.disagreements:
            yield from wrapped(f"{db.db}: {disagreement.message}")
    if diff.waiting:
        yield "Still waiting:"
        rows = (
            (
                w.db,
                counted(len(w.migrations), "migration"),
                counted(sum(w.migrations.values()), "entry"),
                w.machine or "",
            )
            for w in diff.waiting
        )
        yield from table(rows, "<>><", "  ")


def plan_lines(plan: Plan, all_entries: bool = False) -> Iterator[Line]:
    for db in plan.dbs:
        yield from _db_plan(db, all_entries)
        yield ""
    yield (
        f"Wrote the resulting files to {plan.out}. No DB was changed."
        if plan.out
        else "Nothing was written."
    )


def _db_plan(db: DbPlan, all_entries: bool) -> Iterator[Line]:
    yield _heading(db.delta) if db.delta.changes else f"{db.db}: nothing to change"
    if db.drift:
        yield [Painted("  drift", "red"), f": run `migrate adopt --db {db.db}` before applying"]
    for migration in db.migrations:
        yield from _planned(migration, all_entries)
    if db.delta.changes:
        yield from _analysis(db.delta, all_entries)


def _planned(migration: PlannedMigration, all_entries: bool) -> Iterator[Line]:
    effect = "no entry"
    if migration.hindrance:
        effect = f"cannot run: {migration.hindrance}"
    elif migration.entries:
        effect = entry_counts(migration.entries, migration.perf_entries)
        effect += (
            f", {counted(migration.winners_lost, 'winner')} lost" if migration.winners_lost else ""
        )
        effect += (
            f" ({migration.successors_doomed} to an entry that goes next)"
            if migration.successors_doomed
            else ""
        )
    yield from wrapped(f"{migration.id}: {effect}", "  ", "    ")
    yield from wrapped(migration.title, "    ")
    for note in migration.notes:
        yield from wrapped(f"note: {note}", "    ")
    for kept in migration.undecided if all_entries else ():
        yield f"    ? {kept.key} {kept.solver} ({kept.reason})"
    for near in migration.near_thresholds:
        side = f"{abs(near.value - near.limit):,} {'over' if near.value > near.limit else 'under'}"
        yield f"    nearest to {near.size} {near.limit:,}, {side}, {'matched' if near.matched else 'kept'}:"
        yield f"      {near.key}"


def _heading(delta: DbDelta) -> Line:
    if not delta.changes:
        return [Painted(delta.db, "cyan"), ": no entry changed, only order or layout"]
    find, perf = (counts_text(total(delta, kind)) for kind in ("find", "perf"))
    return [Painted(delta.db, "cyan"), f": find entries {find}; perf entries {perf}"]


def _analysis(delta: DbDelta, all_entries: bool) -> Iterator[Line]:
    for file in delta.files:
        if file.before != file.after:
            yield ""
            yield f"  {file.file}  {short(file.before)} -> {short(file.after)}"
            yield f"    lines: {counts_text(file.lines)}"
            yield from table(
                ((solver, counts_text(counts)) for solver, counts in file.by_solver.items()),
                "<>",
                "    ",
            )
    if delta.lost_winners:
        yield ""
        yield from (f"  {sentence}" for sentence in winners_summary(delta))
        yield from table(histogram_rows(delta), "<><", "    ")
        ranked = [lost for lost in delta.lost_winners if lost.successor]
        for lost in ranked if all_entries else ranked[:_EXAMPLES]:
            yield f"  {ratio(lost.slowdown):>9}  {lost.key}"
            yield from wrapped(succession(lost), " " * 13)
    yield from _examples("Left empty", delta.emptied_keys, all_entries)
    yield from _examples("Tunable, and newly without a perf entry", delta.missing_perf, all_entries)
    if all_entries:
        changes = [f"{change_text(c)}  ({c.migration or 'unexplained'})" for c in delta.changes]
        yield from _examples("Entries", changes, all_entries)


def _examples(title: str, rows: Sequence[str], all_entries: bool = False) -> Iterator[Line]:
    if rows:
        shown = rows if all_entries else rows[:_EXAMPLES]
        yield ""
        yield f"  {title}: {len(rows):,}"
        yield from (f"    {row}" for row in shown)
        if len(shown) < len(rows):
            yield f"    and {len(rows) - len(shown):,} more; --entries lists all"
