"""Deriving what a DBSync receipt confirms, from its logs and its claims."""

from collections import Counter
from collections.abc import Iterable
from operator import itemgetter

from attrs import evolve

from migrator.changes.changeset import KeyAndSolver
from migrator.dbfiles.names import DbName
from migrator.evidence.log import Logs
from migrator.evidence.methods.dbsync.before import Before
from migrator.evidence.methods.dbsync.controls import Controls, matched_entries
from migrator.evidence.methods.dbsync.retest import Retest
from migrator.evidence.methods.dbsync.run_result import RunResult, read_run
from migrator.evidence.methods.dbsync.trial import TrialJudge
from migrator.evidence.receipt import Claim, Receipt, Run, Trial
from migrator.evidence.run_errors import unloaded_part
from migrator.evidence.verdict import FailingRun, Observation, Standard, Verdict
from migrator.state.upgrade import Rule
from migrator.support.refusal import Refusal, RefusalKind


def judge_dbsync(
    receipt: Receipt,
    logs: Logs,
    db: DbName,
    standard: Standard,
    judge_of: type[TrialJudge],
) -> Verdict:
    """Only a trial in which every migration holds confirms anything: that result was tested."""
    if unloaded := _unloaded_part(receipt.before, logs, standard):
        return Verdict(whole=unloaded)
    verdict = Verdict()

    def observed(run: Run, result: RunResult) -> RunResult:
        if not result.error:
            verdict.observations.append(Observation(run.name, run.staged, result.failures))
        return result

    results = [observed(run, read_run(run, logs, db)) for run in receipt.before]
    before = Before(results)
    if before.error:
        kind = RefusalKind.NO_TEST if results and results[-1].lacks_test else RefusalKind.BAD_RUN
        return Verdict(whole=Refusal(kind, f"the run before the change {before.error}"))
    controls = controls_of(receipt.all_claims, receipt.unmatched, before, standard)
    verdict.broken_parts = controls.broken_parts()
    verdict.runs.append(FailingRun(receipt.input, before.real_failures, controls.entries_of))
    for trial in receipt.trials:
        tested, whole = _results_of(trial, before, logs, db)
        after = observed(trial.run, whole)
        judge = judge_of(trial, before, tested, controls, standard)
        refusals = judge.refusals()
        if unloaded := _unloaded_part([trial.run], logs, standard):
            refusals = {claim.checksum: unloaded for claim in trial.claims}
        for claim in trial.claims:
            verdict.add_findings(claim.checksum, judge.findings(claim, not refusals, not unloaded))
            verdict.refusals.pop(claim.checksum, None)
        verdict.refusals |= refusals
        verdict.failing_additions += judge.failing_additions() if refusals else ()
        if not after.error:
            verdict.runs.append(
                FailingRun(trial.run.staged, after.real_failures, controls.entries_of)
            )
        if not refusals:
            verdict.confirmed = trial.claims
            verdict.partners = judge.partners()
            verdict.result = verdict.runs[-1]
    return verdict


def _results_of(
    trial: Trial, before: Before, logs: Logs, db: DbName
) -> tuple[RunResult, RunResult]:
    """What fails on the lines that a trial tested, and in the whole of its result."""
    result = read_run(trial.run, logs, db)
    if result.error or trial.run.lines is None:
        return result, result
    retest = Retest(trial.claims)
    if not retest.is_enough(before):
        void = RunResult(error="left out lines on which the run before it gave no clear answer")
        return void, void
    return result, evolve(result, failures=[*retest.failures_elsewhere(before), *result.failures])


def _unloaded_part(runs: Iterable[Run], logs: Logs, standard: Standard) -> Refusal | None:
    if not standard.asks(Rule.PARTS_LOADED):
        return None
    warnings = (unloaded_part(logs[f"{run.name}.log"].abridged) for run in runs)
    return next(filter(None, warnings), None)


def controls_of(
    claims: Iterable[Claim], unmatched: dict[str, int], before: Before, standard: Standard
) -> Controls:
    matched = matched_entries(claims)
    if not before.is_complete:
        # What the crashed run never reached did not pass.
        unmatched = {solver: unmatched.get(solver, 0) for solver in before.unknown_solvers}
    return Controls(
        matched=_by_solver(matched),
        unmatched=unmatched,
        failing=_by_solver(before.rejected) - _by_solver(before.rejected & matched),
        unknown_solvers=before.unknown_solvers,
        standard=standard,
    )


def _by_solver(entries: Iterable[KeyAndSolver]) -> Counter[str]:
    return Counter(map(itemgetter(1), entries))
