"""Turning what has been decided into writes: a DB's new files, its events and its records."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from attrs import evolve, frozen

from migrator.changes.changeset import ChangeSet
from migrator.dbfiles.database import Database
from migrator.dbfiles.names import DbFiles
from migrator.engine.assessment import Assessment
from migrator.engine.context import DbContext, each_db
from migrator.rules.graph import MigrationGraph
from migrator.state.events import Event, new_event
from migrator.state.journal import Write, commit_each, require_no_link
from migrator.state.workspace import Workspace
from migrator.support.parallel import cores, ordered_map
from migrator.support.words import listed

T = TypeVar("T")


@frozen
class Prepared(Generic[T]):
    """The writes for one DB, and what to report once they are made."""

    result: T
    writes: Sequence[Write] = ()


def execute(
    workspace: Workspace,
    selected: Iterable[DbFiles],
    graph: MigrationGraph,
    prepare: Callable[[DbContext], Prepared[T]],
) -> list[T]:
    """Prepare every DB first, so that bad input in one leaves all of them alone.

    Each then changes atomically. The caller holds the lock.
    """
    prepared = each_db(workspace, selected, graph, prepare)
    commit_each(workspace, [each.writes for each in prepared])
    return [each.result for each in prepared]


def writes_to_apply(db: DbContext, assessments: Sequence[Assessment]) -> list[Write]:
    """An event for each assessment, the clean ones last. None of them may be a refusal."""
    if not assessments:
        return []
    result = assessments[-1].plan.after
    writes = file_writes(db, result)
    waiting = waiting_counts(db, result)
    for assessment in assessments:
        assert not assessment.refusal
        if assessment.plan.has_work:
            event = evolve(_apply_event(db, assessment), waiting=waiting)
            writes += db.ledger.append(event, assessment.plan.changes)
    if clean := [each.migration for each in assessments if not each.plan.has_work]:
        digests = result.digests()
        event = new_event(db.name.base, "clean")
        event = evolve(event, before=digests, after=digests, waiting=waiting)
        writes += db.ledger.append(event, clean=clean)
    return writes


def writes_to_revert(
    db: DbContext, events: Sequence[Event], result: Database, changes: ChangeSet
) -> list[Write]:
    event = evolve(
        new_event(db.name.base, "revert", events[-1].migration),
        checksum=events[-1].checksum,
        before=db.database.digests(),
        after=result.digests(),
        undoes=tuple(undone.id for undone in events),
        waiting=waiting_counts(db, result),
    )
    return [*file_writes(db, result), *db.ledger.append(event, changes)]


def writes_to_adopt(db: DbContext, reason: str | None) -> list[Write]:
    heads = db.ledger.heads
    event = evolve(
        new_event(db.name.base, "adopt"),
        before=heads[-1].after if heads else {},
        after=db.database.digests(),
        waiting=waiting_counts(db, db.database),
        reason=reason,
    )
    return db.ledger.append(event)


def waiting_counts(db: DbContext, result: Database) -> dict[str, int]:
    """Stored with each event, so that matches which later vanish without one can be noticed."""
    plans = [db.planner.plan(migration, result) for migration in db.planner.migrations]
    return {plan.migration.checksum: plan.changes.count for plan in plans if plan.changes}


def _apply_event(db: DbContext, assessment: Assessment) -> Event:
    plan = assessment.plan
    migration = plan.migration
    return evolve(
        new_event(db.name.base, "apply", migration.id),
        checksum=migration.checksum,
        before=plan.before.digests(),
        after=plan.after.digests(),
        method=migration.evidence,
        evidence=assessment.support.citations,
        policy=db.settings.policy,
        relaxed=dict(plan.relaxed),
        proves=tuple(sorted(plan.proves)),
    )


def file_writes(db: DbContext, result: Database) -> list[Write]:
    """Only for the files that differ."""
    stored = db.stored_files
    changed = [name for name in stored if result.files[name].splices()]
    if not changed:
        return []
    for name in changed:
        require_no_link(db.workspace, stored[name].path)
    db.say(f"packing {listed(stored[name].path.name for name in changed)}")

    def pack(name: str) -> Write:
        file = stored[name]
        return Write(file.path, file.pack(result.files[name], cores()), file.packed_sha256)

    return list(ordered_map(pack, changed, len(changed)))
