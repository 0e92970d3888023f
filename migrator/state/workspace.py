"""The workspace: `migrate.toml` and the folders that it names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from attrs import Factory, evolve, field, frozen

from migrator.dbfiles.gpus import gpu_of
from migrator.dbfiles.names import (
    TEXT_ENDINGS,
    DbFiles,
    DbName,
    db_names,
    discover,
    looks_like_a_db,
    parse_db_name,
    plain_arch,
)
from migrator.dbfiles.solvers import PARTS, known_parts
from migrator.errors import InputError
from migrator.rules.known import known_gates, known_relaxations
from migrator.state.policy import EVIDENCE_CLASSES, TOOLCHAIN_PARTS, EvidenceClass, Policy
from migrator.support.arguments import several
from migrator.support.limits import DEFAULT_UNPACKED_BYTES, TOML_BYTES
from migrator.support.parallel import cores
from migrator.support.reading import StrPath, read_text
from migrator.support.toml_table import Table

CONFIG_NAME = "migrate.toml"
CONFIG_FORMAT = 1
_POLICY_KEYS = ("accept", "signers", "toolchain", "max_failing_percent")
_MOST_DEFAULT_JOBS = 4
_SOLVER_NAME = re.compile(r"[^\s*?:;]+")


class Progress:
    """A listener for what a long command is doing. This one says nothing."""

    def step(self, text: str) -> None:
        """Work that has begun."""

    def notice(self, text: str) -> None:
        """Something that the user should learn even without a terminal."""


@frozen
class Selection:
    """Which DBs a command works on. With nothing given, commands that only read take all."""

    archs: tuple[str, ...] = field(default=(), converter=several)
    dbs: tuple[str, ...] = field(default=(), converter=several)
    all: bool = False

    @property
    def is_narrow(self) -> bool:
        return bool(self.archs or self.dbs)


NO_SELECTION = Selection()


@frozen
class DbSettings:
    """What `migrate.toml` sets for one DB."""

    policy: Policy = Factory(Policy)
    memory_bytes: int | None = None


@frozen
class Workspace:
    """The folders and settings that a `migrate.toml` names.

    One that `is_visiting` looks at other DBs than its own, and never writes. `bundled` migrations
    stand in for the folder where there is no `migrate.toml`.
    """

    root: Path
    dbs: Path
    migrations: Path
    state: Path
    defaults: DbSettings = Factory(DbSettings)
    overrides: dict[str, DbSettings] = Factory(dict)
    max_unpacked_bytes: int = DEFAULT_UNPACKED_BYTES
    jobs: int = 1
    progress: Progress = Factory(Progress)
    signers_files: tuple[Path, ...] = ()
    is_visiting: bool = False
    bundled: tuple[Path, ...] = ()

    def settings(self, db: DbName) -> DbSettings:
        if self.bundled:
            return DbSettings(memory_bytes=gpu_of(db).memory_bytes)
        bases = self.names_among(self.overrides, db)
        return self.overrides[bases[0]] if bases else self.defaults

    def require_own_dbs(self) -> None:
        if self.is_visiting:
            problem = "these DBs were opened only to look at, and this needs to write"
            raise InputError(problem, "Use a workspace whose own DBs they are.", file=self.dbs)

    def state_of(self, db: DbName) -> Path:
        """Where a DB's new events and receipts go."""
        return self.state / db.base

    def state_folders(self, db: DbName) -> list[Path]:
        """Its own, and those from when its files had another name."""
        bases = [path.name for path in self.state.glob(f"{db.arch}*")]
        return [self.state / base for base in self.names_among(bases, db)]

    def names_among(self, bases: Iterable[str], db: DbName) -> list[str]:
        """Those that stand for a DB, its own first. Two DBs that lie side by side share nothing."""
        names = [name for name in map(parse_db_name, bases) if name and name.is_same_gpu(db)]
        if any(name != db for name in names):
            present = db_names(self.dbs)
            if db in present:
                names = [name for name in names if name == db or name not in present]
        return [name.base for name in sorted(names, key=lambda name: name != db)]

    def relative(self, path: StrPath | None) -> str:
        return relative_path(Path(path or self.root), self.root)

    def reads(self, path: Path) -> bool:
        """Whether a file can have a bearing on any result. `path` has no link in it."""
        if path.parent == self.dbs.resolve() and looks_like_a_db(path.name):
            return True
        places = (self.root / CONFIG_NAME, self.migrations, self.state, *self.signers_files)
        return any(path.is_relative_to(place.resolve()) for place in places)

    def migration_files(self) -> list[Path]:
        if self.bundled or not self.migrations.is_dir():
            return list(self.bundled)
        names = sorted(os.listdir(self.migrations))
        return [self.migrations / name for name in names if is_migration(name)]

    def imported_files(self) -> list[Path]:
        """All that an `import` may name: text beside the migrations, or in a folder there."""
        paths = [*self.migrations.glob("*"), *self.migrations.glob("*/*")]
        return sorted(path for path in paths if path.name.endswith(TEXT_ENDINGS))

    def select(self, selection: Selection, *, to_write: bool = False) -> list[DbFiles]:
        found = discover(self.dbs)
        if selection.all and selection.is_narrow:
            raise InputError("--all contradicts --arch and --db", "Give one or the other.")
        if not selection.is_narrow:
            if to_write and not selection.all:
                raise InputError("no DB is selected", "Add --arch ARCH, --db NAME or --all.")
            return found
        archs = {plain_arch(arch) for arch in selection.archs}
        bases = {plain_arch(db) for db in selection.dbs}
        _require_known("arch", archs, [files.name.arch for files in found])
        _require_known("DB", bases, [files.name.base for files in found])
        return [files for files in found if files.name.arch in archs or files.name.base in bases]


def is_migration(file_name: str) -> bool:
    if file_name.startswith(".") or file_name == CONFIG_NAME:
        return False
    return file_name.endswith(".toml")


def relative_path(path: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # On another Windows drive.
        return path.as_posix()


def open_workspace(
    start: StrPath = ".",
    *,
    dbs: StrPath | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Workspace:
    """Find `migrate.toml` in `start` or above it. `jobs` is how many DBs are in memory at once.

    `dbs` is another folder of DBs to look at. With it, the bundled gates do for a workspace.
    """
    root = _find_root(_folder(start))
    if dbs is not None:
        workspace = _visiting(root, _folder(dbs))
    elif root:
        workspace = read_workspace(root)
    else:
        raise InputError(
            f"there is no {CONFIG_NAME} in {_folder(start)} or above it",
            "Run `migrate init --dbs DIR`, or name the workspace with -C DIR.",
        )
    if not workspace.dbs.is_dir():
        config = Table.load(workspace.root / CONFIG_NAME)
        problem = f"the DB folder {workspace.dbs} does not exist"
        raise config.error("dbs", problem, "Set dbs to the folder that holds the DBs.")
    jobs = jobs or min(cores(), _MOST_DEFAULT_JOBS)
    return evolve(workspace, jobs=jobs, progress=progress or Progress())


def _find_root(folder: Path) -> Path | None:
    candidates = (folder, *folder.parents)
    return next((each for each in candidates if (each / CONFIG_NAME).is_file()), None)


def _folder(path: StrPath) -> Path:
    folder = Path(path).resolve()
    if not folder.is_dir():
        raise InputError("there is no such folder", "Check the path.", file=path)
    return folder


def _visiting(root: Path | None, dbs: Path) -> Workspace:
    if not db_names(dbs):
        next_step = "In a ROCm installation, the DBs are in share/miopen/db."
        raise InputError("it holds no find-db or perf-db", next_step, file=dbs)
    if root:
        workspace = read_workspace(root)
        if workspace.dbs.resolve() == dbs:
            return workspace
    else:
        gates = (*known_gates(), *known_relaxations())
        workspace = Workspace(dbs, dbs, gates[0].parent, dbs, bundled=gates)
    # Whatever state lies there is of other migrations than these.
    return evolve(workspace, dbs=dbs, state=dbs / ".no-state", is_visiting=True)


def read_workspace(root: Path) -> Workspace:
    config = Table.load(root / CONFIG_NAME)
    config.require_format(CONFIG_FORMAT)
    config.allow(
        "format", "dbs", "migrations", "state", "max_unpacked_bytes", "evidence", "db", "solvers"
    )
    evidence = config.table("evidence")
    evidence.allow(*_POLICY_KEYS)
    policy = _policy(evidence, Policy(solvers=_solvers(config.table("solvers"))), root)
    dbs = _path(config, "dbs", root) or root / "dbs"
    return Workspace(
        root=root,
        dbs=dbs,
        migrations=_path(config, "migrations", root) or root / "migrations",
        state=_path(config, "state", root) or dbs / "state",
        defaults=DbSettings(policy),
        overrides=_overrides(config.table("db"), policy, root),
        max_unpacked_bytes=config.positive("max_unpacked_bytes") or DEFAULT_UNPACKED_BYTES,
        signers_files=signers_files(config, root),
    )


def signers_files(config: Table, root: Path) -> tuple[Path, ...]:
    dbs = config.table("db")
    tables = [config.table("evidence"), *map(dbs.table, dbs.values)]
    return tuple(filter(None, (_path(table, "signers", root) for table in tables)))


def _require_known(kind: str, wanted: set[str], known: list[str]) -> None:
    unknown = wanted.difference(known)
    if not unknown:
        return
    problem = f"unknown {kind} {min(unknown)!r}"
    if not known:
        raise InputError(problem, "The DB folder holds no DB.")
    choices = ", ".join(dict.fromkeys(known))
    raise InputError(problem, f"Use one of: {choices}.")


def _path(table: Table, key: str, root: Path) -> Path | None:
    if key not in table.values:
        return None
    text = table.require(key, str)
    if any(character < " " for character in text):
        problem = f"{key} holds a control character"
        raise table.error(key, problem, "Write the path with forward slashes.")
    return Path(os.path.normpath(root / text.replace("\\", "/")))


def _overrides(tables: Table, inherited: Policy, root: Path) -> dict[str, DbSettings]:
    overrides = {}
    for base in tables.values:
        name = parse_db_name(base)
        if name is None or (name.cu is None and name.arch != "gfx1250"):
            problem = f"{base!r} is not a DB's name"
            raise tables.error(base, problem, "Use its base name, such as gfx942130.")
        table = tables.table(base)
        table.allow(*_POLICY_KEYS, "memory_bytes")
        policy = _policy(table, inherited, root)
        overrides[base] = DbSettings(policy, table.positive("memory_bytes"))
    return overrides


def _policy(table: Table, inherited: Policy, root: Path) -> Policy:
    accept = cast(tuple[EvidenceClass, ...] | None, table.strings("accept", EVIDENCE_CLASSES))
    if accept is None:
        accept = inherited.accept
    signers_file = _path(table, "signers", root)
    pins = table.table("toolchain")
    pins.allow(*TOOLCHAIN_PARTS)
    percent = table.values.get("max_failing_percent", inherited.max_failing_percent)
    if type(percent) not in (int, float) or not 0 <= percent < 100:
        problem = "it must be a number from 0 to below 100"
        raise table.error("max_failing_percent", problem, "Correct it.")
    signers = inherited.signers
    if signers_file:
        signers = read_text(signers_file, TOML_BYTES).replace("\r\n", "\n")
    toolchain = dict(inherited.toolchain)
    for part in pins.values:
        toolchain[part] = pins.require(part, str)
    return evolve(
        inherited, accept=accept, signers=signers, toolchain=toolchain, max_failing_percent=percent
    )


def _solvers(table: Table) -> dict[str, tuple[str, ...]]:
    solvers = {}
    for solver in table.values:
        if not _SOLVER_NAME.fullmatch(solver):
            problem = f"{solver!r} is not a solver's name"
            raise table.error(solver, problem, "Give one whole name, as the DBs spell it.")
        parts = tuple(sorted(set(table.strings(solver, PARTS) or ())))
        if not parts or ("none" in parts and len(parts) > 1):
            problem = f'{solver} must have its parts, or "none" alone'
            raise table.error(solver, problem, f"Choose from: {', '.join(PARTS)}.")
        known = known_parts(solver)
        if known and set(known) != set(parts):
            problem = f"{solver} is known to need {' and '.join(known)}"
            raise table.error(solver, problem, "Remove this line.")
        solvers[solver] = parts
    return solvers
