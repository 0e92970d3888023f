"""What the test found in the DB as it was, and which changes that calls for."""

from functools import reduce
from operator import or_

from migrator.changes.changeset import EntryChange
from migrator.evidence.failures import CALLS_FOR_REMOVAL, REJECTIONS, Check
from migrator.evidence.methods.dbsync.run_result import RunResult

KeyAndSolver = tuple[str, str]


class Before:
    """The runs on the input. A crash on an unknown solver is followed by one without that solver.

    `rejected` are the DB's own entries that failed as they would on a broken build.
    """

    def __init__(self, results: list[RunResult]) -> None:
        self.failures = reduce(or_, [result.failures for result in results] or [frozenset()])
        self.identities = reduce(or_, [result.identities for result in results] or [frozenset()])
        self.real_failures = [failure for result in results for failure in result.real_failures]
        self.unknown_solvers = frozenset(RunResult(self.failures).unknown_solvers)
        self.untunable_solvers = {f.solver for f in self.failures if f.check is Check.NOT_TUNABLE}
        self.is_complete = bool(results) and not results[-1].error
        self.error = None
        if not self.is_complete and not self.unknown_solvers:
            self.error = results[-1].error if results else "is missing"
        self.rejected = {f.entry for f in self.real_failures if f.key and f.check in REJECTIONS}
        self._to_remove = {f.entry for f in self.failures if f.check in CALLS_FOR_REMOVAL}
        self._wrong_workspaces = {
            f.entry for f in self.failures if f.check is Check.WRONG_WORKSPACE
        }
        self._invalid_configs: set[KeyAndSolver] | None = None

    def calls_for_removal(self, change: EntryChange) -> bool:
        return change.entry in self._to_remove or change.solver in self.unknown_solvers

    def calls_for_new_workspace(self, change: EntryChange) -> bool:
        return change.entry in self._wrong_workspaces

    def calls_for_dropping_config(self, change: EntryChange) -> bool:
        if change.solver in self.unknown_solvers or change.solver in self.untunable_solvers:
            return True
        if self._invalid_configs is None:
            invalid = (f for f in self.failures if f.check is Check.INVALID_CONFIG)
            self._invalid_configs = {failure.perf_entry for failure in invalid}
        return change.entry in self._invalid_configs
