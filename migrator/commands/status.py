"""`status`: where each migration stands on each DB."""

from typing import TYPE_CHECKING

from attrs import frozen

from migrator.engine.cached import ask_each
from migrator.engine.hints import RETRACT_COMMAND, draft_command, on_dbs
from migrator.engine.name_warnings import NameUsage, warnings
from migrator.engine.statuses import DbStatus, MigrationStatus
from migrator.state.workspace import NO_SELECTION, Selection, Workspace

if TYPE_CHECKING:
    from migrator.engine.context import DbContext


@frozen
class Status:
    dbs: tuple[DbStatus, ...]
    warnings: tuple[str, ...]
    next: str


@frozen
class _Survey:
    status: DbStatus
    usage: NameUsage
    verify_commands: dict[str, str]


def status(workspace: Workspace, selection: Selection = NO_SELECTION) -> Status:
    """The state of every migration on the selected DBs, judged by what their files hold."""
    surveys = ask_each(workspace, workspace.select(selection), _Survey, _survey)
    dbs = tuple(survey.status for survey in surveys)
    return Status(
        dbs,
        warnings(workspace, selection, [survey.usage for survey in surveys]),
        _next_command(workspace, surveys),
    )


def _survey(db: "DbContext") -> _Survey:
    from migrator.engine.db_status import db_status
    from migrator.engine.name_usage import name_usage
    from migrator.evidence.methods.registry import METHODS

    db.require_faithful_migrations()
    return _Survey(
        db_status(db), name_usage(db), {name: method.command for name, method in METHODS.items()}
    )


def _next_command(workspace: Workspace, surveys: list[_Survey]) -> str:
    dbs = [survey.status for survey in surveys]

    def needing(need: str, waiting: bool = True) -> list[tuple[DbStatus, MigrationStatus]]:
        return [
            (db, m)
            for db in dbs
            for m in db.migrations
            if m.needs == need and m.is_waiting == waiting
        ]

    if drifted := [db.db for db in dbs if db.drift]:
        return on_dbs("adopt", drifted)
    if ready := needing("apply"):
        return on_dbs("apply", list(dict.fromkeys(db.db for db, _ in ready)))
    if needing("retract"):
        return RETRACT_COMMAND
    if unverified := needing("verify"):
        db, migration = max(unverified, key=lambda pair: sum(m.entries for m in pair[0].waiting))
        return f"{surveys[0].verify_commands[migration.method]}  # on {db.machine}"
    if stuck := needing("edit"):
        return f"migrate plan --db {stuck[0][0].db}  # says what {stuck[0][1].id} lacks"
    if unrecorded := needing("apply", waiting=False):
        return (
            on_dbs("apply", list(dict.fromkeys(db.db for db, _ in unrecorded)))
            + "  # records what is clean"
        )
    for db in dbs:
        if db.test and db.test.failing:
            return draft_command(
                workspace.relative(workspace.state / db.db / "receipts" / db.test.receipt)
            )
    return "migrate check" if any(db.migrations for db in dbs) else 'migrate new "TITLE"'
