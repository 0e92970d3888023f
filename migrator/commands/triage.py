"""Sorting the failures in a DBSync log: which do the migrations explain, and which need a new one?"""

from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

from attrs import Factory, define

from migrator.commands.opened import OpenDb, load_catalog
from migrator.commands.revision import files_of
from migrator.dbfiles.keys import parse_key
from migrator.dbfiles.names import DbName, discover
from migrator.dbfiles.records import Entry
from migrator.errors import InputError
from migrator.evidence.failures import CALLS_FOR_REMOVAL, UNKNOWN_SOLVER, WRONG_WORKSPACE, Failure
from migrator.evidence.methods.dbsync.gtest_log import Case, Console, is_report, read_report
from migrator.rules.facts import Facts, Undecided
from migrator.rules.migration import Drop, Migration, Rename, SetWorkspace
from migrator.rules.vocabulary import SOLVER_NAME
from migrator.state.workspace import Selection, Workspace
from migrator.support.reading import decode, read_bytes


@define
class Triage:
    """An entry that several migrations match counts for each."""

    explained: Counter[str] = Factory(Counter)
    unexplained: dict[DbName, list[Failure]] = Factory(dict)
    not_droppable: list[str] = Factory(list)


def triage_log(workspace: Workspace, path: Path, selection: Selection) -> Triage:
    catalog, triage = load_catalog(workspace), Triage()
    for name, failures in _failures_by_db(workspace, path, selection).items():
        db = OpenDb(workspace, files_of(workspace, name), catalog)
        for failure in _one_for_each_entry(failures):
            if migrations := [m.id for m in db.planner.gates.migrations if _explains(db, m, failure)]:
                triage.explained.update(migrations)
            elif _is_droppable(failure):
                config = _config(db, failure) if failure.check in (8, 9) else ""
                triage.unexplained.setdefault(name, []).append(failure._replace(config=config))
            else:
                triage.not_droppable.append(f"{name.base}: {failure}")
    return triage


def _failures_by_db(workspace: Workspace, path: Path, selection: Selection) -> dict[DbName, list[Failure]]:
    text = decode(read_bytes(path, workspace.max_unpacked_bytes), "replace").strip()
    dbs = [files.name for files in discover(workspace.dbs)]
    if is_report(text):
        try:
            cases = read_report(text)
        except ValueError as error:
            raise InputError(
                f"the report cannot be read: {error}", "Use the console output instead.", file=path
            ) from error
        found = [(_db_of(case, dbs), failure) for case in cases for failure in case.failures]
    else:
        console = Console(text)
        named = {_db_of(case, dbs) for case in console.failed_cases}
        found = [(db or (min(named, key=str) if len(named) == 1 else None), f) for db, f in console.failures()]
    if not found:
        raise InputError("it holds no StaticFDBSync failure", "Give the log of a failing run.", file=path)
    selected = [files.name for files in workspace.select(selection)]
    by_db = defaultdict(list)
    for db, failure in found:
        if db is None and len(selected) != 1:
            raise InputError("it does not say which DB failed", "Name the DB with --db.", file=path)
        if db is None or db in selected or not selection.is_narrow:
            by_db[db or selected[0]].append(failure)
    if not by_db:
        raise InputError("its failures are on other DBs than those selected", "Leave out --arch and --db.", file=path)
    return by_db


def _db_of(case: Case, dbs: list[DbName]) -> DbName | None:
    matches = list(filter(case.is_for, dbs))
    return matches[0] if len(matches) == 1 else None


def _one_for_each_entry(failures: list[Failure]) -> list[Failure]:
    """One entry can fail several checks. Keep the one that says most."""
    chosen: dict[tuple[str, str, str], Failure] = {}
    for failure in sorted(failures, key=lambda f: (f.check not in CALLS_FOR_REMOVAL, not f.config, f.check)):
        chosen.setdefault((failure.key, failure.solver, failure.text), failure)
    return [chosen[entry] for entry in sorted(chosen)]


def _is_droppable(failure: Failure) -> bool:
    is_named = failure.check == UNKNOWN_SOLVER or parse_key(failure.key) is not None
    return failure.check in CALLS_FOR_REMOVAL and is_named and SOLVER_NAME.fullmatch(failure.solver) is not None


def _config(db: OpenDb, failure: Failure) -> str:
    """The log's, in the DB's spelling if they differ only in how a pasted log was wrapped."""
    stored = db.database.config(failure.key, failure.solver)
    return stored if "".join(failure.config.split()) in ("", "".join(stored.split())) else failure.config


def _explains(db: OpenDb, migration: Migration, failure: Failure) -> bool:
    if failure.check == UNKNOWN_SOLVER:
        return any(
            isinstance(op, Drop | Rename) and failure.solver in (op.selector.solvers or ())
            for op in migration.operations
        )
    # The log may come from another revision, so an entry that the DB lacks is judged on the log alone.
    draft = db.database.files.get(db.name.hip_find_file)
    entries = draft.entries(failure.key) if draft else {}
    entry = entries.get(failure.solver, Entry(failure.solver, ""))
    facts = Facts(db.planner.gates.db_facts, failure.key, entry, tuple(entries), partial(_config, db, failure))
    with suppress(Undecided):
        if failure.check == WRONG_WORKSPACE:
            return any(isinstance(op, SetWorkspace) and op.selector.matches(facts) for op in migration.operations)
        return failure.check in CALLS_FOR_REMOVAL and db.planner.gates.removes(migration, facts)
    return False
