"""`demo`: from a changed gate to a green PR, on synthetic DBs and with the simulator."""

import bz2
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import frozen

from migrator.commands.apply import Application, apply
from migrator.commands.check import Check, check
from migrator.commands.forecast import Forecast, forecast
from migrator.commands.init import init
from migrator.commands.plan import plan
from migrator.commands.verify import Verification, verify
from migrator.errors import InputError
from migrator.rules.loader import load_migration
from migrator.sample.generator import INSTINCT_DBS, write_sample
from migrator.state.git import git
from migrator.state.workspace import CONFIG_NAME, Progress, Selection, open_workspace
from migrator.support.reading import StrPath

_NEW_GATE = "0003_asm_gtc_byte_span.toml"
_TITLE = "ASM-GTC byte span"
_REASON = 'reason = "These kernels address a tensor with 32-bit byte offsets."'
_CONFIG = """\
format = 1

# For the demo only. By default nothing but a run on the GPU counts.
[evidence]
accept = ["simulated"]
"""
# A forecast cannot judge these, which would only distract.
_NO_AUTOMATIC_SPLIT_K = 'title = "None"\n[[op]]\nkind = "drop"\nwhen = "split_k == -1"\n'


@frozen
class Scene:
    """One step of the demo: what is said, the command, and its result."""

    narration: str
    command: str
    result: Forecast | Application | Verification | Check


@frozen
class Demo:
    """The result of `demo`. `folder` is None if the scratch copy was not kept."""

    folder: str | None
    scenes: tuple[Scene, ...]


def demo(folder: StrPath | None = None, *, progress: Progress | None = None) -> Demo:
    """`folder`, which must be new or empty, keeps the git repository afterwards."""
    if folder is not None and _is_taken(Path(folder)):
        raise InputError("it is not an empty folder", "Name a new one, or none.", file=folder)
    with TemporaryDirectory(prefix="migrate-demo-") as scratch:
        root = Path(scratch, "demo") if folder is None else Path(folder)
        _write_main_branch(root, _stale_dbs(Path(scratch, "sample")))
        scenes = tuple(_scenes(root, progress))
    return Demo(None if folder is None else str(folder), scenes)


def _is_taken(path: Path) -> bool:
    return path.is_file() or (path.exists() and any(path.iterdir()))


def _stale_dbs(root: Path) -> list[Path]:
    """The sample's files, as the simulator accepts them but for its newest gate."""
    write_sample(root / "dbs", INSTINCT_DBS)
    init(root, with_known_gates=True)
    for path in (root / "migrations").iterdir():
        if path.name == _NEW_GATE or load_migration(path).relaxed_gates:
            path.unlink()
    (root / "migrations/9999_split_k.toml").write_text(_NO_AUTOMATIC_SPLIT_K)
    plan(open_workspace(root), out=root / "planned")
    return list((root / "planned").iterdir())


def _write_main_branch(root: Path, dbs: list[Path]) -> None:
    (root / "dbs").mkdir(parents=True)
    for path in dbs:
        (root / "dbs" / f"{path.name}.bz2").write_bytes(bz2.compress(path.read_bytes()))
    (root / "migrations").mkdir()
    (root / "migrations/.gitkeep").touch()
    (root / CONFIG_NAME).write_text(_CONFIG)
    _git(root, "init")
    _git(root, "checkout", "-B", "main")
    _commit(root, "Add four synthetic DBs")
    _git(root, "checkout", "-b", "demo")


def _scenes(root: Path, progress: Progress | None) -> Iterator[Scene]:
    workspace = open_workspace(root, progress=progress)
    gfx950 = Selection(archs=["gfx950"])

    narration = "You have changed a gate in C++. What does that build say of every DB?"
    drafted = forecast(workspace, simulate=True, draft=_TITLE)
    yield Scene(narration, f'migrate forecast --simulate --draft "{_TITLE}"', drafted)
    yield Scene("No evidence, no write.", "migrate apply --arch gfx950", apply(workspace, gfx950))

    narration = "On a gfx950, MIOpen's own test confirms each removal."
    verification = verify(workspace, gfx950, simulate=True)
    yield Scene(narration, "migrate verify --simulate --arch gfx950", verification)
    yield Scene("", "migrate apply --arch gfx950", apply(workspace, gfx950))

    for path in workspace.migration_files():
        path.write_text(re.sub("(?m)^reason = .*", _REASON, path.read_text()))
    red = check(workspace, base="main")
    yield Scene("The PR is red while any DB is left behind.", "migrate check --base main", red)

    for path in workspace.migration_files():
        blocks = {finding.paste for finding in red.findings if finding.paste}
        path.write_text("\n".join([path.read_text(), *blocks, ""]))
    _commit(root, _TITLE)
    narration = "Paste that block into the migration, and commit. Now the PR is green."
    yield Scene(narration, "migrate check --base main", check(workspace, base="main"))


def _commit(root: Path, message: str) -> None:
    identity = ("-c", "user.name=migrate demo", "-c", "user.email=demo@example.invalid")
    _git(root, "add", "--all", "--force")
    _git(root, *identity, "commit", "--no-verify", "--no-gpg-sign", "-m", message)


def _git(root: Path, *arguments: str) -> None:
    git(root, *arguments, next_step="Check your git settings.")
