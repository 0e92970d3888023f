"""`check --user-db`: a user's DBs hide the system's, so a gated entry there still takes effect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from attrs import evolve

from migrator.changes.changeset import ChangeSet, EntryName
from migrator.changes.edits import put_entries
from migrator.checks.finding import Finding, unless_strict
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import DbFiles, DbName, discover, looks_like_a_db, nearest_db
from migrator.dbfiles.records import Entry
from migrator.dbfiles.text import Text
from migrator.dbfiles.user_dbs import find_user_dbs, read_user_db
from migrator.engine.context import DbContext, files_of, load_migrations
from migrator.errors import InputError
from migrator.planning.options import PlanOptions
from migrator.planning.plan import MigrationPlan
from migrator.planning.planner import open_planner
from migrator.rules.graph import MigrationGraph
from migrator.rules.migration import Migration
from migrator.state.workspace import Selection, Workspace
from migrator.support.words import counted, listed

_REMEDY = "Delete those lines, or the file; MIOpen then reads the system DB or tunes again."


class _UnknownHistory:
    """A user DB has no ledger, so whatever runs only once is taken to have run."""

    def has_had(self, migration: Migration) -> bool:
        return True

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        return True

    def changes(
        self, migration_id: str | None = None, with_undone: bool = False
    ) -> Sequence[ChangeSet]:
        return ()


def check_user_dbs(
    workspace: Workspace, selection: Selection, places: Sequence[Path], strict: bool
) -> tuple[int, list[Finding]]:
    """The number of pairs, and the findings."""
    graph = load_migrations(workspace)
    found = find_user_dbs(places)
    pairs = [pair for pair in found.pairs if _is_selected(workspace, selection, pair.name)]
    if found.pairs and not pairs:
        names = listed(dict.fromkeys(pair.name.base for pair in found.pairs))
        raise InputError(f"the user DBs are for other GPUs: {names}", "Leave out --arch and --db.")
    findings: list[Finding] = []
    for pair in pairs:
        findings += _check_pair(workspace, graph, pair)
    findings += [_skipped(path, strict) for path in found.skipped]
    return len(pairs), findings


def _is_selected(workspace: Workspace, selection: Selection, gpu: DbName) -> bool:
    """By the GPU's own name, or by that of the DB which it borrows."""
    if not selection.is_narrow:
        return True
    names = (gpu, _system_db(workspace, gpu))
    return any(name.matches(wanted) for name in names for wanted in selection.archs + selection.dbs)


def _system_db(workspace: Workspace, gpu: DbName) -> DbName:
    return nearest_db(gpu, (files.name for files in discover(workspace.dbs))) or gpu


def _skipped(path: Path, strict: bool) -> Finding:
    return Finding(
        kind="skipped",
        db="",
        file=str(path),
        severity=unless_strict(strict and looks_like_a_db(path.name)),
        message="it was not checked: its name is not that of a convolution DB in text",
        next_step="If it is one, name it as MIOpen does: <DB>.HIP.<version>.ufdb.txt or .udb.txt.",
    )


def _check_pair(workspace: Workspace, graph: MigrationGraph, pair: DbFiles) -> Iterator[Finding]:
    gpu = pair.name
    user = read_user_db(pair, workspace.max_unpacked_bytes)
    for file, path in pair.paths.items():
        yield from _line_findings(gpu, path, user.files[file].text)
    name = _system_db(workspace, gpu)
    system = DbContext(workspace, files_of(workspace, name), graph).database
    options = PlanOptions(
        history=_UnknownHistory(),
        memory_bytes=workspace.settings(gpu).memory_bytes,
    )
    migrations = []
    for migration in graph:
        if migration.covers(name):  # A GPU that borrows a DB is held to that DB's migrations.
            standing = tuple(op for op in migration.operations if op.stands)
            migrations.append(evolve(migration, operations=standing, archs=None, except_archs=()))
    planner = open_planner(_as_miopen_reads(user, system), migrations, options)
    for migration in planner.migrations:
        yield from _plan_findings(planner.plan(migration), user, pair.paths)


def _as_miopen_reads(user: Database, system: Database) -> Database:
    """The user's lines, with all of the system's that they bear on.

    A user's find line hides the system's. Perf lines merge solver by solver, and the user's wins.
    """
    assert user.perf
    files = {user.name.hip_find_file: EditedFile(Text(b"")), **user.fork().files}
    db = Database(user.name, files)
    find_file = min(user.finds, default=user.name.hip_find_file)
    system_lines: dict[EntryName, list[Entry]] = {}
    for perf_key in set(user.perf.text.keys):
        for file, key in system.find_keys(perf_key):
            if not files[find_file].slots(key):
                for solver, entry in system.files[file].entries(key).items():
                    system_lines.setdefault(EntryName(find_file, key, solver), [entry])
    put_entries(db, system_lines)

    system_configs = {}
    for key in {*files[find_file].text.keys, *(name.key for name in system_lines)}:
        for solver in files[find_file].entries(key):
            config = system.config(key, solver)
            if config and not db.config(key, solver):
                name = EntryName(db.name.perf_file, perf_key_of(key) or "", solver)
                system_configs[name] = [Entry(solver, config)]
    put_entries(db, system_configs)
    return db


def _plan_findings(
    plan: MigrationPlan, user: Database, paths: dict[str, Path]
) -> Iterator[Finding]:
    id = plan.migration.id
    about = partial(Finding, db=user.name.base, migration=id)
    by_file: dict[str, dict[EntryName, int]] = defaultdict(dict)
    for change in plan.changes.entries:
        if change.action in ("removed", "config-dropped") and (
            own := _users_part(user, change.name)
        ):
            by_file[own.file][change.name] = user.files[own.file].text.numbers_of(own.key)[0] + 1
    for file, lines in by_file.items():
        yield about(
            kind="gated",
            file=str(paths[file]),
            line=min(lines.values()),
            message=f"{counted(len(lines), 'entry')} gated by {id}",
            next_step=_REMEDY,
            items=tuple(map(str, lines)),
        )
    if plan.refusal or plan.undecided:
        yield about(
            kind="undecided",
            file=str(paths[min(paths)]),
            severity="warning",
            message=f"{id} is undecided: {plan.refusal or plan.undecided[0].reason}",
            next_step="Those entries were not judged.",
        )


def _users_part(user: Database, name: EntryName) -> EntryName | None:
    """The entry itself or its config, whichever is in the user's files."""
    config = EntryName(user.name.perf_file, perf_key_of(name.key) or "", name.solver)
    for file, key, solver in (name, config):
        if file in user.files and solver in user.files[file].entries(key):
            return EntryName(file, key, solver)
    return None


def _line_findings(name: DbName, path: Path, text: Text) -> Iterator[Finding]:
    about = partial(Finding, db=name.base, file=str(path))
    if numbers := [number + 1 for number in text.ill_formed]:
        count = counted(len(numbers), "ill-formed line")
        yield about(
            kind="ill-formed",
            line=numbers[0],
            message=f"{count}: line {listed(map(str, numbers), 20)}",
            next_step=_REMEDY,
        )
    if repeated := sorted(text.repeated_keys - {""}):
        yield about(
            kind="duplicate-keys",
            severity="warning",
            message=f"{counted(len(repeated), 'key')} on more than one line",
            next_step="MIOpen reads only the first line of each.",
            items=tuple(repeated),
        )
