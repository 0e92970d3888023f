"""`check`'s findings on a DB's content: those that take no GPU."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from migrator.changes import consistency
from migrator.changes.changeset import EntryName
from migrator.checks.finding import Finding, finding_on, unless_strict
from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import is_find_file
from migrator.engine.context import DbContext
from migrator.engine.last_test import has_every_config
from migrator.engine.next_step import DRAFT_AND_VERIFY, adopt
from migrator.review.comparison import BaseComparison
from migrator.review.winners import unmeasured_winners
from migrator.support.words import counted, listed


def all_inconsistencies(db: DbContext, strict: bool) -> Iterator[Finding]:
    database = db.database
    if not has_every_config(db):
        if consistency.lacks_perf_db(database):
            yield _no_perf_db(db, strict)
        missing = consistency.missing_configs(database, _once_tuned(db))
        yield from _missing_configs(db, missing, strict)
    yield from _repeats(db, consistency.repeated_solvers(database), strict)
    yield from _repeated_algorithms(db, consistency.with_repeated_algorithms(database), strict)
    yield from _bad_joins(db, None, strict)


def new_inconsistencies(comparison: BaseComparison, strict: bool) -> Iterator[Finding]:
    db = comparison.now
    before = comparison.base.database
    yield from _repeats(db, consistency.newly_repeated_solvers(comparison.lines), strict)
    if names := consistency.with_repeated_algorithms(db.database):
        new = set(names).difference(consistency.with_repeated_algorithms(before))
        yield from _repeated_algorithms(db, sorted(new), strict)
    yield from _bad_joins(db, before, strict)
    yield from _unmeasured_winners(comparison, strict)
    if has_every_config(db):
        return
    if not consistency.lacks_perf_db(db.database):
        missing = consistency.newly_missing_configs(
            before, db.database, comparison.lines, _once_tuned(db)
        )
        yield from _missing_configs(db, missing, strict)
    elif not consistency.lacks_perf_db(before):
        yield _no_perf_db(db, strict)


def join_findings(
    db: str, file: str, joins: consistency.BadJoins, strict: bool, then: str = ""
) -> Iterator[Finding]:
    """For a system DB's file or a user's. `then` ends the next step."""
    about = partial(Finding, db=db, file=file)
    for number, key in joins.run_together.items():
        yield about(
            kind="run-together",
            line=number,
            message=f"line {number} of {Path(file).name} is two records run together",
            next_step="MIOpen loses the second shape, and takes its entries for the first's. "
            f"Start a new line at the second key{then}.",
            items=(key,),
        )
    if hidden := joins.hidden:
        yield about(
            kind="duplicate-keys",
            severity=unless_strict(strict),
            line=min(hidden),
            message=f"{counted(len(set(hidden.values())), 'key')} on a second line of "
            f"{Path(file).name}, which MIOpen never reads: line {listed(map(str, hidden))}",
            next_step=f"Those lines have no effect. Keep one line for each key{then}.",
            items=tuple(sorted(set(hidden.values()))),
        )


def _bad_joins(db: DbContext, before: Database | None, strict: bool) -> Iterator[Finding]:
    then = f", then run `{adopt(db.name.base).command}`"
    for file, joins in consistency.new_bad_joins(before, db.database).items():
        path = db.workspace.relative(db.files.paths[file])
        yield from join_findings(db.name.base, path, joins, strict, then)


def _unmeasured_winners(comparison: BaseComparison, strict: bool) -> Iterator[Finding]:
    """Real DBs hold hundreds already, so only new ones count."""
    db = comparison.now
    lines = (line for line in comparison.lines if is_find_file(line.file))
    if entries := unmeasured_winners(lines, comparison.attribution):
        message = f"{counted(len(entries), 'line')} now won by a time of zero or less"
        step = (
            "Nobody measured that, and MIOpen picks it over every real time. "
            "Tune those shapes again or put their old lines back, "
            f"then run `{adopt(db.name.base).command}`."
        )
        yield finding_on(db, "unmeasured", message, step, unless_strict(strict), items=entries)


def _no_perf_db(db: DbContext, strict: bool) -> Finding:
    message = "its perf-db is missing, and it has tunable solvers"
    step = f"Add {db.name.perf_file}.bz2, then run `{adopt(db.name.base).command}`."
    return finding_on(db, "no-perf-db", message, step, unless_strict(strict))


def _missing_configs(
    db: DbContext, entries: Sequence[EntryName], strict: bool
) -> Iterator[Finding]:
    if not entries:
        return
    taken_by = _configs_taken(db)
    by_migration = defaultdict(list)
    for name in entries:
        by_migration[taken_by.get((perf_key_of(name.key) or "", name.solver))].append(name)
    base = db.name.base
    drop = f"`{DRAFT_AND_VERIFY}`, then `migrate apply --db {base}`"
    for id, names in by_migration.items():
        count = counted(len(names), "tunable entry")
        if id:
            # One branch dropped an entry with its config, while another added a sibling key.
            message = f"{count} whose perf entry went with {id}"
            steps = f"`migrate revert {id} --db {base}`, then `migrate apply --db {base}`"
            step = f"To bring it back, run {steps}."
            yield finding_on(db, "lost-config", message, step, migration=id, items=names)
        else:
            message = f"{count} with no perf entry"
            step = f"Add their perf entries, or drop them: on {db.name.machine}, run {drop}."
            yield finding_on(db, "no-config", message, step, unless_strict(strict), items=names)


def _once_tuned(db: DbContext) -> set[str]:
    changes = (change for record in db.ledger.changes() for change in record.entries)
    return {change.solver for change in changes if change.config}


def _configs_taken(db: DbContext) -> dict[tuple[str, str], str | None]:
    """By perf key and solver, the migration that removed a config along with another entry."""
    taken: dict[tuple[str, str], str | None] = {}
    for event in db.ledger.applied():
        for change in db.ledger.changes_of(event).entries:
            if change.action == "removed" and change.config:
                taken[perf_key_of(change.key) or "", change.solver] = event.migration
    return taken


def _repeats(db: DbContext, entries: Sequence[EntryName], strict: bool) -> Iterator[Finding]:
    if not entries:
        return
    lines = consistency.line_count(entries)
    message = f"{counted(lines, 'line')} {'repeats' if lines == 1 else 'repeat'} a solver"
    step = 'Add a migration with one operation, kind = "dedupe". Then verify and apply it.'
    yield finding_on(db, "repeated", message, step, unless_strict(strict), items=entries)


def _repeated_algorithms(
    db: DbContext, entries: Sequence[EntryName], strict: bool
) -> Iterator[Finding]:
    if not entries:
        return
    lines = counted(consistency.line_count(entries), "legacy line")
    step = (
        "Releases that go by algorithm read only the first, and today's read both, so `dedupe` "
        f"leaves them. Tune those shapes again, then run `{adopt(db.name.base).command}`."
    )
    message = f"an algorithm is repeated on {lines}"
    yield finding_on(db, "repeated", message, step, unless_strict(strict), items=entries)
