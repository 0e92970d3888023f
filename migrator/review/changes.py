"""What a change does to the DBs, and what it sets out to do. `diff` and `check` share it."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import frozen

from migrator.engine.assessment import assess
from migrator.review.base import Base
from migrator.review.comparison import BaseComparison
from migrator.review.delta import DbDelta
from migrator.review.effects import Cause, planned_cause
from migrator.rules.graph import MigrationGraph


@frozen
class MigrationNote:
    """What a migration's author says of it. `rule` is its operations, as they were written."""

    id: str
    title: str
    reason: str
    links: tuple[str, ...]
    rule: str = ""
    is_new: bool = False


@frozen
class Changes:
    """What has changed since `base`.

    `dbs` holds only those whose text differs. `planned` holds, by DB, what the migrations that the
    change adds or alters have yet to do. `migrations` are those that either is about.
    """

    base: str
    dbs: tuple[DbDelta, ...]
    planned: dict[str, tuple[Cause, ...]]
    migrations: tuple[MigrationNote, ...]


class DbChange(NamedTuple):
    """One DB's share."""

    db: str
    delta: DbDelta | None
    planned: tuple[Cause, ...]


def db_change(comparison: BaseComparison, watch_thresholds: bool) -> DbChange:
    db = comparison.now
    planned = []
    for assessment in assess(db) if comparison.altered and db.raw else ():
        if assessment.migration.id in comparison.altered and assessment.state != "applied":
            planned.append(planned_cause(assessment, watch_thresholds))
    return DbChange(db.name.base, comparison.delta(watch_thresholds), tuple(planned))


def changes_since(base: Base, graph: MigrationGraph, shares: Sequence[DbChange]) -> Changes:
    deltas = [share.delta for share in shares if share.delta]
    planned = {share.db: share.planned for share in shares if share.planned}
    cited = {cause.migration for delta in deltas for cause in delta.causes}
    cited.update(cause.migration for causes in planned.values() for cause in causes)
    notes = []
    for each in graph:
        if each.id in cited or not base.has_rule(each):
            rule = each.rule_as_written()
            is_new = not base.graph.get(each.id)
            notes.append(MigrationNote(each.id, each.title, each.reason, each.links, rule, is_new))
    return Changes(base.revision, tuple(deltas), planned, tuple(notes))
