"""A receipt: what one verification on a GPU saw, as an in-toto Statement. It holds no verdict."""

from collections.abc import Callable

from attrs import Factory, evolve, frozen

from migrator.changes.changeset import EntryChange
from migrator.evidence.host.device import Device
from migrator.planning.plan import MigrationPlan
from migrator.state.policy import EvidenceClass
from migrator.support import serial

RECEIPT_FORMAT = 3
# What a log says in place of the folder in which its run's DB was staged.
STAGED_FOLDER = "<staged>"
_STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
_PREDICATE_TYPE = "urn:migrator:receipt"


@frozen
class StandIn:
    """A temporary find entry."""

    key: str
    solver: str


@frozen(kw_only=True)
class Run:
    """One process, whose output is the log of the same name.

    `exit_code` is None if it was stopped: at the time-out, or because it `flooded` its log.
    `without` lists solvers that were taken out of its input. `stand_ins` are find entries that were
    added to it, so that the test looks at configs which no real one uses. With `lines`, only that
    many find lines of the `staged` text were tested: those that its migrations bear on.

    `failing` counts what failed, for people to read, and `findings` is a hash of it. No verdict
    rests on either: runs with the same hash merely need not be compared.
    """

    name: str
    staged: dict[str, str]
    folder: str = STAGED_FOLDER
    exit_code: int | None
    left_unchanged: bool
    without: tuple[str, ...] = ()
    flooded: bool = False
    stand_ins: tuple[StandIn, ...] = ()
    lines: int | None = None
    failing: int | None = None
    findings: str | None = None


@frozen
class Claim:
    """What one migration was planned to change or to spare.

    `listed` counts, by solver, the entries that it takes by an explicit list. `seen` are the file,
    key and text of lines that it asked to have kept. As stored, it has in place of those and its
    `entries` their `count`, and the number of their `list` in a file of its own.
    """

    id: str
    checksum: str
    entries: tuple[EntryChange, ...] = ()
    listed: dict[str, int] = Factory(dict)
    sweeping: bool = False
    count: int = 0
    list_: int = 0
    seen: tuple[tuple[str, str, str], ...] = ()

    @classmethod
    def of(cls, plan: MigrationPlan) -> "Claim":
        migration = plan.migration
        listed = migration.count_listed(plan.changes.entries)
        seen = tuple((*place, line) for place, line in plan.seen.items())
        claim = cls(migration.id, migration.checksum, plan.to_confirm, listed, migration.sweeping)
        return evolve(claim, seen=seen)


@frozen
class Trial:
    """Migrations that were planned together, and the test's run on their result."""

    claims: tuple[Claim, ...]
    run: Run


@frozen
class ShapeRun:
    """MIOpenDriver's run on the shape of one find key."""

    key: str
    run: Run


@frozen
class Probe:
    """MIOpenDriver's runs for one entry.

    `runs` force its solver, and `control` the line's next winner, if it has one. Where the solver
    never ran, `elsewhere` tries it on other shapes.
    """

    key: str
    solver: str
    runs: tuple[Run, ...]
    successor: str | None
    control: Run
    elsewhere: tuple[ShapeRun, ...] = ()


@frozen(kw_only=True)
class Receipt:
    """The record of one verification: the machine, the build, the input and every run.

    DBSync fills `before`, `trials` and `unmatched`, which counts each solver's entries that no
    pending migration matched. MIOpenDriver fills `probes`. `claims` are those in no trial.
    `host` is "simulator" or empty; up to format 2 it was the machine's name. `commit` is that
    of the checkout in which it was made, if there was one.
    """

    format: int = RECEIPT_FORMAT
    db: str
    method: str
    class_: EvidenceClass
    time: str
    host: str = ""
    commit: str = ""
    device: Device
    spoofs: tuple[str, ...] = ()
    emulator_signs: tuple[str, ...] = ()
    toolchain: dict[str, str]
    input: dict[str, str]
    unmatched: dict[str, int] = Factory(dict)
    logs: dict[str, str] = Factory(dict)
    before: tuple[Run, ...] = ()
    trials: tuple[Trial, ...] = ()
    probes: tuple[Probe, ...] = ()
    claims: tuple[Claim, ...] = ()

    @property
    def all_claims(self) -> list[Claim]:
        claims = list(self.claims)
        for trial in self.trials:
            claims += trial.claims
        return claims

    @property
    def all_runs(self) -> list[Run]:
        runs = [*self.before, *(trial.run for trial in self.trials)]
        for probe in self.probes:
            runs += [*probe.runs, probe.control]
        return runs

    def with_claims(self, changed: Callable[[Claim], Claim]) -> "Receipt":
        trials = [evolve(trial, claims=tuple(map(changed, trial.claims))) for trial in self.trials]
        return evolve(self, claims=tuple(map(changed, self.claims)), trials=tuple(trials))

    def to_bytes(self) -> bytes:
        subjects = [
            {"name": name, "digest": {"sha256": digest}} for name, digest in self.input.items()
        ]
        statement = {
            "_type": _STATEMENT_TYPE,
            "subject": subjects,
            "predicateType": _PREDICATE_TYPE,
            "predicate": {"format": self.format} | serial.without_defaults(self),
        }
        return serial.dumps(statement)
