"""`diff`: what changed in the DBs since a git revision, entry by entry, and which migration did it."""

from attrs import evolve, frozen

from migrator.commands.status import status
from migrator.dbfiles.names import DbFiles, discover
from migrator.engine.comparison import BaseComparison
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.engine.db_status import db_status
from migrator.engine.statuses import DbStatus, DisagreeingRuns, LastTest
from migrator.engine.summary import Cause, DbDelta, db_delta, doomed_entries
from migrator.state.events import Event, evidence_class, is_carried
from migrator.state.git import workspace_at
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class MigrationNote:
    id: str
    title: str
    reason: str
    links: tuple[str, ...]


@frozen
class WaitingDb:
    """`migrations` holds each one's count of entries. `machine` is None if it does not wait for evidence."""

    db: str
    machine: str | None
    migrations: dict[str, int]


@frozen
class TroubledDb:
    """A DB that still has failing entries, or runs that disagree."""

    db: str
    test: LastTest | None
    disagreements: tuple[DisagreeingRuns, ...]


@frozen
class Diff:
    """`dbs` holds only those whose text differs; `migrations` only those that explain a change."""

    base: str
    dbs: tuple[DbDelta, ...]
    migrations: tuple[MigrationNote, ...]
    waiting: tuple[WaitingDb, ...]
    troubled: tuple[TroubledDb, ...] = ()


def diff(workspace: Workspace, selection: Selection = NO_SELECTION, *, base: str = "HEAD") -> Diff:
    """Compare the working files with a revision. It covers any change, made by this tool or not."""
    with workspace_at(workspace, base) as earlier:
        return diff_workspaces(earlier, workspace, selection, base)


def diff_workspaces(
    earlier: Workspace, workspace: Workspace, selection: Selection, label: str
) -> Diff:
    selected, graph = workspace.select(selection), load_migrations(workspace)
    present = {files.name for files in selected}
    deleted = (
        []
        if selection.is_narrow
        else [DbFiles(f.name, {}) for f in discover(earlier.dbs) if f.name not in present]
    )
    results = each_db(workspace, [*selected, *deleted], graph, lambda db: _compare(db, earlier))
    deltas = tuple(delta for delta, _ in results if delta)
    statuses = {found.db: found for _, found in results if found}
    if unopened := [files.name.base for files in selected if files.name.base not in statuses]:
        statuses |= {found.db: found for found in status(workspace, Selection(dbs=unopened)).dbs}
    cited = {cause.migration for delta in deltas for cause in delta.causes}
    return Diff(
        base=label,
        dbs=deltas,
        migrations=tuple(
            MigrationNote(m.id, m.title, m.reason, m.links) for m in graph if m.id in cited
        ),
        waiting=tuple(
            _waiting(found) for files in selected if (found := statuses[files.name.base]).waiting
        ),
        troubled=tuple(filter(None, (_troubled(statuses[files.name.base]) for files in selected))),
    )


def _compare(db: DbContext, earlier: Workspace) -> tuple[DbDelta | None, DbStatus | None]:
    comparison = BaseComparison(db, earlier)
    if comparison.has_same_bytes:
        return None, None
    comparison.base.unpack()
    standing = db_status(db)
    before, after = comparison.base.database, db.database
    db.workspace.progress.step(f"{db.name.base}: comparing")
    if before.digests() == after.digests():
        return None, standing
    delta = db_delta(
        before, after, comparison.lines, comparison.authors, doomed_entries(db.planner.sequence())
    )
    causes = tuple(_cause(event) for event in comparison.new_events if event.changes)
    return evolve(
        delta,
        causes=causes,
        failing=_failing(db, causes),
        removed_outside=comparison.gated_changes_outside()[0],
    ), standing


def _failing(db: DbContext, causes: tuple[Cause, ...]) -> dict[str, tuple[int, ...]]:
    failing = {}
    for id in (id for cause in causes for id in cause.receipts):
        checked = db.receipts.get(id)
        if checked and (counts := checked.verdict(db.terms).failing):
            failing[id] = counts
    return failing


def _troubled(db: DbStatus) -> TroubledDb | None:
    test = db.test if db.test and db.test.failing else None
    if not test and not db.disagreements:
        return None
    return TroubledDb(db.db, test, db.disagreements)


def _waiting(db: DbStatus) -> WaitingDb:
    counts = {migration.id: migration.entries for migration in db.waiting}
    return WaitingDb(db.db, db.machine if db.needs_machine else None, counts)


def _cause(event: Event) -> Cause:
    return Cause(
        migration=event.migration or "",
        kind=event.kind,
        evidence=evidence_class(event.evidence),
        carried=is_carried(event.evidence),
        receipts=tuple(citation.receipt for citation in event.evidence),
        entries=event.entries,
        perf_entries=event.perf_entries,
    )
