"""Reading the failures, by DB, from a log that a user gives: console, JSON, XML or a receipt."""

from collections import defaultdict
from pathlib import Path

from migrator.dbfiles.names import DbName, discover
from migrator.errors import InputError
from migrator.evidence.causes import cause_in, known_cause_in
from migrator.evidence.failures import Check, Failure
from migrator.evidence.methods.dbsync.gtest_log import Case, Console, is_report, read_report
from migrator.evidence.parts import unloaded_part
from migrator.evidence.receipt_files import RECEIPT_FILE, DamagedReceiptError, read_receipt_files
from migrator.state.workspace import Selection, Workspace
from migrator.support.reading import decode, read_bytes

_OF_THE_RUN = (Check.WHOLE_RUN, Check.UNKNOWN_KIND)
_Found = list[tuple[DbName | None, Failure]]


def failures_by_db(
    workspace: Workspace, path: Path, selection: Selection
) -> dict[DbName, list[Failure]]:
    """`selection` narrows them, and names the DB if the log does not."""
    found = _read_failures(workspace, path)
    selected = [files.name for files in workspace.select(selection)]
    by_db = defaultdict(list)
    for db, failure in found:
        if db is None and len(selected) != 1:
            raise InputError("it does not say which DB failed", "Name the DB with --db.", file=path)
        if db is None or db in selected or not selection.is_narrow:
            by_db[db or selected[0]].append(failure)
    if not by_db:
        raise InputError(
            "its failures are on other DBs than those selected",
            "Leave out --arch and --db.",
            file=path,
        )
    return by_db


def _read_failures(workspace: Workspace, path: Path) -> _Found:
    text = _log_text(path, workspace.max_unpacked_bytes)
    console = Console(text)
    if refusal := unloaded_part(console.text):
        next_step = "Such a build rejects good entries. Mend it, and run the test again."
        raise InputError(f"nothing was drafted: {refusal}", next_step, file=path)
    dbs = [files.name for files in discover(workspace.dbs)]
    found = _in_report(text, dbs, path) if is_report(text) else _in_console(console, dbs)
    # The kernel db is not ours.
    found = [(db, failure) for db, failure in found if failure.check is not Check.KERNEL_DB]
    if all(failure.check in _OF_THE_RUN for _, failure in found):
        raise _no_entry_failed(console, [failure for _, failure in found], path)
    return found


def _log_text(path: Path, limit: int) -> str:
    if not (path / RECEIPT_FILE).is_file():
        return decode(read_bytes(path, limit), "replace").strip()
    try:
        files = read_receipt_files(path.resolve(), limit)
    except DamagedReceiptError as error:
        raise InputError(str(error), "Restore it from git.", file=path) from error
    return "\n".join(files.logs.get(f"{run.name}.log", "") for run in files.receipt.before)


def _in_report(text: str, dbs: list[DbName], path: Path) -> _Found:
    try:
        cases = read_report(text)
    except ValueError as error:
        problem = f"the report cannot be read: {error}"
        raise InputError(problem, "Use the console output instead.", file=path) from error
    return [(_db_of(case, dbs), failure) for case in cases for failure in case.failures]


def _in_console(console: Console, dbs: list[DbName]) -> _Found:
    """A paste may have lost the `FDB:` line, and kept the parameter of the one test that failed."""
    failed = {_db_of(case, dbs) for case in console.failed_cases}
    only = failed.pop() if len(failed) == 1 else None
    return [(db or only, failure) for db, failure in console.failures()]


def _db_of(case: Case, dbs: list[DbName]) -> DbName | None:
    matches = list(filter(case.is_for, dbs))
    return matches[0] if len(matches) == 1 else None


def _no_entry_failed(console: Console, failures: list[Failure], path: Path) -> InputError:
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
