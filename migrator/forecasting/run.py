"""One DB's test on the stand-in, and the entries of which that can say nothing."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from attrs import Factory, evolve, frozen

from migrator.changes.changeset import KeyAndSolver
from migrator.dbfiles.database import Database
from migrator.dbfiles.gpus import gpu_of
from migrator.dbfiles.records import ALGORITHMS
from migrator.engine.context import DbContext
from migrator.engine.verify import planner_to_test, testable
from migrator.evidence.failures import Check, EntrySet
from migrator.evidence.host.machine import Machine
from migrator.evidence.methods.dbsync.before import Before
from migrator.evidence.methods.dbsync.controls import count_entries, count_unmatched
from migrator.evidence.methods.dbsync.method import runs_before
from migrator.evidence.methods.dbsync.run_result import RunResult, read_run
from migrator.evidence.methods.dbsync.verdict import controls_of
from migrator.evidence.methods.registry import METHODS
from migrator.evidence.pending import PendingWork
from migrator.evidence.receipt import Claim
from migrator.evidence.run_errors import unloaded_part
from migrator.evidence.runner import simulated_device, simulator_command
from migrator.evidence.sandbox import Program, Sandbox
from migrator.evidence.scratch import scratch_folder
from migrator.evidence.verdict import Standard
from migrator.forecasting import device
from migrator.review.find_entries import FindEntries
from migrator.rules.migration import DEFAULT_METHOD
from migrator.support.limits import GIB
from migrator.support.parallel import in_background

# Any GPU that has a DB can give a solver this much workspace.
_WORKSPACE_OF_ANY_GPU = GIB


@frozen
class Build:
    """The test program, and the stand-in to preload. With neither, the simulator plays both."""

    machine: Machine
    seconds: float
    gtest: str | None = None
    preload: Path | None = None

    def program(self, db: DbContext) -> Program:
        command = simulator_command(simulated_device(db.name))
        variables = {}
        if self.gtest and self.preload:
            command = [self.gtest]
            variables = device.variables(self.preload, db.name, memory_of(db))
        return Program(
            machine=self.machine,
            db=db.name.base,
            command=command,
            variables=variables,
            seconds=self.seconds,
            log_limit=db.workspace.max_unpacked_bytes,
        )


@frozen
class Answers:
    """What a build said of one DB. The `results` leave out the entries that are `unjudged`.

    `unknown` counts those, by the reason. With an `error` nothing was judged: the build
    `lacks_test`, or else the run broke.
    """

    results: list[RunResult] = Factory(list)
    unjudged: EntrySet = Factory(EntrySet)
    unknown: dict[str, int] = Factory(dict)
    error: str | None = None
    lacks_test: bool = False


def memory_of(db: DbContext) -> int | None:
    """The setting, or else that of the usual product."""
    return db.settings.memory_bytes or gpu_of(db.name).memory_bytes


def claims_on(db: DbContext) -> tuple[Claim, ...]:
    """What `verify` would have the test confirm."""
    work = PendingWork(planner_to_test(db), partial(testable, METHODS[DEFAULT_METHOD]))
    return tuple(map(Claim.of, work.plans()))


def ask(build: Build, db: DbContext) -> Answers:
    if db.name.hip_find_file not in db.raw:
        return Answers(error="it has no HIP find-db, and the test reads no other", lacks_test=True)
    claims = claims_on(db)
    entries = in_background(partial(count_entries, db.database))  # While the test runs.
    with scratch_folder(None) as scratch:
        sandbox = Sandbox(build.program(db), scratch, db.workspace.progress, [])
        runs = runs_before(sandbox, db.database, claims)
        logs = [sandbox.logs[f"{run.name}.log"] for run in runs]
        for run, log in zip(runs, logs, strict=True):
            has_ended = run.exit_code is not None
            if build.preload and has_ended and (error := device.device_error(log, db.name)):
                return Answers(error=error)
        results = [read_run(run, sandbox.logs, db.name) for run in runs]
        has_no_ck = any(unloaded_part(log.abridged) for log in logs)
    last = results[-1]
    if last.lacks_test:
        error = f"the build has no test for it: db_sync.cpp needs `{db.name.test_parameter}`"
        return Answers(error=error, lacks_test=True)
    if last.unknown_solvers & ALGORITHMS:
        error = "its find-db has the legacy format, which the test cannot read"
        return Answers(error=error, lacks_test=True)
    if last.error:
        return Answers(error=f"the run {last.error}")
    return _less_the_unknown(db, claims, entries.result(), results, has_no_ck)


def _less_the_unknown(
    db: DbContext,
    claims: tuple[Claim, ...],
    entries: Counter[str],
    results: list[RunResult],
    has_no_ck: bool,
) -> Answers:
    standard = Standard(db.settings.policy)
    before = Before(results)
    controls = controls_of(claims, count_unmatched(entries, claims), before, standard)
    whole = controls_of((), entries, before, standard)
    # Where pending rules match all of a part, no control is left to vouch for it.
    lacking = {p: own for p, own in whole.broken_parts().items() if not controls.has_control(p)}
    lacking |= controls.broken_parts()
    if has_no_ck:
        lacking["CK"] = [solver for solver in entries if "CK" in standard.parts_of(solver)]

    unjudged = EntrySet()
    unknown = {}
    for part, solvers in sorted(lacking.items()):
        more = set(solvers) - unjudged.solvers
        unknown[f"the build lacks {part}"] = sum(entries[solver] for solver in more)
        unjudged.solvers.update(more)
    judged = entries.keys() - unjudged.solvers - before.unknown_solvers
    for reason, own in _unknown_entries(db, judged, before):
        unknown[reason] = len(own - unjudged.entries)
        unjudged.entries.update(own)

    kept = []
    for result in results:
        failures = [failure for failure in result.failures if failure.entry not in unjudged]
        kept.append(evolve(result, failures=failures))
    return Answers(kept, unjudged, {reason: count for reason, count in unknown.items() if count})


def _unknown_entries(
    db: DbContext, solvers: set[str], before: Before
) -> Iterator[tuple[str, set[KeyAndSolver]]]:
    """Of these solvers' entries, with the reason."""
    parts_of = Standard(db.settings.policy).parts_of
    ck = {solver for solver in solvers if "CK" in parts_of(solver)}
    yield "automatic split-K", set(_with_automatic_split_k(db.database, ck))
    if memory_of(db) is None:
        large = set(_with_large_workspace(db, solvers))
        yield "a large workspace, and memory_bytes is not set", large - before.rejected
    if not db.database.perf:
        bare = (f for f in before.failures if f.check is Check.NO_PERF_ENTRY)
        tunable = {failure.entry for failure in bare if failure.solver in solvers}
        yield "tunable, and the DB has no perf-db", tunable - before.rejected


def _with_automatic_split_k(db: Database, solvers: set[str]) -> Iterator[KeyAndSolver]:
    def is_automatic(config: str) -> bool:
        return config.strip().endswith("+-1")

    find_db = db.hip_find
    for solver in solvers:
        for perf_key in db.perf.text.keys_with_value(solver, is_automatic) if db.perf else ():
            for key in find_db.find_keys(perf_key):
                if solver in find_db.entries(key) and is_automatic(db.config(key, solver)):
                    yield key, solver


def _with_large_workspace(db: DbContext, solvers: set[str]) -> Iterator[KeyAndSolver]:
    for file, key, entry in FindEntries(db).of(solvers):
        if file == db.name.hip_find_file and (entry.workspace or 0) > _WORKSPACE_OF_ANY_GPU:
            yield key, entry.solver
