"""`check --user-db`: a user's own DBs hide the system DB at run time, so a gated entry there still bites."""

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
from migrator.engine.comparison import files_of
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.planning.gates import Gates
from migrator.planning.matcher import Matcher
from migrator.planning.planner import Planner
from migrator.planning.prefilter import prefilter
from migrator.rules.expressions.facts import DbFacts
from migrator.rules.graph import MigrationGraph
from migrator.rules.migration import Migration, SetWorkspace
from migrator.state.workspace import Workspace
from migrator.support.reading import read_bytes
from migrator.support.words import counted, listed

_REMEDY = "Delete those lines, or the file; MIOpen then reads the system DB or tunes again."


class _NoPast:
    def has_had(self, migration: Migration) -> bool:
        return False

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        return True

    def changes(self, migration_id: str | None = None) -> Sequence[ChangeSet]:
        return ()


def check_user_dbs(
    workspace: Workspace, graph: MigrationGraph, places: Sequence[Path]
) -> tuple[int, list[Finding]]:
    """Nothing is written. A file is checked together with the other half of its pair."""
    pairs: dict[tuple[DbName, Path], dict[str, Path]] = defaultdict(dict)
    for path in (path for place in places for path in _user_files(place)):
        stem = path.name.removesuffix(".txt").rpartition(".")[0]
        for half in (path.with_name(f"{stem}.ufdb.txt"), path.with_name(f"{stem}.udb.txt")):
            if half.is_file() and (known := user_file(half.name)):
                pairs[known[0], path.with_name(stem)][known[1]] = half
    findings = [
        f for (name, _), paths in pairs.items() for f in _check_pair(workspace, graph, name, paths)
    ]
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


def _check_pair(
    workspace: Workspace, graph: MigrationGraph, name: DbName, paths: dict[str, Path]
) -> Iterator[Finding]:
    limit = workspace.max_unpacked_bytes
    texts = {
        file: unpack(read_bytes(path, limit), path, limit, 1).text for file, path in paths.items()
    }
    for file, text in texts.items():
        yield from _line_findings(name, paths[file], text)
    db = Database(
        name,
        {name.perf_file: EditedFile(Text(b""))}
        | {file: EditedFile(text) for file, text in texts.items()},
    )
    _add_system_configs(db, DbContext(workspace, files_of(workspace, name), graph))
    gates = Gates(graph, DbFacts(name, workspace.settings(name).memory_bytes))
    sieves = prefilter({file: draft.text for file, draft in db.finds.items()}, gates)
    planner = Planner(Matcher(db, gates, sieves), _NoPast(), lambda *_: None)
    for migration in planner.gates.migrations:
        # Whether a `set` has already run on a value cannot be known without a ledger.
        if any(isinstance(op, SetWorkspace) for op in migration.operations):
            continue
        plan = planner.plan(migration)
        gated = [change for change in plan.changes.entries if change.action == "removed"]
        path = str(paths[gated[0].file if gated else min(paths)])
        about = partial(Finding, db=name.base, migration=migration.id, file=path)
        if gated:
            yield about(
                kind="gated",
                line=texts[gated[0].file].numbers_of(gated[0].key)[0] + 1,
                message=f"{counted(len(gated), 'entry')} gated by {migration.id}",
                next_step=_REMEDY,
                items=tuple(f"{change.solver} on {change.key}" for change in gated),
            )
        if plan.refusal or plan.undecided:
            message = f"{migration.id} is undecided: {plan.refusal or plan.undecided[0].reason}"
            yield about(
                kind="undecided",
                severity="warning",
                message=message,
                next_step="Those entries were not judged.",
            )


def _line_findings(name: DbName, path: Path, text: Text) -> Iterator[Finding]:
    if numbers := [number + 1 for number in text.ill_formed]:
        message = (
            f"{counted(len(numbers), 'ill-formed line')}: line {listed(map(str, numbers), 20)}"
        )
        yield Finding(
            kind="ill-formed",
            db=name.base,
            message=message,
            next_step=_REMEDY,
            file=str(path),
            line=numbers[0],
        )
    if repeated := sorted(text.repeated_keys - {""}):
        yield Finding(
            kind="duplicate-keys",
            db=name.base,
            severity="warning",
            message=f"{counted(len(repeated), 'key')} on more than one line",
            next_step="MIOpen reads only the first line of each.",
            file=str(path),
            items=tuple(repeated),
        )


def _add_system_configs(db: Database, system: DbContext) -> None:
    """MIOpen merges the two perf records solver by solver, and the user's wins."""
    perf = db.perf
    assert perf
    missing: dict[str, dict[str, str]] = defaultdict(dict)
    for draft in db.finds.values():
        for key in filter(perf_key_of, draft.text.keys):
            for solver in draft.entries(key):
                if not db.config(key, solver) and (config := system.database.config(key, solver)):
                    missing[perf_key_of(key) or ""][solver] = f"{solver}:{config}"
    for perf_key in missing:
        perf.edit(
            perf_key,
            lambda record: record.with_items([*record.items, *missing[record.key].values()]),
        )
    perf.place(
        [
            (0, Record(key, tuple(items.values())).line)
            for key, items in missing.items()
            if not perf.slots(key)
        ]
    )
