"""Reading one run of StaticFDBSync: did this DB's test really run to its end, and what failed?"""

from collections.abc import Sequence
from functools import cached_property

from attrs import frozen

from migrator.changes.changeset import KeyAndSolver
from migrator.dbfiles.names import DbName
from migrator.evidence.failures import OF_THE_RUN, Check, Failure, unknown_solvers
from migrator.evidence.log import Logs
from migrator.evidence.methods.dbsync.gtest_log import Case, ConsoleLog, read_json_report
from migrator.evidence.receipt import Run
from migrator.evidence.run_errors import cause_in


@frozen(slots=False)
class RunResult:
    """What one run found, less its complaints about the kernel db.

    `error` completes "the run ...". With one, the only `failures` are unknown solvers that the
    test named before it crashed.
    """

    failures: Sequence[Failure] = ()
    error: str | None = None
    stand_ins: frozenset[KeyAndSolver] = frozenset()
    lacks_test: bool = False

    @property
    def real_failures(self) -> Sequence[Failure]:
        if not self.stand_ins:
            return self.failures
        return [f for f in self.failures if f.entry not in self.stand_ins]

    @cached_property
    def unknown_solvers(self) -> set[str]:
        return unknown_solvers(self.failures)


def read_run(run: Run, logs: Logs, db: DbName) -> RunResult:
    if run.flooded:
        return RunResult(error="was stopped, as its output passed max_unpacked_bytes")
    if run.exit_code is None:
        return RunResult(error="timed out")
    console = ConsoleLog(logs[f"{run.name}.log"].abridged)
    if console.shows_clean_mode or not run.left_unchanged:
        return RunResult(error="changed the staged files or was in clean mode")
    try:
        cases = logs[f"{run.name}.json"].read(read_json_report)
    except ValueError:
        return _crash(run, console, db, " and left no report")
    if run.exit_code not in (0, 1):
        return _crash(run, console, db, "")

    completed = [case for case in cases if case.completed]
    own = [case for case in completed if case.is_for(db)]
    if len(own) != 1:
        has_parameter = any(case.is_for(db) for case in cases)
        lacks_test = bool(cases) and not (completed and has_parameter)
        return RunResult(error=_other_tests(cases, completed, db), lacks_test=lacks_test)
    failures = own[0].failures
    if error := _whole_run_failure(failures, console) or _other_subject(run, console, db):
        return RunResult(error=error)
    if bool(run.exit_code) != any(case.failures for case in cases):
        return RunResult(error=f"gave exit code {run.exit_code}, which contradicts its report")
    stand_ins = frozenset((entry.key, entry.solver) for entry in run.stand_ins)
    kept = [failure for failure in failures if failure.check is not Check.KERNEL_DB]
    if stand_ins:
        # Their workspaces are made up.
        kept = [f for f in kept if f.check is not Check.WRONG_WORKSPACE or f.entry not in stand_ins]
    return RunResult(kept, stand_ins=stand_ins)


def _crash(run: Run, console: ConsoleLog, db: DbName, aftermath: str) -> RunResult:
    ending = f"(exit code {run.exit_code}){aftermath}"
    unknown = [
        failure for _, failure in console.failures() if failure.check is Check.UNKNOWN_SOLVER
    ]
    if unknown and not _other_subject(run, console, db):
        error = f"crashed on the unknown solver {unknown[0].solver} {ending}"
        return RunResult(unknown, error)
    verb = "crashed" if console.has_started else "did not start"
    cause = cause_in(console.text)
    return RunResult(error=f"{verb} {ending}: {cause}" if cause else f"{verb} {ending}")


def _other_tests(cases: list[Case], completed: list[Case], db: DbName) -> str:
    if not cases:
        return "ran no test"
    if not completed:
        error = f"skipped every test, so this build has none for {db.machine}"
        return f"{error}: test/gtest/db_sync.cpp needs the parameter {db.test_parameter}"
    ran = ", ".join(f"({case.arch}, {case.hip_count})" for case in completed)
    error = f"ran the test for {ran}, not just the one for {db.base}"
    messages = [f.text for case in completed for f in case.failures if not f.solver]
    return f"{error}: {messages[0]}" if messages else error


def _whole_run_failure(failures: list[Failure], console: ConsoleLog) -> str | None:
    failure = next((failure for failure in failures if failure.check in OF_THE_RUN), None)
    if not failure:
        return None
    if failure.check is Check.UNKNOWN_KIND and not console.find_db_paths:
        return f"did not start: {cause_in(failure.text) or failure.text}"
    return f"reported {failure}"


def _other_subject(run: Run, console: ConsoleLog, db: DbName) -> str | None:
    staged = f"{run.folder}/{db.hip_find_file}".replace("\\", "/")
    paths = [path.replace("\\", "/") for path in console.find_db_paths]
    if paths.count(staged) != 1:
        return f"read {', '.join(paths) or 'no find-db'}, not the staged file"
    other_counts = set(console.device_counts) - {db.hip_count, db.cu}
    if db.cu and other_counts:
        return f"saw {min(other_counts)} multiprocessors, but {db.base} has {db.hip_count}"
    return None
