"""Reading the failures, by DB, from a log that a user gives: console, JSON, XML or a receipt."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from migrator.dbfiles.keys import is_perf_key, parse_key
from migrator.dbfiles.names import DbName, discover, parse_db_name
from migrator.dbfiles.solvers import is_known
from migrator.drafting.soundness import nothing_drafted
from migrator.engine.context import DbContext, files_of
from migrator.errors import InputError
from migrator.evidence.checked_receipt import CheckedReceipt, Terms
from migrator.evidence.failures import OF_THE_RUN, Check, Failure, find_failures
from migrator.evidence.methods.dbsync.gtest_log import Case, ConsoleLog, is_report, read_report
from migrator.evidence.receipt_files import RECEIPT_FILE, DamagedReceiptError, read_receipt_files
from migrator.evidence.run_errors import cause_in, known_cause_in, unloaded_part
from migrator.review.log_text import as_printed, read_logs
from migrator.review.run_time_warnings import clues_in, unreadable_files
from migrator.rules.graph import NO_MIGRATIONS
from migrator.state.workspace import Selection, Workspace
from migrator.support.words import counted, listed

_Found = list[tuple[DbName | None, Failure]]
# Clean mode's "Removal complete" follows a failure, and is none.
_ABOUT_A_KEY = re.compile(r"fdb-key:(?<!Complete fdb-key:)(?<!complete for fdb-key:)")


def failures_by_db(
    workspace: Workspace, path: Path, selection: Selection
) -> dict[DbName, list[Failure]]:
    """`selection` narrows them, and names the DB if the log does not. Other DBs' are left out."""
    # Messages name a receipt from the workspace's root, wherever the user stands.
    if not path.exists() and (workspace.root / path).exists():
        path = workspace.root / path
    selected = [files.name for files in workspace.select(selection)]
    by_db = defaultdict(list)
    others: Counter[str] = Counter()
    for db, failure in _read_failures(workspace, path):
        if db is None and len(selected) != 1:
            raise InputError("it does not say which DB failed", "Name the DB with --db.", file=path)
        if db is None:
            by_db[selected[0]].append(failure)
        elif own := _own_name(db, selected):
            by_db[own].append(failure)
        else:
            others[db.base] += 1
    if not by_db:
        next_step = f"Put the files of {listed(others)} in the DB folder."
        if selection.is_narrow:
            next_step = "Leave out --arch and --db."
        problem = f"its failures are on other DBs than those selected: {listed(others)}"
        raise InputError(problem, next_step, file=path)
    for base, count in others.items():
        workspace.progress.notice(f"left out: {counted(count, 'failure')} on {base}")
    for db, failures in by_db.items():
        _require_whole_names(workspace, db, failures, path)
    return dict(by_db)


def _read_failures(workspace: Workspace, path: Path) -> _Found:
    found: _Found = []
    if (path / RECEIPT_FILE).is_file():
        text, found = _in_receipt(workspace, path)
        logs = {path: text}
    else:
        logs = read_logs(path, workspace.max_unpacked_bytes)
    dbs = [files.name for files in discover(workspace.dbs)]
    consoles = []
    for file, text in logs.items():
        console = ConsoleLog(as_printed(text, _readable))
        if refusal := unloaded_part(console.text):
            raise nothing_drafted(refusal, file)
        if is_report(text):
            found += _in_report(console.text, dbs, file)
        else:
            own = _in_console(console, dbs, file)
            found += own
            lost = len(_ABOUT_A_KEY.findall(console.text)) - sum(bool(each.key) for _, each in own)
            if lost > 0:
                messages = counted(lost, "message")
                workspace.progress.notice(f"warning: {file}: {messages} cut off or unknown")
        consoles.append(console)
    # The kernel db is not ours. An archive has each step's log twice.
    found = [each for each in dict.fromkeys(found) if each[1].check is not Check.KERNEL_DB]
    if all(failure.check in OF_THE_RUN for _, failure in found):
        console = max(consoles, key=lambda console: console.has_started, default=ConsoleLog(""))
        raise _no_entry_failed(console, [failure for _, failure in found], path)
    return found


def _readable(text: str) -> int:
    """How much of a log's failures is whole."""
    amount = 0
    for _, failure in find_failures(text):
        amount += len(failure.key) if parse_key(failure.key) else 0
        amount += len(failure.solver) if is_known(failure.solver) else 0
        amount += bool(failure.config) + bool(failure.required)
        amount += len(failure.text) if is_perf_key(failure.text) else 0
    return amount


def _require_whole_names(
    workspace: Workspace, name: DbName, failures: list[Failure], path: Path
) -> None:
    """A name that is cut off would be drafted as a solver of its own."""
    declared = {"", *workspace.settings(name).policy.solvers}
    unknown = {
        f.solver: f.key for f in failures if not (f.solver in declared or is_known(f.solver))
    }
    if not unknown:
        return
    find_db = DbContext(workspace, files_of(workspace, name), NO_MIGRATIONS).database.hip_find
    for solver, key in unknown.items():
        if find_db.text.has_solver(solver):
            continue
        held = (*find_db.entries(key), *find_db.text.common_solvers)
        if any(whole.startswith(solver) for whole in held):
            raise InputError(
                f"the solver's name {solver!r} is cut off: its lines were wrapped or shortened",
                "Give the log as the test wrote it, or its --gtest_output=json report.",
                file=path,
            )


def _in_receipt(workspace: Workspace, path: Path) -> tuple[str, _Found]:
    """Its log of the DB as it was, and what failed of the entries that were to be added."""
    try:
        files = read_receipt_files(path.resolve(), workspace.max_unpacked_bytes)
    except DamagedReceiptError as error:
        raise InputError(str(error), "Restore it from git.", file=path) from error
    additions: _Found = []
    db = parse_db_name(files.receipt.db)
    if db and files.receipt.trials:
        checked = CheckedReceipt(files, db)
        verdict = checked.verdict(Terms(workspace.settings(db).policy))
        additions = [(db, failure) for failure in verdict.failing_additions]
    return "\n".join(files.logs[f"{run.name}.log"].text for run in files.receipt.before), additions


def _in_report(text: str, dbs: list[DbName], path: Path) -> _Found:
    try:
        cases = read_report(text)
    except ValueError as error:
        problem = f"the report cannot be read: {error}"
        raise InputError(problem, "Use the console output instead.", file=path) from error
    return [(_db_of(case, dbs), failure) for case in cases for failure in case.failures]


def _in_console(console: ConsoleLog, dbs: list[DbName], path: Path) -> _Found:
    """A paste may have lost the `FDB:` line, and kept a perf-db's path or a test's parameter."""
    found = console.pasted_failures()
    named = {_own_name(db, dbs) or db for db, _ in found if db}
    named.update(filter(None, (_db_of(case, dbs) for case in console.failed_cases)))
    unplaced = [f for db, f in found if not db and f.check not in (*OF_THE_RUN, Check.KERNEL_DB)]
    if unplaced and len(named) > 1:
        raise InputError(
            f"it holds runs on {listed(sorted(db.base for db in named))}, "
            f"and does not say which had {unplaced[0]}",
            "Give each run's log by itself, or with its `FDB:` line.",
            file=path,
        )
    only = min(named, key=lambda db: db.base, default=None)
    return [(db or only, failure) for db, failure in found]


def _db_of(case: Case, dbs: list[DbName]) -> DbName | None:
    """One of `dbs` if possible. A parameter of another GPU must not pass for no parameter."""
    matches = list(filter(case.is_for, dbs))
    if case.arch and not matches:
        return DbName(case.arch, case.arch, None)
    return matches[0] if len(matches) == 1 else None


def _own_name(db: DbName, dbs: list[DbName]) -> DbName | None:
    if db in dbs:
        return db
    return next(filter(db.is_same_gpu, dbs), None)


def _no_entry_failed(console: ConsoleLog, failures: list[Failure], path: Path) -> InputError:
    if not console.has_started and (clues_in(console.text) or unreadable_files(console.text)):
        return InputError(
            "it holds a run-time warning, which names no key, and no StaticFDBSync failure",
            "To see what it means, give the log to `migrate why`. To draft, give the test's log.",
            file=path,
        )
    cause = None
    if failures:
        cause = cause_in(failures[0].text)
    elif console.has_started and not console.has_finished:
        cause = cause_in(console.text) or "it crashed, or the log is cut short"
    elif console.failed_cases or not console.has_started:
        cause = known_cause_in(console.text)
    if cause:
        problem = f"the test broke off before any entry failed: {cause}"
        return InputError(problem, "Mend that, and run the test again.", file=path)
    return InputError(
        "it holds no StaticFDBSync failure of an entry", "Give the log of a failing run.", file=path
    )
