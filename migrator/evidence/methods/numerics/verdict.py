"""The rules by which MIOpenDriver confirms a removal."""

from collections.abc import Mapping

from migrator.evidence.methods.numerics.driver import Outcome, read_outcome
from migrator.evidence.receipt import Probe, Receipt, Run
from migrator.evidence.verdict import Observation, Verdict

REPEATS = 3


def judge_numerics(receipt: Receipt, logs: Mapping[str, str]) -> Verdict:
    verdict = Verdict()
    faults = {(probe.key, probe.solver): _fault(probe, logs, verdict) for probe in receipt.probes}
    for claim in receipt.claims:
        for change in claim.entries:
            fault = faults.get(change.entry, "was not run") if change.action == "removed" else "is no removal"
            if fault:
                verdict.objections.setdefault(claim.checksum, f"{change.solver} on {change.key} {fault}")
    verdict.confirmed = tuple(claim for claim in receipt.claims if claim.checksum not in verdict.objections)
    return verdict


def _fault(probe: Probe, logs: Mapping[str, str], verdict: Verdict) -> str | None:
    def outcome(run: Run, solver: str | None) -> Outcome | None:
        if run.exit_code is None or not run.left_unchanged:
            return None
        found = read_outcome(logs.get(f"{run.name}.log", ""), probe.key, solver)
        if found and solver:
            subject = f"{solver} on {probe.key}"
            failing = frozenset([f"{subject} (wrong result)"] if found == "failed" else [])
            verdict.observations.append(Observation(" ".join([*run.staged.values(), subject]), failing))
        return found

    outcomes = [outcome(run, probe.solver) for run in probe.runs]
    control = outcome(probe.control, probe.successor)
    if None in outcomes or len(outcomes) < REPEATS:
        return "gave no verdict: the driver crashed, timed out or ran another solver"
    if "verified" in outcomes:
        return f"verified in {outcomes.count('verified')} of {len(outcomes)} runs"
    if control != "verified":
        return f"fails, but {probe.successor or 'the search that replaces it'} does not verify either"
    return None
