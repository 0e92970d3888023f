"""The interface of an evidence method."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from migrator.changes.changeset import ChangeSet, EntryChange
from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import Entry
from migrator.evidence.log import Logs
from migrator.evidence.receipt import Receipt
from migrator.evidence.verdict import Standard, Verdict
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Operation
from migrator.support.refusal import Refusal

if TYPE_CHECKING:
    from migrator.evidence.pending import Work
    from migrator.evidence.sandbox import Sandbox


class EvidenceMethod(ABC):
    """One way to confirm a migration: what to run where the GPU is, and how to judge the logs.

    `name` is its value for `evidence` in a migration. `program` is the argument of `verify` that
    names its program, and `program_name` what MIOpen calls that.
    """

    name: ClassVar[str]
    program: ClassVar[str]
    program_name: ClassVar[str]
    # Whether it is run with nothing pending too, to say what fails in the DB as it is.
    tests_whole_db: ClassVar[bool] = False
    # Whether it can test an entry that only an earlier pending migration writes.
    tests_planned_entries: ClassVar[bool] = True

    @property
    def command(self) -> str:
        """The command that collects this evidence, as messages recommend it."""
        return f"migrate verify --{self.program} PATH/TO/{self.program_name}"

    def why_not_for(self, op: Operation) -> str | None:
        """Why it can never confirm such an operation."""
        return None

    def require_fit(self, migration: Migration) -> None:
        """Raises InputError if it can never confirm a migration."""
        for op in migration.operations:
            if problem := self.why_not_for(op):
                raise migration.error("evidence", problem, "Move the others to another file.")

    def why_not_allowed(self, migration: Migration) -> Refusal | None:
        """Why it confirms no new change of a migration. What that has applied stays valid."""
        return None

    def promoted(self, changes: ChangeSet) -> list[EntryChange]:
        """The lines' new winners, if they have to pass."""
        return []

    def notes(self, changes: ChangeSet) -> list[str]:
        """What a reviewer should know of the limits of this evidence for these changes."""
        return []

    @abstractmethod
    def why_unverifiable(self, file: str, key: str, entry: Entry) -> str | None:
        """Why this method cannot examine an entry, and the route that can."""

    def why_no_test(self, db: DbName) -> str | None:
        """Why builds are known to have no test for a DB. One that has gives evidence as usual."""
        return None

    @abstractmethod
    def collect(
        self, receipt: Receipt, work: "Work", sandbox: "Sandbox", standard: Standard
    ) -> Receipt:
        """Make the runs, and add them to a receipt that so far describes only the machine."""

    @abstractmethod
    def judge(self, receipt: Receipt, logs: Logs, db: DbName, standard: Standard) -> Verdict:
        """Derive the verdict. It runs anywhere, and reads nothing but its arguments."""
