"""`demo`: the whole flow on a scratch copy of the synthetic sample, with the simulator."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import evolve, frozen

from migrator.commands.apply import Application, apply
from migrator.commands.diff import Diff, diff_workspaces
from migrator.commands.new import NewMigration, new
from migrator.commands.status import Status, status
from migrator.commands.verify import Verification, verify
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.review.base import Base
from migrator.rules.graph import MigrationGraph
from migrator.rules.known import known_gates
from migrator.sample.devices import MEMORY_BYTES
from migrator.sample.generator import write_sample
from migrator.sample.simulator import failing_log
from migrator.state.workspace import CONFIG_NAME, Progress, Selection, Workspace, open_workspace
from migrator.support.reading import StrPath

# The demo finds this one again from a log.
_FORGOTTEN_GATE = "0003_asm_gtc_byte_span.toml"
_TITLE = "ASM-GTC byte span"
_LOG = "nightly.log"


@frozen
class Scene:
    """One step of the demo: what is said, the command, and its result."""

    narration: str
    command: str
    result: NewMigration | Status | Application | Verification | Diff


@frozen
class Demo:
    """The result of `demo`. `folder` is None if the scratch copy was not kept."""

    folder: str | None
    scenes: tuple[Scene, ...]


def demo(folder: StrPath | None = None, *, progress: Progress | None = None) -> Demo:
    """`folder`, which must be new or empty, keeps the workspace afterwards."""
    if folder is not None and _is_taken(Path(folder)):
        raise InputError("it is not an empty folder", "Name a new one, or none.", file=folder)
    with TemporaryDirectory(prefix="migrate-demo-") as scratch:
        before = Path(scratch, "before")
        root = Path(scratch, "demo") if folder is None else Path(folder)
        write_sample_workspace(before)
        (before / "migrations" / _FORGOTTEN_GATE).unlink()
        shutil.copytree(before, root, dirs_exist_ok=True)
        scenes = tuple(_scenes(before, root, progress))
    return Demo(None if folder is None else str(folder), scenes)


def write_sample_workspace(root: Path) -> None:
    write_sample(root / "dbs")
    (root / "migrations").mkdir()
    for path in known_gates():
        shutil.copyfile(path, root / "migrations" / path.name)
    config = "# The DBs in dbs/ are synthetic.\nformat = 1\n"
    for base, size in MEMORY_BYTES.items():
        config += f"\n[db.{base}]\nmemory_bytes = {size:_}\n"
    (root / CONFIG_NAME).write_text(config)


def _is_taken(path: Path) -> bool:
    return path.is_file() or (path.exists() and any(path.iterdir()))


def _write_nightly_log(workspace: Workspace, selection: Selection, log: Path) -> None:
    (files,) = workspace.select(selection)
    with TemporaryDirectory(prefix="migrate-demo-") as folder:
        DbContext(workspace, files, MigrationGraph(())).database.write_unpacked(Path(folder))
        log.write_text(failing_log(files.name, Path(folder)))


def _scenes(before: Path, root: Path, progress: Progress | None) -> Iterator[Scene]:
    workspace = open_workspace(root, progress=progress)
    gfx950 = Selection(archs=["gfx950"])
    _write_nightly_log(workspace, gfx950, root / _LOG)
    narration = "The nightly test is red on gfx950. Known gates explain some of it, but not all."
    drafted = new(workspace, _TITLE, from_log=root / _LOG)
    drafted = evolve(drafted, path=workspace.relative(Path(drafted.path or "")))
    yield Scene(narration, f'migrate new "{_TITLE}" --from-log {_LOG}', drafted)

    narration = "Eight synthetic DBs, and gates that none has had yet."
    yield Scene(narration, "migrate status", status(workspace))
    yield Scene("No evidence, no write.", "migrate apply --arch gfx950", apply(workspace, gfx950))

    with (root / CONFIG_NAME).open("a") as config:
        config.write('\n# For the demo only.\n[evidence]\naccept = ["simulated"]\n')
    workspace = open_workspace(root, progress=progress)
    narration = (
        "There is no GPU here, so the simulator plays MIOpen, "
        "and this scratch copy's policy now accepts that."
    )
    verification = verify(workspace, gfx950, simulate=True)
    yield Scene(narration, "migrate verify --arch gfx950 --simulate", verification)

    narration = "Each removal is now confirmed."
    yield Scene(narration, "migrate apply --arch gfx950", apply(workspace, gfx950))

    narration = "What a reviewer sees. `--format markdown` makes it a PR description."
    changes = diff_workspaces(Base.of(open_workspace(before)), workspace, Selection(), "HEAD")
    yield Scene(narration, "migrate diff", changes)
