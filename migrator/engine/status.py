"""Where migrations stand on a DB, as values. `assess` works them out."""

from typing import Literal

from attrs import frozen

from migrator.support.words import counted

State = Literal[
    "pending",
    "verified",
    "applied",
    "clean",
    "regressed",
    "undecided",
    "unverifiable",
    "out-of-scope",
]

WAITING: tuple[State, ...] = ("pending", "verified", "regressed", "undecided")


@frozen(kw_only=True)
class MigrationStatus:
    """Where one migration stands on one DB.

    `reason` says why work is waiting, and `refusal` is its kind. `needs` is what has to happen
    next: apply, verify, retract, edit, prerequisite or other-test, and `command` starts that.
    `lapsed` is why the evidence of what was applied does not count today. `adds` is true if its
    `entries` are all additions. It has `advice` where another run of the same test would not help.
    """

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
    lapsed: str | None = None
    perf_entries: int = 0
    adds: bool = False
    command: str | None = None
    advice: str | None = None
    deferred_until: str | None = None

    def describe(self) -> str:
        """For work that is unfinished."""
        text = f"{self.id} is {self.state}"
        if self.entries:
            text += f", {counted(self.entries, 'entry')}"
        elif self.perf_entries:
            text += f", {counted(self.perf_entries, 'perf entry')}"
        if self.spared:
            text += f", sparing {counted(self.spared, 'entry')}"
        return f"{text}: {self.reason or 'not applied yet'}"

    @property
    def is_waiting(self) -> bool:
        return self.state in WAITING


@frozen
class LastTest:
    """The last accepted run of StaticFDBSync on a DB.

    `failing` counts the entries that failed and are still in the DB. `current` is true if the run
    saw the very files that the DB has now. It was made at that `time` and `commit`. `status` counts
    the `commits_since`, where git has them.
    """

    failing: int
    current: bool
    receipt: str
    time: str
    commit: str
    commits_since: int | None = None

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
    """Where every migration stands on one DB, and what the last test said of it.

    `test_command` is the first step to mend what that test failed.
    """

    db: str
    arch: str
    cu: int | None
    machine: str
    drift: bool
    migrations: tuple[MigrationStatus, ...]
    test: LastTest | None = None
    disagreements: tuple[DisagreeingRuns, ...] = ()
    warnings: tuple[str, ...] = ()
    test_command: str | None = None

    @property
    def needs_machine(self) -> bool:
        return any(migration.needs == "verify" for migration in self.migrations)

    @property
    def waiting(self) -> list[MigrationStatus]:
        return [migration for migration in self.migrations if migration.is_waiting]
