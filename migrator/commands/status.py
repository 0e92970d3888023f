"""`status`: where each migration stands on each DB."""

import shlex
from collections.abc import Sequence

from attrs import frozen

from migrator.dbfiles.names import DbFiles
from migrator.engine.next_step import most_useful
from migrator.engine.status import DbStatus
from migrator.review.typos import NameUsage, name_usage, name_warnings
from migrator.review.unread_files import unread_files
from migrator.state.cache import cached
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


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


def status(workspace: Workspace, selection: Selection = NO_SELECTION) -> Status:
    """The state of every migration on the selected DBs, judged by what their files hold."""

    def work_out(dbs: Sequence[DbFiles]) -> list[_Answer]:
        # Importing these takes longer than a warm `status` does.
        from migrator.engine.context import DbContext, each_db, load_migrations
        from migrator.review.overview import overview

        def answer(db: DbContext) -> _Answer:
            db.require_faithful_migrations()
            return _Answer(overview(db), name_usage(db))

        return each_db(workspace, dbs, load_migrations(workspace), answer)

    answers = cached(workspace, workspace.select(selection), _Answer, work_out)
    statuses = tuple(answer.status for answer in answers)
    warnings = name_warnings(workspace, selection, [answer.usage for answer in answers])
    for path, problem, _ in unread_files(workspace):
        warnings += (f"{workspace.relative(path)}: {problem}",)
    if workspace.is_visiting:
        return Status(statuses, warnings, f"migrate query --dbs {shlex.quote(str(workspace.dbs))}")
    return Status(statuses, warnings, most_useful(statuses))
