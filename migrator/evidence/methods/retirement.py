"""The `retirement` method: valid entries go by choice, and what takes their place has to pass."""

from collections import Counter

from migrator.changes.changeset import ChangeSet, EntryChange
from migrator.dbfiles.records import Entry
from migrator.dbfiles.solvers import is_mlir
from migrator.evidence.methods.dbsync.method import DbSync
from migrator.evidence.methods.dbsync.trial import TrialJudge
from migrator.evidence.receipt import Claim
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Operation
from migrator.state.policy import RETIREMENT
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted


class _ByChoice(TrialJudge):
    """Asks for no failure, so a broken build has nothing to confirm wrongly."""

    def why_uncalled_for(self, claim: Claim, listed: Counter[str]) -> Refusal | None:
        return None


class Retirement(DbSync):
    """Confirms a removal if StaticFDBSync passes each line's new winner, and nothing gets worse."""

    name = RETIREMENT
    tests_whole_db = False
    trial_judge = _ByChoice

    def why_not_for(self, op: Operation) -> str | None:
        if op.actions <= {"removed", "config-dropped"}:
            return None
        return "only drop and drop-config can be retirements"

    def require_fit(self, migration: Migration) -> None:
        super().require_fit(migration)
        if not migration.reason.strip():
            next_step = "Say in reason why these valid entries are no longer wanted."
            raise migration.error("evidence", "a retirement needs a reason", next_step)
        if migration.max_slowdown is None:
            next_step = (
                "Set it to the most that a line may slow by, or to inf to allow empty lines."
            )
            raise migration.error("evidence", "a retirement needs max_slowdown", next_step)

    def why_not_allowed(self, migration: Migration) -> Refusal | None:
        if all(op.selector.solvers or op.selector.entries for op in migration.operations):
            return None
        text = "a retirement has to name its solvers; add `solvers` to each operation"
        return Refusal(RefusalKind.TOO_WIDE, text)

    def why_unverifiable(self, file: str, key: str, entry: Entry) -> str | None:
        """What is tested is the line that is left, and not the entry that goes."""
        if ".OpenCL." in file or entry.legacy_algorithm:
            return super().why_unverifiable(file, key, entry)
        return None

    def promoted(self, changes: ChangeSet) -> list[EntryChange]:
        return [change for change in _new_winners(changes) if not is_mlir(change.solver)]

    def notes(self, changes: ChangeSet) -> list[str]:
        notes = ["these entries are retired by choice: no test has to fail them"]
        if untested := sum(is_mlir(change.solver) for change in _new_winners(changes)):
            lines = counted(untested, "line")
            notes.append(f"on {lines} the new winner is an MLIR solver, which the test skips")
        return notes


def _new_winners(changes: ChangeSet) -> list[EntryChange]:
    winners = []
    for line in changes.find_lines:
        if line.lost_winner() and (new := line.winners[1]):
            name = line.name(new.solver)
            winners.append(EntryChange("promoted", *name, workspace=str(new.workspace)))
    return winners
