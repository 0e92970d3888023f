"""Reading one run of StaticFDBSync: did this DB's test really run to its end, and what failed?"""

from collections.abc import Mapping
from typing import NamedTuple

from migrator.dbfiles.names import DbName
from migrator.evidence.failures import UNKNOWN_KIND, UNKNOWN_SOLVER, WHOLE_RUN, Failure
from migrator.evidence.methods.dbsync.gtest_log import Console, read_json_report
from migrator.evidence.receipt import Run


class RunResult(NamedTuple):
    """With a `fault`, the only `failures` are unknown solvers that the test named before it crashed."""

    failures: frozenset[Failure]
    fault: str | None = None

    @property
    def unknown_solvers(self) -> set[str]:
        return {failure.solver for failure in self.failures if failure.check == UNKNOWN_SOLVER}


def read_run(run: Run, logs: Mapping[str, str], db: DbName) -> RunResult:
    console = Console(logs.get(f"{run.name}.log", ""))
    if run.exit_code is None:
        return _faulty("timed out")
    if console.shows_clean_mode or not run.left_unchanged:
        return _faulty("changed the staged files or was in clean mode")
    stranger = _wrong_subject(run, console, db)
    try:
        cases = read_json_report(logs.get(f"{run.name}.json", ""))
    except ValueError:
        cases = None
    if cases is None or run.exit_code not in (0, 1):
        unknown = [f.identity for _, f in console.failures() if f.check == UNKNOWN_SOLVER and not stranger]
        cause = f" on the unknown solver {unknown[0].solver}" if unknown else ""
        report = " and left no report" if cases is None else ""
        return RunResult(frozenset(unknown), f"crashed{cause} (exit code {run.exit_code}){report}")

    completed = [case for case in cases if case.completed]
    own = [case for case in completed if case.is_for(db)]
    if not completed:
        return _faulty(f"skipped every test, so this build has none for {db.machine}" if cases else "ran no test")
    if len(own) != 1:
        ran = ", ".join(f"({case.arch}, {case.hip_count})" for case in completed)
        return _faulty(f"ran the test for {ran}, not just the one for {db.base}")
    if stranger:
        return _faulty(stranger)
    if bool(run.exit_code) != any(case.failures for case in cases):
        return _faulty(f"gave exit code {run.exit_code}, which contradicts its report")
    for failure in own[0].failures:
        if failure.check in (UNKNOWN_KIND, WHOLE_RUN):
            return _faulty(f"reported {failure}")
    return RunResult(frozenset(failure.identity for failure in own[0].failures))


def _faulty(fault: str) -> RunResult:
    return RunResult(frozenset(), fault)


def _wrong_subject(run: Run, console: Console, db: DbName) -> str | None:
    staged = f"{run.folder}/{db.hip_find_file}".replace("\\", "/")
    paths = [path.replace("\\", "/") for path in console.find_db_paths]
    if paths.count(staged) != 1:
        return f"read {', '.join(paths) or 'no find-db'}, not the staged file"
    if db.cu and (counts := set(console.device_counts) - {db.hip_count, db.cu}):
        return f"saw {min(counts)} multiprocessors, but {db.base} has {db.hip_count}"
    return None
