"""The one command that `status` recommends."""

from collections.abc import Sequence

from migrator.engine.next_step import DRAFT_AND_VERIFY, RETRACT_COMMAND, draft_command, on_dbs
from migrator.engine.status import DbStatus, MigrationStatus
from migrator.engine.survey import Survey


def next_command(surveys: Sequence[Survey]) -> str:
    """What can be done here comes before what needs a GPU, and that before mere book-keeping."""
    dbs = [survey.status for survey in surveys]
    if drifted := [db.db for db in dbs if db.drift]:
        return on_dbs("adopt", drifted)
    if ready := [db.db for db in dbs if _waiting_for(db, "apply")]:
        return on_dbs("apply", ready)
    if any(_waiting_for(db, "retract") for db in dbs):
        return RETRACT_COMMAND
    if unverified := [db for db in dbs if _waiting_for(db, "verify")]:
        db = max(unverified, key=lambda db: sum(migration.entries for migration in db.waiting))
        method = _waiting_for(db, "verify")[0].method
        return f"{surveys[0].verify_commands[method]}  # on {db.machine}"
    for db in dbs:
        if lapsed := [migration for migration in db.migrations if migration.lapsed]:
            return f"{surveys[0].verify_commands[lapsed[0].method]}  # on {db.machine}"
    for db in dbs:
        if stuck := _waiting_for(db, "edit"):
            return f"migrate plan --db {db.db}  # says what {stuck[0].id} lacks"
    if unrecorded := [db.db for db in dbs if any(m.needs == "apply" for m in db.migrations)]:
        return f"{on_dbs('apply', unrecorded)}  # records what is clean"
    for survey in surveys:
        test = survey.status.test
        if test and test.failing and test.current:
            return draft_command(survey.test_path)
        if test and test.failing:
            return f"{DRAFT_AND_VERIFY}  # on {survey.status.machine}"
    if any(db.migrations for db in dbs):
        return "migrate check"
    return 'migrate new "TITLE"'


def _waiting_for(db: DbStatus, need: str) -> list[MigrationStatus]:
    return [migration for migration in db.waiting if migration.needs == need]
