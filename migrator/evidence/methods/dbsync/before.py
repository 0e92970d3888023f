"""What the test found in the DB as it was, and which changes that calls for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import attrgetter

from migrator.changes.changeset import EntryChange
from migrator.evidence.failures import CALLS_FOR_REMOVAL, REJECTIONS, Check, Failure
from migrator.evidence.methods.dbsync.run_result import RunResult

KeyAndSolver = tuple[str, str]


class Before:
    """The runs on the input.

    A crash on an unknown solver is followed by a run without that solver.
    """

    def __init__(self, results: list[RunResult]) -> None:
        self.failures = [failure for result in results for failure in result.failures]
        self.real_failures = [failure for result in results for failure in result.real_failures]
        self._stand_ins = frozenset[KeyAndSolver]().union(*(r.stand_ins for r in results))
        self._by_check: dict[Check, list[Failure]] = defaultdict(list)
        for failure in self.failures:
            self._by_check[failure.check].append(failure)
        self.unknown_solvers = frozenset(f.solver for f in self._by_check[Check.UNKNOWN_SOLVER])
        self.untunable_solvers = {f.solver for f in self._by_check[Check.NOT_TUNABLE]}
        self.is_complete = bool(results) and not results[-1].error
        self.error = None
        if not self.is_complete and not self.unknown_solvers:
            self.error = results[-1].error if results else "is missing"

    @property
    def rejected(self) -> set[KeyAndSolver]:
        """The DB's own entries that failed as they would on a broken build."""
        return self._rejections - self._stand_ins if self._stand_ins else self._rejections

    def new_among(self, failures: Sequence[Failure]) -> list[Failure]:
        """The identities of those that these runs did not see, in order."""
        keys = {failure.key for failure in failures}
        known = [failure for failure in self.failures if failure.key in keys]
        new = {failure.identity for failure in set(failures).difference(known)}
        return sorted(new.difference(failure.identity for failure in known)) if new else []

    def calls_for_removal(self, change: EntryChange) -> bool:
        if change.entry in self._rejections or change.solver in self.unknown_solvers:
            return True
        return change.entry in self._unusable

    def calls_for_new_workspace(self, change: EntryChange) -> bool:
        return change.entry in self._wrong_workspaces

    def calls_for_dropping_config(self, change: EntryChange) -> bool:
        if change.solver in self.unknown_solvers or change.solver in self.untunable_solvers:
            return True
        return change.entry in self._invalid_configs

    @cached_property
    def _rejections(self) -> set[KeyAndSolver]:
        return self._entries_failing(REJECTIONS - {Check.UNKNOWN_SOLVER})

    @cached_property
    def _unusable(self) -> set[KeyAndSolver]:
        return self._entries_failing(CALLS_FOR_REMOVAL - REJECTIONS)

    @cached_property
    def _wrong_workspaces(self) -> set[KeyAndSolver]:
        return self._entries_failing([Check.WRONG_WORKSPACE])

    @cached_property
    def _invalid_configs(self) -> set[KeyAndSolver]:
        return {failure.perf_entry for failure in self._by_check[Check.INVALID_CONFIG]}

    def _entries_failing(self, checks: Iterable[Check]) -> set[KeyAndSolver]:
        entries: set[KeyAndSolver] = set()
        for check in checks:
            entries.update(map(attrgetter("key", "solver"), self._by_check[check]))
        return entries
