"""`status`: where each migration stands on each DB."""

import shlex
from collections.abc import Sequence

from attrs import evolve, frozen

from migrator.dbfiles.names import DbFiles
from migrator.engine.next_step import most_useful
from migrator.engine.status import DbStatus
from migrator.review.typos import NameUsage, name_usage, name_warnings
from migrator.review.unread_files import unread_files
from migrator.state.cache import cached
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.arguments import several


@frozen
class Status:
    """The result of `status`. `next` is the command that would help most."""

    dbs: tuple[DbStatus, ...]
    warnings: tuple[str, ...]
    next: str


@frozen
class _Answer:
    """One DB's share of the result, as it is cached."""

    status: DbStatus
    usage: NameUsage


def status(
    workspace: Workspace, selection: Selection = NO_SELECTION, ids: Sequence[str] = ()
) -> Status:
    """The state of every migration, or of those named, judged by what the DBs' files hold."""
    wanted = _resolved(workspace, several(ids)) if ids else None

    def work_out(dbs: Sequence[DbFiles]) -> list[_Answer]:
        # Importing these takes longer than a warm `status` does.
        from migrator.engine.context import DbContext, each_db, load_migrations
        from migrator.review.status import status_of

        def answer(db: DbContext) -> _Answer:
            db.require_faithful_migrations()
            return _Answer(status_of(db), name_usage(db))

        return each_db(workspace, dbs, load_migrations(workspace), answer)

    answers = cached(workspace, workspace.select(selection), _Answer, work_out)
    statuses = tuple(_with_test_age(workspace, answer.status) for answer in answers)
    if wanted:
        statuses = tuple(_only(wanted, db) for db in statuses)
    warnings = name_warnings(workspace, selection, [answer.usage for answer in answers])
    for error in unread_files(workspace):
        warnings += (f"{workspace.relative(error.file)}: {error.problem}",)
    if workspace.is_visiting:
        return Status(statuses, warnings, f"migrate query --dbs {shlex.quote(str(workspace.dbs))}")
    return Status(statuses, warnings, most_useful(statuses))


def _resolved(workspace: Workspace, ids: Sequence[str]) -> set[str]:
    from migrator.rules.graph import resolve_id

    known = [path.stem for path in workspace.migration_files()]
    return {resolve_id(id, known) for id in ids}


def _only(ids: set[str], db: DbStatus) -> DbStatus:
    return evolve(db, migrations=tuple(each for each in db.migrations if each.id in ids))


def _with_test_age(workspace: Workspace, db: DbStatus) -> DbStatus:
    """Not cached: every commit changes it."""
    if not db.test or not db.test.commit:
        return db
    from migrator.state.git import commits_since

    return evolve(db, test=evolve(db.test, commits_since=commits_since(workspace, db.test.commit)))
