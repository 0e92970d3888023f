"""`git-setup`: install the diff and merge drivers."""

import glob
import json
import shlex
from pathlib import Path

from attrs import frozen

from migrator.state import disk
from migrator.state.git import git, repository_root
from migrator.state.journal import require_no_link
from migrator.state.workspace import Workspace
from migrator.support.limits import TOML_BYTES
from migrator.support.python import module_command
from migrator.support.reading import read_bytes

DRIVER = "miopen-db"
_PATTERNS = ("gfx*.fdb.txt", "gfx*.fdb.txt.bz2", "gfx*.db.txt", "gfx*.db.txt.bz2")


@frozen
class GitSetup:
    """The result of `git-setup`: the attributes file, and what was put in `.git/config`."""

    attributes: str
    config: dict[str, str]


def git_setup(workspace: Workspace) -> GitSetup:
    """The attributes are committed. The drivers are not, so each clone runs this once."""
    top = repository_root(workspace.dbs)
    driven = [f"{pattern} -text diff={DRIVER} merge={DRIVER}" for pattern in _PATTERNS]
    attributes = _add_attributes(workspace, workspace.dbs, driven)
    if top in workspace.state.resolve().parents:
        # GitHub folds such files in a PR, so that the migration is what a reviewer sees first.
        state = json.dumps(f"/{glob.escape(workspace.state.name)}/**", ensure_ascii=False)
        _add_attributes(workspace, workspace.state.parent, [f"{state} linguist-generated"])
    program = shlex.join(module_command("migrator"))
    config = {
        f"diff.{DRIVER}.textconv": f"{program} git-textconv",
        f"merge.{DRIVER}.name": "MIOpen DB, merged entry by entry",
        f"merge.{DRIVER}.driver": f"{program.replace('%', '%%')} git-merge -- %O %A %B %P",
    }
    for key, value in config.items():
        git(top, "config", "--local", key, value, next_step="Check that .git/config is writable.")
    return GitSetup(workspace.relative(attributes), config)


def _add_attributes(workspace: Workspace, folder: Path, lines: list[str]) -> Path:
    path = folder / ".gitattributes"
    require_no_link(workspace, path)
    present = read_bytes(path, TOML_BYTES).splitlines() if path.exists() else []
    if missing := [line for line in map(str.encode, lines) if line not in present]:
        disk.make_folder(folder)
        disk.replace_file(path, b"".join(line + b"\n" for line in present + missing))
    return path
