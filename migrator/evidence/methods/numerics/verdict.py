"""The rules by which MIOpenDriver confirms a removal."""

from collections.abc import Mapping

from migrator.changes.changeset import KeyAndSolver
from migrator.evidence.log import Logs
from migrator.evidence.methods.numerics.driver import (
    Outcome,
    read_outcome,
    read_printed_outcome,
)
from migrator.evidence.receipt import Claim, Probe, Receipt, Run
from migrator.evidence.run_errors import cause_in, unloaded_part
from migrator.evidence.verdict import Observation, Standard, Verdict
from migrator.state.upgrade import Rule
from migrator.support.refusal import Refusal, RefusalKind

REPEATS = 3


def judge_numerics(receipt: Receipt, logs: Logs, standard: Standard) -> Verdict:
    verdict = Verdict()
    by_entry = {}
    for probe in receipt.probes:
        judge = _ProbeJudge(probe, logs, standard)
        by_entry[probe.key, probe.solver] = judge.refusal()
        verdict.observations += judge.observations()
    for claim in receipt.claims:
        if refusal := _first_refusal(claim, by_entry):
            verdict.refusals[claim.checksum] = refusal
        else:
            verdict.confirmed += (claim,)
    return verdict


def outcome_of(
    run: Run, logs: Logs, key: str, solver: str | None, must_have_run: bool = True
) -> Outcome:
    if run.exit_code is None or not run.left_unchanged:
        return Outcome.NO_VERDICT
    read = read_outcome if must_have_run else read_printed_outcome
    return read(logs[f"{run.name}.log"].text, key, solver)


def _first_refusal(claim: Claim, by_entry: Mapping[KeyAndSolver, Refusal | None]) -> Refusal | None:
    for change in claim.entries:
        if change.action != "removed" or change.entry not in by_entry:
            text = f"the removal of {change.solver} on {change.key} was not tested"
            return Refusal(RefusalKind.NOT_COVERED, text)
        if refusal := by_entry[change.entry]:
            return refusal
    return None


class _ProbeJudge:
    """Says whether the driver's runs for one entry call for its removal."""

    def __init__(self, probe: Probe, logs: Logs, standard: Standard) -> None:
        self._probe = probe
        self._logs = logs
        self._standard = standard
        self._entry = f"{probe.solver} on {probe.key}"
        self._outcomes = [self._outcome(run, probe.key, probe.solver) for run in probe.runs]

    def observations(self) -> list[Observation]:
        """A solver that never ran says nothing of its results."""
        observations = []
        for run, outcome in zip(self._probe.runs, self._outcomes, strict=True):
            if outcome is Outcome.VERIFIED:
                observations.append(Observation(run.name, run.staged, frozenset(), self._entry))
            elif outcome in (Outcome.WRONG_RESULT, Outcome.GPU_FAULT):
                failing = frozenset([f"{self._entry} (wrong result)"])
                observations.append(Observation(run.name, run.staged, failing, self._entry))
        return observations

    def refusal(self) -> Refusal | None:
        probe = self._probe
        outcomes = self._outcomes
        if Outcome.NO_VERDICT in outcomes or len(outcomes) < REPEATS:
            text = "gave no verdict: the driver crashed, timed out or ran another solver"
            return self._refuse(RefusalKind.BAD_RUN, text + self._cause(Outcome.NO_VERDICT))
        if verified := outcomes.count(Outcome.VERIFIED):
            text = f"verified in {verified} of {len(outcomes)} runs"
            return self._refuse(RefusalKind.NOT_NEEDED, text)
        if Outcome.NEVER_RAN in outcomes and not self._runs_elsewhere():
            text = (
                f"never ran{self._cause(Outcome.NEVER_RAN)}, and this build ran it correctly "
                "on no other shape, so nothing is known of its results"
            )
            return self._refuse(RefusalKind.UNSOUND_BUILD, text)
        if self._outcome(probe.control, probe.key, probe.successor) is not Outcome.VERIFIED:
            how = "never ran" if Outcome.NEVER_RAN in outcomes else "ran and failed"
            successor = probe.successor or "the search that replaces it"
            text = f"{how}, but {successor} does not verify either"
            return self._refuse(RefusalKind.FAILS_AFTERWARDS, text)
        return None

    def _runs_elsewhere(self) -> bool:
        for other in self._probe.elsewhere:
            if self._outcome(other.run, other.key, self._probe.solver) is Outcome.VERIFIED:
                return True
        return False

    def _cause(self, outcome: Outcome) -> str:
        """What the log of the first run with this outcome blames, in brackets."""
        if outcome not in self._outcomes:
            return ""
        run = self._probe.runs[self._outcomes.index(outcome)]
        log = self._logs[f"{run.name}.log"].text
        cause = unloaded_part(log) or cause_in(log)
        return f" ({cause})" if cause else ""

    def _outcome(self, run: Run, key: str, solver: str | None) -> Outcome:
        return outcome_of(run, self._logs, key, solver, self._standard.asks(Rule.SOLVER_RAN))

    def _refuse(self, kind: RefusalKind, text: str) -> Refusal:
        return Refusal(kind, f"{self._entry} {text}")
