"""`check --user-db`: a user's DBs hide the system's, so a gated entry there still takes effect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from migrator.changes.changeset import ChangeSet
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import DbName, user_file
from migrator.dbfiles.records import Record
from migrator.dbfiles.storage.container import unpack
from migrator.dbfiles.text import Text
from migrator.engine.checks.finding import Finding
from migrator.engine.context import DbContext, files_of
from migrator.errors import InputError
from migrator.planning.options import PlanOptions
from migrator.planning.plan import MigrationPlan
from migrator.planning.planner import open_planner
from migrator.rules.graph import MigrationGraph
from migrator.rules.migration import Migration
from migrator.state.workspace import Workspace
from migrator.support.reading import read_bytes
from migrator.support.words import counted, listed

_REMEDY = "Delete those lines, or the file; MIOpen then reads the system DB or tunes again."


class _UnknownHistory:
    """A user DB has no ledger, so whatever runs only once is taken to have run."""

    def has_had(self, migration: Migration) -> bool:
        return True

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        return True

    def changes(self, migration_id: str | None = None) -> Sequence[ChangeSet]:
        return ()


def check_user_dbs(
    workspace: Workspace, graph: MigrationGraph, places: Sequence[Path]
) -> tuple[int, list[Finding]]:
    """The number of pairs, and the findings. A file is checked with the other half of its pair."""
    pairs: dict[tuple[DbName, Path], dict[str, Path]] = defaultdict(dict)
    for path in (path for place in places for path in _user_files(place)):
        stem = path.name.removesuffix(".txt").rpartition(".")[0]
        for half in (path.with_name(f"{stem}.ufdb.txt"), path.with_name(f"{stem}.udb.txt")):
            if half.is_file() and (known := user_file(half.name)):
                name, hidden_file = known
                pairs[name, path.with_name(stem)][hidden_file] = half
    findings: list[Finding] = []
    for (name, _), paths in pairs.items():
        findings += _check_pair(DbContext(workspace, files_of(workspace, name), graph), paths)
    return len(pairs), findings


def _user_files(place: Path) -> list[Path]:
    paths = sorted(place.iterdir()) if place.is_dir() else [place]
    if found := [path for path in paths if user_file(path.name) and path.is_file()]:
        return found
    raise InputError(
        "it is no user DB, and holds none",
        "Name a gfx*.ufdb.txt or gfx*.udb.txt file, or its folder.",
        file=place,
    )


def _check_pair(system: DbContext, paths: dict[str, Path]) -> Iterator[Finding]:
    name = system.name
    limit = system.workspace.max_unpacked_bytes
    files = {name.perf_file: EditedFile(Text(b""))}
    for file, path in paths.items():
        text = unpack(read_bytes(path, limit), path, limit, 1).text
        files[file] = EditedFile(text)
        yield from _line_findings(name, path, text)
    db = Database(name, files)
    _add_system_configs(db, system)
    options = PlanOptions(history=_UnknownHistory(), memory_bytes=system.settings.memory_bytes)
    planner = open_planner(db, system.graph, options)
    for migration in planner.migrations:
        yield from _plan_findings(planner.plan(migration), paths)


def _plan_findings(plan: MigrationPlan, paths: dict[str, Path]) -> Iterator[Finding]:
    id = plan.migration.id
    about = partial(Finding, db=plan.before.name.base, migration=id)
    if gated := [change.name for change in plan.changes.entries if change.action == "removed"]:
        file, key, _ = gated[0]
        yield about(
            kind="gated",
            file=str(paths[file]),
            line=plan.before.files[file].text.numbers_of(key)[0] + 1,
            message=f"{counted(len(gated), 'entry')} gated by {id}",
            next_step=_REMEDY,
            items=tuple(map(str, gated)),
        )
    if plan.refusal or plan.undecided:
        yield about(
            kind="undecided",
            file=str(paths[min(paths)]),
            severity="warning",
            message=f"{id} is undecided: {plan.refusal or plan.undecided[0].reason}",
            next_step="Those entries were not judged.",
        )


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


def _add_system_configs(db: Database, system: DbContext) -> None:
    """MIOpen merges the two perf records solver by solver, and the user's wins."""
    missing: dict[str, dict[str, str]] = defaultdict(dict)
    for find_db in db.finds.values():
        for key in filter(perf_key_of, find_db.text.keys):
            for solver in find_db.entries(key):
                if not db.config(key, solver) and (config := system.database.config(key, solver)):
                    missing[perf_key_of(key) or ""][solver] = f"{solver}:{config}"

    def with_missing(record: Record) -> Record:
        return record.with_items([*record.items, *missing[record.key].values()])

    perf = db.files[db.name.perf_file]
    new_lines = []
    for perf_key in missing:
        if perf.slots(perf_key):
            perf.edit(perf_key, with_missing)
        else:
            new_lines.append((0, with_missing(Record(perf_key, ())).line))
    perf.place(new_lines)
