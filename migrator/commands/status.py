"""`status`: where each migration stands on each DB."""

import shlex

from attrs import frozen

from migrator.engine.next_command import next_command
from migrator.engine.status import DbStatus
from migrator.engine.survey import surveys_of
from migrator.review.typos import name_warnings
from migrator.review.unread_files import passed_over
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class Status:
    """The result of `status`. `next` is the command that would help most."""

    dbs: tuple[DbStatus, ...]
    warnings: tuple[str, ...]
    next: str


def status(workspace: Workspace, selection: Selection = NO_SELECTION) -> Status:
    """The state of every migration on the selected DBs, judged by what their files hold."""
    surveys = surveys_of(workspace, workspace.select(selection))
    warnings = name_warnings(workspace, selection, [survey.usage for survey in surveys])
    for path, problem, _ in passed_over(workspace):
        warnings += (f"{workspace.relative(path)}: {problem}",)
    return Status(
        dbs=tuple(survey.status for survey in surveys),
        warnings=warnings,
        next=_next_on_a_visit(workspace) if workspace.is_visiting else next_command(surveys),
    )


def _next_on_a_visit(workspace: Workspace) -> str:
    return f"migrate query --dbs {shlex.quote(str(workspace.dbs))}"
