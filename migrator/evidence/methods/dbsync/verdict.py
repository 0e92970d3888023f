"""The rules by which StaticFDBSync confirms a migration."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import DbName
from migrator.evidence.failures import CALLS_FOR_REMOVAL, WRONG_WORKSPACE, Failure
from migrator.evidence.methods.dbsync.run_result import RunResult, read_run
from migrator.evidence.receipt import Claim, Receipt, Run, Trial
from migrator.evidence.verdict import Observation, Verdict
from migrator.rules.changeset import EntryChange
from migrator.support.words import counted

KeyAndSolver = tuple[str, str]


def judge_dbsync(receipt: Receipt, logs: Mapping[str, str], db: DbName, max_failing_percent: float) -> Verdict:
    """Only a trial in which every migration holds confirms anything: that very result was tested."""
    verdict = Verdict()

    def read(run: Run) -> RunResult:
        result = read_run(run, logs, db)
        if not result.fault:
            input = " ".join(run.staged.values())
            verdict.observations.append(Observation(input, frozenset(map(str, result.failures))))
        return result

    before = _Before([read(run) for run in receipt.before])
    if before.fault:
        verdict.void = f"the run before the change {before.fault}"
        return verdict
    matched = {entry.entry for trial in receipt.trials for claim in trial.claims for entry in claim.entries}
    for trial in receipt.trials:
        after = read(trial.run)
        judge = _TrialJudge(trial, before, after)
        objections = {}
        for claim in trial.claims:
            implausible = before.implausibility(claim, matched, receipt.unmatched, max_failing_percent)
            if objection := judge.unneeded(claim) or implausible or judge.failing_afterwards(claim):
                objections[claim.checksum] = objection
        if not objections and (fault := judge.fault_of_nobody()):
            objections = {claim.checksum: fault for claim in trial.claims}
        verdict.objections |= objections
        if not objections:
            verdict.confirmed, verdict.partners = trial.claims, judge.partners()
            verdict.leftovers = sorted(map(str, after.failures))
    return verdict


class _Before:
    """A crash on an unknown solver is followed by a run without that solver, so there may be several."""

    def __init__(self, results: list[RunResult]) -> None:
        self.unknown_solvers = {solver for result in results for solver in result.unknown_solvers}
        self.failures = frozenset(failure for result in results for failure in result.failures)
        self.is_complete = bool(results) and not results[-1].fault
        self.fault = None
        if not self.is_complete and not self.unknown_solvers:
            self.fault = results[-1].fault if results else "is missing"
        self._checks: dict[KeyAndSolver, set[int]] = defaultdict(set)
        for failure in self.failures:
            self._checks[failure.key, failure.solver].add(failure.check)

    def calls_for(self, action: str, entry: KeyAndSolver) -> bool:
        checks = self._checks.get(entry, set())
        if action == "changed":
            return WRONG_WORKSPACE in checks
        return entry[1] in self.unknown_solvers or not checks.isdisjoint(CALLS_FOR_REMOVAL)

    def implausibility(
        self, claim: Claim, matched: set[KeyAndSolver], unmatched: Mapping[str, int], most: float
    ) -> str | None:
        """A build that rejects a solver wholesale would seem to confirm any rule about it."""
        for action, solver in sorted({(e.action, e.solver) for e in claim.entries if e.action != "added"}):
            others = unmatched.get(solver, 0)
            failing = sum(
                entry[1] == solver and entry not in matched and self.calls_for(action, entry)
                for entry in self._checks
                if entry[0]
            )
            if solver in self.unknown_solvers:
                failing = others
            if failing * 100 > most * others:
                return (
                    f"the build is implausible: it also rejects {failing:,} of the {others:,} {solver} entries "
                    f"that no pending migration matches, more than {most:g}%"
                )
        return None


class _TrialJudge:
    def __init__(self, trial: Trial, before: _Before, after: RunResult) -> None:
        self._before = before
        self._after = after
        self._chains: dict[KeyAndSolver, list[tuple[Claim, EntryChange]]] = defaultdict(list)
        for claim in trial.claims:
            for change in claim.entries:
                self._chains[change.entry].append((claim, change))
        self._failing_after = {(failure.key, failure.solver): failure for failure in sorted(after.failures)}
        self._new = sorted(after.failures - before.failures)
        if not before.is_complete:
            # What the crashed run never reached did not pass, and other solvers' entries were not touched.
            solvers = {solver for _, solver in self._chains}
            self._new = [failure for failure in self._new if failure.solver in solvers]

    def unneeded(self, claim: Claim) -> str | None:
        """Each change to an entry of the input must answer a failure: a green result alone proves nothing."""
        passed = [change for change in claim.entries if not self._was_needed(change)]
        if not passed:
            return None
        example = f"such as {passed[0].solver} on {passed[0].key}"
        if len(passed) == sum(change.action != "added" for change in claim.entries):
            return f"the build lacks this gate: {counted(len(passed), 'entry')} matched and none failed, {example}"
        return f"the rule changes more than the test flagged: {counted(len(passed), 'entry')} did not fail, {example}"

    def failing_afterwards(self, claim: Claim) -> str | None:
        for failure in self._failures_of_written(claim):
            return f"an entry that it writes fails afterwards: {failure}"
        touched = {(perf_key_of(change.key), change.solver) for change in claim.entries} if self._new else set()
        for failure in self._new:
            if (perf_key_of(failure.key), failure.solver) in touched:
                return _regression(failure)
        return None

    def fault_of_nobody(self) -> str | None:
        if self._after.fault:
            return f"the run after the change {self._after.fault}"
        return _regression(self._new[0]) if self._new else None

    def partners(self) -> dict[str, set[Claim]]:
        partners: dict[str, set[Claim]] = defaultdict(set)
        for chain in self._chains.values():
            for claim, _ in chain if len(chain) > 1 else ():
                partners[claim.checksum].update(other for other, _ in chain if other is not claim)
        return dict(partners)

    def _was_needed(self, change: EntryChange) -> bool:
        chain = self._chains[change.entry]
        first, last = chain[0][1], chain[-1][1]
        if first.action == "added":
            return True
        return self._before.calls_for("removed" if last.action == "removed" else first.action, change.entry)

    def _failures_of_written(self, claim: Claim) -> Iterator[Failure]:
        for change in claim.entries:
            if change.action != "removed" and self._chains[change.entry][-1][1].action != "removed":
                failure = self._failing_after.get(change.entry)
                if failure or (change.solver in self._after.unknown_solvers):
                    yield failure or self._failing_after["", change.solver]


def _regression(failure: Failure) -> str:
    return f"something fails afterwards that passed before: {failure}"
