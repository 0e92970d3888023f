"""Reading the failures, by DB, from a log that a user gives: console, JSON, XML or a receipt."""

from collections import Counter, defaultdict
from pathlib import Path

from migrator.dbfiles.names import DbName, discover, parse_db_name
from migrator.errors import InputError
from migrator.evidence.causes import cause_in, known_cause_in
from migrator.evidence.checked_receipt import CheckedReceipt, Terms
from migrator.evidence.failures import OF_THE_RUN, Check, Failure
from migrator.evidence.methods.dbsync.gtest_log import Case, Console, is_report, read_report
from migrator.evidence.parts import unloaded_part
from migrator.evidence.receipt_files import RECEIPT_FILE, DamagedReceiptError, read_receipt_files
from migrator.review.why_input import rejected_config, unquoted
from migrator.state.attachments import read_packed, unpacked
from migrator.state.workspace import Selection, Workspace
from migrator.support.reading import decode, read_bytes
from migrator.support.words import counted, listed

_Found = list[tuple[DbName | None, Failure]]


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
    return dict(by_db)


def _read_failures(workspace: Workspace, path: Path) -> _Found:
    additions: _Found = []
    if (path / RECEIPT_FILE).is_file():
        text, additions = _in_receipt(workspace, path)
    else:
        text = unquoted(_log_text(path, workspace.max_unpacked_bytes))
    console = Console(text)
    if refusal := unloaded_part(console.text):
        next_step = "Such a build rejects good entries. Mend it, and run the test again."
        raise InputError(f"nothing was drafted: {refusal}", next_step, file=path)
    dbs = [files.name for files in discover(workspace.dbs)]
    found = _in_report(text, dbs, path) if is_report(text) else _in_console(console, dbs, path)
    found += additions
    # The kernel db is not ours.
    found = [(db, failure) for db, failure in found if failure.check is not Check.KERNEL_DB]
    if all(failure.check in OF_THE_RUN for _, failure in found):
        raise _no_entry_failed(console, [failure for _, failure in found], path)
    return found


def _log_text(path: Path, limit: int) -> str:
    if path.suffix == ".gz":
        text = b"".join(unpacked(read_packed(path.with_suffix(""), limit), limit, path))
        return decode(text, "replace").strip()
    return decode(read_bytes(path, limit), "replace").strip()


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


def _in_console(console: Console, dbs: list[DbName], path: Path) -> _Found:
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


def _no_entry_failed(console: Console, failures: list[Failure], path: Path) -> InputError:
    if rejected_config(console.text):
        return InputError(
            "it holds a run-time warning, which names no key, and no StaticFDBSync failure",
            "To find the key, run `migrate why 'THE WARNING'`. To draft, give the test's log.",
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
