"""What the test found in the DB as it was, and which changes that calls for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from migrator.changes.changeset import EntryChange, KeyAndSolver
from migrator.dbfiles.keys import perf_key_of
from migrator.evidence.failures import CALLS_FOR_REMOVAL, REJECTIONS, Check, Failure
from migrator.evidence.methods.dbsync.run_result import RunResult


class Before:
    """The runs on the input.

    A crash on an unknown solver is followed by a run without that solver.
    """

    def __init__(self, results: list[RunResult]) -> None:
        self.failures = [failure for result in results for failure in result.failures]
        self.real_failures = [failure for result in results for failure in result.real_failures]
        self._stand_ins = frozenset[KeyAndSolver]().union(*(r.stand_ins for r in results))
        self._failing: dict[Check, set[KeyAndSolver]] = defaultdict(set)
        for failure in self.failures:
            self._failing[failure.check].add(failure.entry)
        self.unknown_solvers = {solver for _, solver in self._failing[Check.UNKNOWN_SOLVER]}
        self.untunable_solvers = {solver for _, solver in self._failing[Check.NOT_TUNABLE]}
        self.is_complete = bool(results) and not results[-1].error
        self.error = None
        if not self.is_complete and not self.unknown_solvers:
            self.error = results[-1].error if results else "is missing"

    @cached_property
    def rejected(self) -> set[KeyAndSolver]:
        """The DB's own entries that failed as they would on a broken build."""
        return self._failing_any(REJECTIONS - {Check.UNKNOWN_SOLVER}) - self._stand_ins

    def new_among(self, failures: Sequence[Failure]) -> list[Failure]:
        """The identities of those that these runs did not see, in order."""
        keys = {failure.key for failure in failures}
        known = [failure for failure in self.failures if failure.key in keys]
        new = {failure.identity for failure in set(failures).difference(known)}
        return sorted(new.difference(failure.identity for failure in known)) if new else []

    def calls_for_removal(self, change: EntryChange) -> bool:
        return change.entry in self._unusable or change.solver in self.unknown_solvers

    def calls_for_new_workspace(self, change: EntryChange) -> bool:
        return change.entry in self._failing[Check.WRONG_WORKSPACE]

    def calls_for_dropping_config(self, change: EntryChange) -> bool:
        if change.solver in self.unknown_solvers or change.solver in self.untunable_solvers:
            return True
        return change.entry in self._invalid_configs

    @cached_property
    def _invalid_configs(self) -> set[KeyAndSolver]:
        entries = self._failing[Check.INVALID_CONFIG]
        return {(perf_key_of(key) or "", solver) for key, solver in entries}

    @cached_property
    def _unusable(self) -> set[KeyAndSolver]:
        return self._failing_any(CALLS_FOR_REMOVAL)

    def _failing_any(self, checks: Iterable[Check]) -> set[KeyAndSolver]:
        return set[KeyAndSolver]().union(*(self._failing[check] for check in checks))
