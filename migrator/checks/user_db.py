"""`check --user-db`: a user's DBs hide the system's, so a gated entry there still takes effect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

from attrs import evolve

from migrator.changes.changeset import ChangeSet, EntryName, RecordChange
from migrator.changes.consistency import bad_joins
from migrator.changes.edits import put_entries
from migrator.changes.slowdowns import LostWinner, all_losses
from migrator.checks.consistency import join_findings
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
# The two times come from different machines, so a smaller ratio says little.
_MUCH_SLOWER = 3


class _UnknownHistory:
    """A user DB has no ledger, so whatever runs only once is taken to have run."""

    def has_had(self, migration: Migration) -> bool:
        return True

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        return True

    def has_declared_loss(self, migration: Migration) -> bool:
        return False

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

    @lru_cache(maxsize=1)
    def system_db(name: DbName) -> Database:
        return DbContext(workspace, files_of(workspace, name), graph).database

    findings: list[Finding] = []
    for pair in sorted(pairs, key=lambda pair: pair.name.base):
        system = system_db(_system_db(workspace, pair.name))
        findings += _check_pair(workspace, graph, pair, system, strict)
    findings += map(_no_file, found.no_files)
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
        file=str(path),
        severity=unless_strict(strict and looks_like_a_db(path.name)),
        message="it was not checked: its name is not that of a convolution DB in text",
        next_step="If it is one, name it as MIOpen does: <DB>.HIP.<version>.ufdb.txt or .udb.txt.",
    )


def _no_file(path: Path) -> Finding:
    return Finding(
        kind="not-a-file",
        file=str(path),
        message="it has a user DB's name and is no file, so MIOpen can neither read nor write it",
        next_step="Move it away. To mount a user DB in a container, mount its folder.",
    )


def _check_pair(
    workspace: Workspace, graph: MigrationGraph, pair: DbFiles, system: Database, strict: bool
) -> Iterator[Finding]:
    gpu = pair.name
    user = read_user_db(pair, workspace.max_unpacked_bytes)
    for file, path in pair.paths.items():
        yield from _line_findings(gpu, path, user.files[file].text, strict)
    options = PlanOptions(
        history=_UnknownHistory(),
        memory_bytes=workspace.settings(gpu).memory_bytes,
    )
    migrations = []
    for migration in graph:
        # A GPU that borrows a DB is held to that DB's migrations.
        if migration.covers(system.name):
            standing = tuple(op for op in migration.operations if op.stands)
            migrations.append(evolve(migration, operations=standing, archs=None, except_archs=()))
    planner = open_planner(_as_miopen_reads(user, system), migrations, options)
    for migration in planner.migrations:
        yield from _plan_findings(planner.plan(migration), user, pair.paths)
    for file in user.finds:
        hidden = _as_miopen_reads(_lines_behind(user, file, system), system)
        plans = open_planner(hidden, migrations, options).sequence()
        gated = {c.name for plan in plans for c in plan.changes.entries if c.action == "removed"}
        # A GPU with fewer CUs than the DB that it borrows is slower for that reason.
        share = min(gpu.cu / system.name.cu, 1) if gpu.cu and system.name.cu else 1
        if slow := _slow_lines(user, file, hidden, gated, _MUCH_SLOWER / share):
            yield _slow_finding(gpu, pair.paths[file], slow, strict)


def _lines_behind(user: Database, file: str, system: Database) -> Database:
    """The user's DB, with the system's find lines in place of those that hide them."""
    system_file = system.files.get(system.name.base + file.removeprefix(user.name.base))
    lines = map(system_file.first_line, set(user.files[file].text.keys)) if system_file else ()
    files = {file: EditedFile.of("\n".join(lines))}
    return Database(user.name, {**files, user.name.perf_file: user.files[user.name.perf_file]})


def _slow_lines(
    user: Database, file: str, hidden: Database, gated: set[EntryName], limit: float
) -> list[tuple[int, LostWinner]]:
    """By number, the lines that keep MIOpen from a much faster solver that no gate removes."""
    lines = []
    for key in set(filter(None, hidden.files[file].text.keys)):
        line = RecordChange(
            file, key, hidden.files[file].first_line(key), user.files[file].first_line(key)
        )
        fast, own = line.winners
        if fast and own and fast.solver != own.solver and line.name(fast.solver) not in gated:
            lines.append(line)
    losses = all_losses(lines)
    numbers_of = user.files[file].text.numbers_of
    return [(numbers_of(loss.key)[0] + 1, loss) for loss in losses if loss.severity >= limit]


def _slow_finding(
    gpu: DbName, path: Path, slow: list[tuple[int, LostWinner]], strict: bool
) -> Finding:
    items = [
        f"line {number}, {loss.severity:,.0f}x: {loss.successor} at {loss.successor_time:g} ms "
        f"hides {loss.solver} at {loss.time:g} ms on {loss.key}"
        for number, loss in slow
    ]
    numbers = listed(str(number) for number, _ in slow)
    return Finding(
        kind="hides-faster",
        db=gpu.base,
        file=str(path),
        line=slow[0][0],
        severity=unless_strict(strict),
        message=f"{counted(len(slow), 'line')} in the way of a system solver "
        f"that is up to {slow[0][1].severity:,.0f} times as fast",
        next_step=f"Delete line {numbers} of {path.name}; MIOpen then reads the system's.",
        items=tuple(items),
    )


def _as_miopen_reads(user: Database, system: Database) -> Database:
    """The user's lines, with all of the system's that they bear on.

    A user's find line hides the system's. Perf lines merge solver by solver, and the user's wins.
    """
    assert user.perf
    files = {user.name.hip_find_file: EditedFile.of(""), **user.fork().files}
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


def _line_findings(name: DbName, path: Path, text: Text, strict: bool) -> Iterator[Finding]:
    if numbers := [number + 1 for number in text.ill_formed if number not in text.run_together]:
        count = counted(len(numbers), "ill-formed line")
        yield Finding(
            kind="ill-formed",
            db=name.base,
            file=str(path),
            line=numbers[0],
            message=f"{count}: line {listed(map(str, numbers), 20)}",
            next_step=_REMEDY,
        )
    yield from join_findings(name.base, str(path), bad_joins(text), strict)
