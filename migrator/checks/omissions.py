"""What a change forgets: a DB that it leaves waiting, and entries that it adds to the waiting."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from attrs import evolve

from migrator.checks.finding import Finding, Severity, finding_on
from migrator.engine import next_step
from migrator.engine.assessment import Assessment, assess
from migrator.engine.status import WAITING
from migrator.errors import InputError
from migrator.review.comparison import BaseComparison
from migrator.rules.migration import Migration, today
from migrator.support.words import counted

_UNFINISHED = ("pending", "verified", "undecided")
_SUGGESTED_DELAY = timedelta(days=30)


def left_behind(
    comparison: BaseComparison, assessments: Sequence[Assessment], severity: Severity
) -> Iterator[Finding]:
    db = comparison.now
    waiting = [each for each in assessments if each.state in _UNFINISHED and not each.is_deferred]
    waited = _waiting_in_base(comparison) if waiting else []
    for each in waiting:
        migration = each.migration
        earlier = [m for m in waited if migration.id == m.id or migration.checksum == m.checksum]
        if not earlier:
            kind, problem = "left-behind", "this change leaves the DB behind"
        elif earlier[0].deferral(db.name) and not migration.deferral(db.name):
            kind, problem = "deferral-removed", "its deferral is gone"
        else:
            continue
        message = f"{problem}: {each.status().describe()}"
        step = next_step.or_defer(each.next_step, db.workspace.relative(migration.path))
        items = [change.name for change in each.alone.to_confirm]
        found = finding_on(db, kind, message, step, severity, migration=migration.id, items=items)
        yield evolve(found, can_be_deferred=True)


def more_entries(
    comparison: BaseComparison, assessments: Sequence[Assessment], severity: Severity
) -> Iterator[Finding]:
    """A deferral was a promise to clean what was there, so it covers these only in a new DB."""
    db = comparison.now
    is_new = not comparison.base.raw
    for each in assessments:
        if each.state not in _UNFINISHED or (is_new and each.is_deferred):
            continue
        changes = each.alone.changes.entries
        matched = {c.name for c in changes if c.action in ("removed", "changed", "config-dropped")}
        if matched and not is_new:
            before = comparison.base_by_todays_rules.planner.plan(each.migration)
            matched.difference_update(change.name for change in before.changes.entries)
        brought = sorted(name for name in matched if not comparison.attribution.has_written(name))
        if not brought or not each.next_step:
            continue
        id = each.migration.id
        file = brought[0].file
        kind, source = "more-entries", "this change"
        if file not in comparison.base.raw:
            kind, source = "new-file", f"the new file {file}"
        message = f"{source} brings {counted(len(brought), 'entry')} gated by {id}"
        step = f"{each.next_step.text} Or leave those entries out of the new files."
        if is_new:
            step = next_step.or_defer(each.next_step, db.workspace.relative(each.migration.path))
        path = db.workspace.relative(db.files.paths[file])
        found = finding_on(
            db, kind, message, step, severity, migration=id, items=brought, file=path
        )
        yield evolve(found, can_be_deferred=is_new)


def with_deferrals(findings: list[Finding]) -> list[Finding]:
    """The findings, with a `[[defer]]` for all the DBs that are left of each migration."""
    wanting = [f for f in findings if f.severity == "error" and f.can_be_deferred]
    completed = []
    for finding in findings:
        if finding in wanting:
            dbs = dict.fromkeys(f'"{f.db}"' for f in wanting if f.migration == finding.migration)
            rows = (
                "[[defer]]",
                f"archs = [{', '.join(dbs)}]",
                f"until = {today() + _SUGGESTED_DELAY}",
                'reason = "No run on these GPUs yet."',
            )
            finding = evolve(finding, paste="\n".join(rows))
        completed.append(finding)
    return completed


def _waiting_in_base(comparison: BaseComparison) -> list[Migration]:
    """A base that cannot be read excuses nothing."""
    try:
        earlier = assess(comparison.base)
        return [each.migration for each in earlier if each.state in WAITING]
    except InputError:
        return []
