"""`diff` and `plan` for a terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from migrator.commands.plan import Plan
from migrator.report.delta import (
    alarms,
    change_text,
    cost,
    counts_text,
    effect,
    entry_totals,
    gains_summary,
    histogram_rows,
    nearness,
    ratio,
    refresh_summary,
    rejections,
    shown_changes,
    slowdown_summary,
    solver_rows,
    state_text,
    succession,
    winners_summary,
)
from migrator.report.terminal import (
    EXAMPLES,
    Line,
    Painted,
    entry_counts,
    failure_counts,
    first_few,
    short,
    table,
    wrapped,
)
from migrator.review.delta import DbDelta
from migrator.review.effects import Cause
from migrator.review.preview import DbPlan, PlannedMigration
from migrator.support.words import counted

if TYPE_CHECKING:
    from migrator.commands.diff import Diff
    from migrator.review.changes import MigrationNote


def diff_lines(diff: "Diff", all_entries: bool = False, verbose: bool = False) -> Iterator[Line]:
    for notice in diff.notices:
        yield from wrapped(f"For review: {notice}")
    if not diff.dbs:
        yield f"No DB has changed since {diff.base}."
    for delta in diff.dbs:
        yield from _db_diff(delta, all_entries)
        yield from _details(delta) if verbose else ()
        yield ""
    for note in diff.migrations:
        yield from _to_come(note, diff.planned)
    for weakening in diff.weakenings:
        yield from wrapped(f"Weakened: {weakening}")
    for db in diff.troubled:
        if db.test:
            yield from wrapped(f"{db.db}: {db.test.describe()}")
        for disagreement in db.disagreements:
            yield from wrapped(f"{db.db}: {disagreement.message}")
    if diff.waiting:
        yield "Still waiting:"
    rows = []
    for waiting in diff.waiting:
        migrations = counted(len(waiting.migrations), "migration")
        entries = counted(sum(waiting.migrations.values()), "entry")
        rows.append((waiting.db, migrations, entries, waiting.machine or ""))
    yield from table(rows, "<>><", "  ")


def plan_lines(plan: Plan, all_entries: bool = False, verbose: bool = False) -> Iterator[Line]:
    for db in plan.dbs:
        yield from _db_plan(db, all_entries)
        yield from _details(db.delta) if verbose else ()
        yield ""
    if plan.out:
        yield f"Wrote the resulting files to {plan.out}. No DB was changed."
    else:
        yield "Nothing was written."


def _to_come(note: "MigrationNote", planned: dict[str, tuple[Cause, ...]]) -> Iterator[Line]:
    rows = []
    for db, causes in planned.items():
        for cause in causes:
            if cause.migration == note.id and cause.kind != "clean":
                rows.append((db, state_text(cause), effect(cause), cost(cause)))
    if rows:
        yield from wrapped(f"To come from {note.id}: {note.title}")
        yield from table(rows, "<<><", "  ")


def _db_diff(delta: DbDelta, all_entries: bool) -> Iterator[Line]:
    yield _heading(delta)
    for cause in delta.causes:
        text = f"{cause.migration}: {effect(cause)}; {state_text(cause)}"
        if cause.rejections:
            text += f"; rejected as {rejections(cause)}"
        yield from wrapped(text, "  ")
    for receipt, failing in delta.failing.items():
        yield f"  StaticFDBSync: {failure_counts(failing)}, by receipt {receipt}"
    for sentence in refresh_summary(delta):
        yield from wrapped(sentence, "  ")
    is_unexplained = delta.unexplained and not delta.is_new and not delta.refresh
    if is_unexplained:
        changes = counted(delta.unexplained, "change")
        yield [Painted(f"  {changes} that no migration explains", "yellow")]
    for id, count in delta.removed_outside.items():
        entries = counted(count, "entry")
        yield [Painted(f"  {entries} gated by {id} removed outside the tool", "red")]
    for alarm in alarms(delta):
        yield [Painted(f"  {alarm}", "red")]
    yield from _analysis(delta, all_entries)
    if is_unexplained and not all_entries:
        unexplained = [
            change_text(change) for change in shown_changes(delta) if not change.migration
        ]
        yield from _examples("Unexplained", unexplained)


def _db_plan(db: DbPlan, all_entries: bool) -> Iterator[Line]:
    yield _heading(db.delta) if db.delta.changes else f"{db.db}: nothing to change"
    if db.drift:
        yield [Painted("  drift", "red"), f": run `migrate adopt --db {db.db}` before applying"]
    for migration in db.migrations:
        yield from _planned(migration, all_entries)
    if db.delta.changes:
        yield from _analysis(db.delta, all_entries)


def _planned(migration: PlannedMigration, all_entries: bool) -> Iterator[Line]:
    yield from wrapped(f"{migration.id}: {_effect(migration)}", "  ", "    ")
    yield from wrapped(migration.title, "    ")
    for note in migration.notes:
        yield from wrapped(f"note: {note}", "    ")
    if all_entries:
        for kept in migration.undecided:
            yield f"    ? {kept.key} {kept.solver} ({kept.reason})"
    for near in migration.near_thresholds:
        yield f"    nearest to {near.size} {nearness(near)}:"
        yield f"      {near.key}"


def _effect(migration: PlannedMigration) -> str:
    if migration.hindrance:
        return f"cannot run: {migration.hindrance}"
    if not migration.entries and not migration.perf_entries:
        return "no entry"
    effect = entry_counts(migration.entries, migration.perf_entries)
    if migration.winners_lost:
        effect += f", {counted(migration.winners_lost, 'winner')} lost"
    if migration.successors_doomed:
        effect += f" ({migration.successors_doomed} to an entry that goes next)"
    return effect


def _heading(delta: DbDelta) -> Line:
    if not delta.changes:
        return [Painted(delta.db, "cyan"), ": no entry changed, only order or layout"]
    find, perf = entry_totals(delta)
    novelty = "a new DB; " if delta.is_new else ""
    return [Painted(delta.db, "cyan"), f": {novelty}find entries {find}; perf entries {perf}"]


def _details(delta: DbDelta) -> Iterator[Line]:
    for file in delta.files:
        if file.before != file.after:
            yield ""
            yield f"  {file.file}  {short(file.before)} -> {short(file.after)}"
            yield f"    lines: {counts_text(file.lines)}"
            yield from table(solver_rows(delta, file.file), "<>", "    ")
    if delta.slowdown_histogram:
        yield from ("", "  Lines by slowdown:")
        yield from table(histogram_rows(delta), "<><", "    ")


def _analysis(delta: DbDelta, all_entries: bool) -> Iterator[Line]:
    if not delta.refresh:
        find_files = (file.file for file in delta.files if file.kind == "find")
        if rows := solver_rows(delta, *find_files):
            yield from ("", "  Find entries by solver:", *table(rows, "<>", "    "))
    if delta.renamed:
        yield ""
    for renaming in delta.renamed:
        yield f"  renamed {renaming.old} -> {renaming.new}: {counted(renaming.entries, 'entry')}"
        yield f"    times inherited: they were measured on {renaming.old}"
    if delta.won_back:
        yield ""
        yield from (f"  {sentence}" for sentence in gains_summary(delta))
        faster = [line for line in delta.won_back if line.previous]
        for won in faster if all_entries else faster[:EXAMPLES]:
            yield f"  {ratio(won.speedup):>9}  {won.key}"
            yield from wrapped(f"{won.previous} -> {won.solver}", " " * 13)
    if delta.losses:
        yield ""
        sentences = [*slowdown_summary(delta), *winners_summary(delta)]
        yield from (f"  {sentence}" for sentence in sentences)
        ranked = [lost for lost in delta.losses if lost.successor]
        for lost in ranked if all_entries else ranked[:EXAMPLES]:
            yield f"  {ratio(lost.slowdown):>9}  {lost.key}"
            yield from wrapped(succession(lost), " " * 13)
    yield from _examples("Won by a time of zero or less", delta.unmeasured_winners, all_entries)
    yield from _examples("Left empty", delta.emptied_keys, all_entries)
    yield from _examples("Tunable, and newly without a perf entry", delta.missing_perf, all_entries)
    yield from _examples("Newly repeated", delta.repeated, all_entries)
    if all_entries:
        changes = [
            f"{change_text(c)}  ({c.migration or 'unexplained'})" for c in shown_changes(delta)
        ]
        yield from _examples("Entries", changes, all_entries)


def _examples(title: str, rows: Sequence[str], all_entries: bool = False) -> Iterator[Line]:
    if rows:
        yield from ("", f"  {title}: {len(rows):,}")
        yield from first_few(rows, None if all_entries else EXAMPLES, "    ", "--entries")
