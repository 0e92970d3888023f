"""`status`: where each migration stands on each DB."""

from typing import TYPE_CHECKING, Literal

from attrs import frozen

from migrator.commands.advice import RETRACT_COMMAND, draft_command, on_dbs
from migrator.commands.cached import ask_each
from migrator.commands.typos import NameCensus, warnings
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.words import counted

if TYPE_CHECKING:
    from migrator.commands.opened import OpenDb

State = Literal["pending", "verified", "applied", "clean", "regressed", "undecided", "unverifiable", "out-of-scope"]


@frozen(kw_only=True)
class MigrationStatus:
    """`needs` is what has to happen next: apply, verify, retract, edit, prerequisite or other-test."""

    id: str
    state: State
    entries: int = 0
    evidence: str | None = None
    carried: bool = False
    reason: str | None = None
    needs: str | None = None
    method: str = "dbsync"
    undecided: int = 0
    unverifiable: int = 0
    removed_outside: int = 0
    spared: int = 0
    refusal: str | None = None

    @property
    def is_waiting(self) -> bool:
        return self.state in ("pending", "verified", "regressed", "undecided")


@frozen
class LastTest:
    """The last accepted run of StaticFDBSync on a DB.

    `failing` counts the entries that failed and are still in the DB. `current` is true if the run
    saw the very files that the DB has now.
    """

    failing: int
    current: bool
    receipt: str

    def describe(self) -> str:
        if self.failing:
            text = f"{counted(self.failing, 'entry')} still failing StaticFDBSync"
        else:
            text = "no entry failing StaticFDBSync"
        text += f", by receipt {self.receipt}"
        return text if self.current else f"{text}; the files have changed since"


@frozen
class DisagreeingRuns:
    """Two accepted runs on the same input, and the entries that failed in only one of them.

    `toolchains` holds each part that differs, with its two values.
    """

    receipts: tuple[str, ...]
    entries: tuple[str, ...]
    toolchains: dict[str, tuple[str, ...]]
    message: str


@frozen
class DbStatus:
    db: str
    arch: str
    cu: int | None
    machine: str
    drift: bool
    migrations: tuple[MigrationStatus, ...]
    test: LastTest | None = None
    disagreements: tuple[DisagreeingRuns, ...] = ()

    @property
    def needs_machine(self) -> bool:
        return any(migration.needs == "verify" for migration in self.migrations)

    @property
    def waiting(self) -> list[MigrationStatus]:
        return [migration for migration in self.migrations if migration.is_waiting]


@frozen
class Status:
    dbs: tuple[DbStatus, ...]
    warnings: tuple[str, ...]
    next: str


@frozen
class _Survey:
    status: DbStatus
    census: NameCensus
    verify_commands: dict[str, str]


def status(workspace: Workspace, selection: Selection = NO_SELECTION) -> Status:
    """The state of every migration on the selected DBs, judged by what their files hold."""
    surveys = ask_each(workspace, workspace.select(selection), _Survey, _survey)
    dbs = tuple(survey.status for survey in surveys)
    return Status(
        dbs, warnings(workspace, selection, [survey.census for survey in surveys]), _next_command(workspace, surveys)
    )


def _survey(db: "OpenDb") -> _Survey:
    from migrator.commands.census import take_census
    from migrator.commands.standing import db_status
    from migrator.evidence.methods.registry import METHODS

    db.require_faithful_migrations()
    return _Survey(db_status(db), take_census(db), {name: method.command for name, method in METHODS.items()})


def _next_command(workspace: Workspace, surveys: list[_Survey]) -> str:
    dbs = [survey.status for survey in surveys]

    def needing(need: str, waiting: bool = True) -> list[tuple[DbStatus, MigrationStatus]]:
        return [(db, m) for db in dbs for m in db.migrations if m.needs == need and m.is_waiting == waiting]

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
        return on_dbs("apply", list(dict.fromkeys(db.db for db, _ in unrecorded))) + "  # records what is clean"
    for db in dbs:
        if db.test and db.test.failing:
            return draft_command(workspace.relative(workspace.state / db.db / "receipts" / db.test.receipt))
    return "migrate check" if any(db.migrations for db in dbs) else 'migrate new "TITLE"'
