"""What a change does by choice. It passes, but a reviewer has to see it first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from migrator.review.comparison import BaseComparison
from migrator.review.outside import OutsideChanges
from migrator.rules.graph import MigrationGraph
from migrator.state.policy import RETIREMENT
from migrator.support.words import counted, listed


class Notice(NamedTuple):
    """One such choice, the file in which it shows, and the DBs that it is about."""

    kind: str
    text: str
    file: Path
    dbs: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.text} ({listed(self.dbs)})"


def notices(comparison: BaseComparison) -> list[Notice]:
    found = [*_declared_loss(comparison), *_retirements(comparison)]
    if comparison.now.raw:
        found += [*_deferrals(comparison), *_scopes(comparison)]
    return [notice._replace(dbs=(comparison.now.name.base,)) for notice in found]


def gathered(all_dbs: Iterable[Notice]) -> list[Notice]:
    """One for all the DBs of which the same is said."""
    dbs: dict[Notice, list[str]] = defaultdict(list)
    for notice in all_dbs:
        dbs[notice._replace(dbs=())] += notice.dbs
    return [notice._replace(dbs=tuple(names)) for notice, names in dbs.items()]


def loss_text(outside: OutsideChanges) -> str:
    parts = [counted(len(outside.lost_keys), "line")] if outside.lost_keys else []
    return f"{' and '.join([*parts, *outside.lost_files])} lost with no migration"


def _declared_loss(comparison: BaseComparison) -> Iterator[Notice]:
    if not comparison.reason:
        return
    outside = comparison.outside_changes()
    if outside.lost_keys or outside.lost_files:
        text = f"{loss_text(outside)}, declared as: {outside.reason}"
        yield Notice("declared-loss", text, comparison.now.workspace.dbs)


def _retirements(comparison: BaseComparison) -> Iterator[Notice]:
    db = comparison.now
    for event in comparison.new_events:
        migration = db.graph.get(event.migration or "")
        if event.method != RETIREMENT or not migration or event not in db.ledger.applied():
            continue
        text = f"{migration.id} retires {counted(event.entries or event.perf_entries, 'entry')}"
        if emptied := sum(not line.after for line in db.ledger.changes_of(event).find_lines):
            text += f" and empties {counted(emptied, 'line')}"
        yield Notice("retirement", f"{text}, by choice: {migration.reason}", migration.path)


def _deferrals(comparison: BaseComparison) -> Iterator[Notice]:
    db = comparison.now
    for migration in db.graph:
        deferral = migration.deferral(db.name)
        earlier = comparison.base.graph.get(migration.id)
        before = earlier.deferral(db.name) if earlier else None
        if not deferral or not migration.covers(db.name):
            continue
        if not before or deferral.until > before.until:
            was = f", no longer {before.until}" if before else ""
            text = f"{migration.id} is put off until {deferral.until}{was}: {deferral.reason}"
            yield Notice("deferral", text, migration.path)


def _scopes(comparison: BaseComparison) -> Iterator[Notice]:
    db = comparison.now
    for migration in db.graph:
        if migration.covers(db.name) or comparison.base.graph.get(migration.id):
            continue
        rules = tuple(op for op in migration.operations if op.is_gate or "changed" in op.actions)
        if not rules:
            continue
        widened = evolve(migration, operations=rules, archs=None, except_archs=(), depends_on=())
        if count := db.with_rules(MigrationGraph([widened])).planner.plan(widened).changes.count:
            text = (
                f"the scope of {migration.id} leaves out {counted(count, 'entry')} that it matches"
            )
            yield Notice("scope", text, migration.path)
