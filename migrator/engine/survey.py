"""Each DB's status, from the cache where it can be. Planning is imported only on a miss."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from attrs import frozen

from migrator.dbfiles.names import DbFiles
from migrator.engine.cached import ask_each
from migrator.engine.status import DbStatus
from migrator.review.typos import NameUsage
from migrator.state.workspace import Workspace

if TYPE_CHECKING:
    from migrator.engine.context import DbContext


@frozen
class Survey:
    """All that `status` needs of one DB.

    `verify_commands` goes by evidence method, and `test_path` is the receipt of its last test.
    """

    status: DbStatus
    usage: NameUsage
    verify_commands: dict[str, str]
    test_path: str


def surveys_of(workspace: Workspace, dbs: Sequence[DbFiles]) -> list[Survey]:
    return ask_each(workspace, dbs, Survey, _survey)


def _survey(db: "DbContext") -> Survey:
    from migrator.engine.db_status import db_status
    from migrator.engine.name_usage import name_usage
    from migrator.evidence.methods.registry import METHODS
    from migrator.evidence.receipt_files import receipt_path

    db.require_faithful_migrations()
    commands = {name: method.command for name, method in METHODS.items()}
    status = db_status(db)
    test_path = receipt_path(db.workspace, db.name, status.test.receipt) if status.test else ""
    return Survey(status, name_usage(db), commands, test_path)
