"""`diff`: what changed in the DBs since a git revision, and which migration did it."""

from attrs import asdict, frozen

from migrator.commands.status import status
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.engine.status import DbStatus, DisagreeingRuns, LastTest
from migrator.review.base import Base, open_base
from migrator.review.changes import Changes, DbChange, changes_since, db_change
from migrator.review.comparison import BaseComparison
from migrator.review.notices import Notice, gathered, notices
from migrator.review.status import status_of
from migrator.review.weakenings import weakenings
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class WaitingDb:
    """A DB with unfinished work.

    `migrations` holds each one's count of entries. `machine` is None unless it waits for evidence.
    """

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
class Diff(Changes):
    """The result of `diff`. What is `waiting` or `troubled` need not have changed.

    `notices` are its retirements, deferrals, declared losses and scopes that leave a match out.
    """

    waiting: tuple[WaitingDb, ...]
    troubled: tuple[TroubledDb, ...] = ()
    warnings: tuple[str, ...] = ()
    weakenings: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()


def diff(
    workspace: Workspace,
    selection: Selection = NO_SELECTION,
    *,
    base: str = "HEAD",
    near_thresholds: bool = True,
) -> Diff:
    """Compare the working files with a revision. It covers any change, made by this tool or not.

    Finding the entries `near_thresholds` takes one more pass over each changed DB.
    """
    with open_base(workspace, base) as earlier:
        return _diff(earlier, workspace, selection, near_thresholds)


def _diff(earlier: Base, workspace: Workspace, selection: Selection, near_thresholds: bool) -> Diff:
    selected = workspace.select(selection)
    graph = load_migrations(workspace)
    compared = earlier.with_deleted(selected, workspace, selection)
    results = each_db(workspace, compared, graph, lambda db: _compare(db, earlier, near_thresholds))
    by_name = {result.status.db: result.status for result in results if result.status}
    if untouched := [files.name.base for files in selected if files.name.base not in by_name]:
        by_name |= {db.db: db for db in status(workspace, Selection(dbs=untouched)).dbs}
    statuses = [by_name[files.name.base] for files in selected]
    choices = gathered(notice for result in results for notice in result.notices)
    changes = changes_since(earlier, graph, [result.change for result in results])
    return Diff(
        **asdict(changes, recurse=False),
        waiting=tuple(_waiting(db) for db in statuses if db.waiting),
        troubled=tuple(filter(None, map(_troubled, statuses))),
        warnings=tuple(warning for result in results for warning in result.warnings),
        weakenings=tuple(str(each) for each in choices if each.kind == "weakened"),
        notices=tuple(str(each) for each in choices if each.kind != "weakened"),
    )


@frozen
class _Compared:
    """One DB's share of a diff. It has no `status` if its files did not have to be unpacked."""

    warnings: list[str]
    notices: list[Notice]
    change: DbChange
    status: DbStatus | None


def _compare(db: DbContext, earlier: Base, near_thresholds: bool) -> _Compared:
    comparison = BaseComparison(db, earlier)
    # A reviewer needs the diff most when something is wrong, so these do not stop it.
    warnings = [error.problem for error in db.migration_errors()]
    change = db_change(comparison, near_thresholds)
    choices = [*notices(comparison), *weakenings(comparison)]
    is_needed = warnings or comparison.altered or not comparison.has_same_bytes
    return _Compared(warnings, choices, change, status_of(db) if is_needed else None)


def _waiting(db: DbStatus) -> WaitingDb:
    counts = {migration.id: migration.entries for migration in db.waiting}
    return WaitingDb(db.db, db.machine if db.needs_machine else None, counts)


def _troubled(db: DbStatus) -> TroubledDb | None:
    test = db.test if db.test and db.test.failing else None
    if not test and not db.disagreements:
        return None
    return TroubledDb(db.db, test, db.disagreements)
