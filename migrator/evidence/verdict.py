"""What a receipt's logs establish, whichever test made them."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

from attrs import Factory, define, field, frozen

from migrator.changes.changeset import EntryChange
from migrator.dbfiles.database import Digests
from migrator.dbfiles.names import DbName
from migrator.dbfiles.solvers import known_parts
from migrator.evidence.failures import Failure, one_for_each_entry, unknown_solvers
from migrator.evidence.receipt import Claim, Receipt
from migrator.rules.operations.base import Findings
from migrator.state.policy import Policy
from migrator.state.upgrade import Rule, Rules, guessed_part
from migrator.support.reading import sha256
from migrator.support.refusal import Refusal, RefusalKind


@frozen
class Standard:
    """The rules that a receipt is held to: all of them, but for those that it `predates`."""

    policy: Policy = field(hash=False)
    predates: Rules = frozenset()

    def asks(self, rule: Rule) -> bool:
        return rule not in self.predates

    def parts_of(self, solver: str) -> tuple[str, ...]:
        """Empty if they are not known."""
        if not self.asks(Rule.KNOWN_PARTS):
            return (guessed_part(solver),)
        return self.policy.solvers.get(solver) or known_parts(solver)


@frozen(slots=False)
class Observation:
    """What failed on one input, in the `run` of that name. One toolchain must always see the same.

    `entry` is set where only one entry was tried.
    """

    run: str
    staged: Digests
    failures: Collection[Failure | str]
    entry: str = ""

    @cached_property
    def failing(self) -> frozenset[str]:
        """In words that are the same in another run."""
        return frozenset(f if isinstance(f, str) else str(f.identity) for f in self.failures)

    @property
    def digest(self) -> str:
        return sha256(ascii(sorted(self.failing)).encode())


class Partner(NamedTuple):
    """Another migration's change to the same entry, such that only their net effect was tested."""

    migration: str
    change: EntryChange


@frozen(slots=False)
class FailingRun:
    """What failed in one complete test of a whole DB. There may be nothing.

    An unknown solver is one failure, which `entries` counts as all of that solver's.
    """

    staged: Digests
    _reported: Collection[Failure]
    _entries_of: Callable[[str], int]

    @cached_property
    def failures(self) -> list[Failure]:
        return one_for_each_entry(self._reported)

    @cached_property
    def entries(self) -> int:
        unknown = unknown_solvers(self.failures)
        return len(self.failures) + sum(max(self._entries_of(s) - 1, 0) for s in unknown)


@define
class Verdict:
    """The migrations that a receipt confirms, and why it does not confirm the others.

    `refusals` goes by checksum. A refusal of the `whole` receipt means that nothing is confirmed.
    A method that tests the whole DB gives its `runs`: the input first, then each trial's result.
    `result` is the one among them that shows the confirmed migrations. `findings` go by checksum
    too. `failing_additions` are entries that a migration was only to add. `broken_parts` has the
    solvers of each part that the build seems to lack.
    """

    whole: Refusal | None = None
    confirmed: tuple[Claim, ...] = ()
    refusals: dict[str, Refusal] = Factory(dict)
    partners: dict[EntryChange, list[Partner]] = Factory(dict)
    observations: list[Observation] = Factory(list)
    runs: list[FailingRun] = Factory(list)
    result: FailingRun | None = None
    findings: dict[str, Findings] = Factory(dict)
    failing_additions: list[Failure] = Factory(list)
    broken_parts: dict[str, list[str]] = Factory(dict)

    @property
    def failing(self) -> tuple[int, ...]:
        """How many entries failed before and, if anything was confirmed, after."""
        runs = [*self.runs[:1], self.result]
        return tuple(run.entries for run in runs if run)

    def blames_the_build(self, failure: Failure) -> bool:
        return any(failure.solver in solvers for solvers in self.broken_parts.values())

    def add_findings(self, checksum: str, found: Findings) -> None:
        self.findings[checksum] = self.findings.get(checksum, Findings()).followed_by(found)

    def confirmed_claim(self, checksum: str) -> Claim | None:
        return next((claim for claim in self.confirmed if claim.checksum == checksum), None)


def wrong_device(receipt: Receipt, db: DbName) -> Refusal | None:
    """Why nothing that ran on this machine can speak for this DB."""
    if receipt.db != db.base:
        text = f"it was made for {receipt.db}, on {receipt.device}"
    elif receipt.spoofs:
        text = f"{', '.join(receipt.spoofs)} spoofed the device; unset it"
    elif not db.is_owned_by(receipt.device.arch, receipt.device.cu):
        text = f"the device was {receipt.device}, but {db.base} needs {db.machine}"
    else:
        return None
    return Refusal(RefusalKind.WRONG_DEVICE, text)
