"""A workspace as it stood at a git revision."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from attrs import evolve

from migrator.dbfiles.names import system_file
from migrator.errors import InputError
from migrator.state.workspace import CONFIG_NAME, Workspace, is_migration, read_workspace
from migrator.support.toml_table import Table


def git(folder: Path, *arguments: str, next_step: str, input: bytes = b"") -> bytes:
    try:
        done = subprocess.run(
            ["git", "--literal-pathspecs", *arguments],
            cwd=folder,
            input=input,
            capture_output=True,
            check=False,
        )
    except FileNotFoundError as error:
        raise InputError("git is not installed", "Install it.") from error
    if done.returncode:
        complaint = os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
        raise InputError(f"git {arguments[0]} failed: {complaint}", next_step)
    return done.stdout


def repository_root(folder: Path) -> Path:
    top = git(folder, "rev-parse", "--show-toplevel", next_step="Run this inside a git checkout.")
    return Path(os.fsdecode(top).rstrip("\r\n")).resolve()


def unmerged_files(folder: Path) -> list[str]:
    """The files in a folder that a merge has left in conflict."""
    with suppress(InputError):
        rows = git(folder, "ls-files", "--unmerged", "-z", next_step="").split(b"\0")
        return sorted({os.fsdecode(row.partition(b"\t")[2]) for row in rows if row})
    return []


@contextmanager
def workspace_at(workspace: Workspace, revision: str) -> Iterator[Workspace]:
    """A scratch copy. A revision with no usable `migrate.toml` is read with today's settings."""
    top = repository_root(workspace.root)
    with TemporaryDirectory(prefix="migrate-base-") as scratch:
        tree = _Tree(top, _commit(top, revision), Path(scratch).resolve())
        root, dbs, migrations, state = map(
            tree.counterpart, (workspace.root, workspace.dbs, workspace.migrations, workspace.state)
        )
        earlier = evolve(workspace, root=root, dbs=dbs, migrations=migrations, state=state)
        with suppress(InputError):
            earlier = evolve(
                tree.own_settings(earlier.root), jobs=workspace.jobs, progress=workspace.progress
            )
        earlier.dbs.mkdir(parents=True, exist_ok=True)
        tree.extract(
            [
                path
                for path in tree.files(earlier.dbs)
                if path.parent == earlier.dbs and system_file(path.name)
            ]
            + [path for path in tree.files(earlier.migrations) if is_migration(path.name)]
            + tree.files(earlier.state)
        )
        try:
            yield earlier
        except InputError as error:
            if isinstance(error.file, Path) and error.file.is_relative_to(tree.scratch):
                error.file = f"{revision}:{error.file.relative_to(tree.scratch).as_posix()}"
            raise


def _commit(top: Path, revision: str) -> str:
    next_step = "Name a branch, tag or commit. In a shallow clone, fetch it first."
    with suppress(InputError, ValueError):
        if not revision.startswith("-"):
            arguments = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
            return git(top, *arguments, next_step=next_step).decode().strip()
    raise InputError(f"{revision!r} is not a git revision", next_step)


def _is_special_on_windows(path: PurePosixPath) -> bool:
    return os.name == "nt" and not {"\\", ":"}.isdisjoint(str(path))


class _Tree:
    def __init__(self, top: Path, commit: str, scratch: Path) -> None:
        self.scratch = scratch
        self._top = top
        self._commit = commit
        self._blobs: dict[Path, bytes] = {}

    def counterpart(self, path: Path) -> Path:
        if not path.resolve().is_relative_to(self._top):
            raise InputError(
                f"{path} is outside the git checkout", "Keep the workspace's folders inside it."
            )
        return self.scratch / path.resolve().relative_to(self._top)

    def own_settings(self, root: Path) -> Workspace:
        self.extract(self.files(root / CONFIG_NAME))
        config = Table.load(root / CONFIG_NAME)
        dbs = config.table("db")
        for table in [config.table("evidence"), *map(dbs.table, dbs.values)]:
            if signers := table.get("signers", str):
                self.extract(self.files((root / signers).resolve()))
        earlier = read_workspace(root)
        for folder in (earlier.dbs, earlier.migrations, earlier.state):
            self._inside(folder)
        return earlier

    def files(self, place: Path) -> list[Path]:
        """The regular files at or below a place in the scratch copy."""
        arguments = ("ls-tree", "-r", "-z", self._commit, "--", self._inside(place))
        found = []
        for row in filter(
            None, git(self._top, *arguments, next_step="Check the repository.").split(b"\0")
        ):
            details, _, name = row.partition(b"\t")
            path = PurePosixPath(os.fsdecode(name))
            if (
                details.startswith(b"100")
                and ".." not in path.parts
                and not _is_special_on_windows(path)
            ):
                found.append(self.scratch / str(path).lstrip("/"))
                self._blobs[found[-1]] = details.split()[2]
        return found

    def extract(self, paths: list[Path]) -> None:
        wanted = b"".join(self._blobs[path] + b"\n" for path in paths)
        output = git(
            self._top, "cat-file", "--batch", input=wanted, next_step="Check the repository."
        )
        position = 0
        for path in paths:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                raise InputError(
                    f"git does not have {path.name} at that revision", "Fetch it first."
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(output[start : start + int(size)])
            position = start + int(size) + 1

    def _inside(self, place: Path) -> str:
        if not place.is_relative_to(self.scratch):
            raise InputError(
                f"{place} is outside the git checkout", "Keep the workspace's folders inside it."
            )
        return place.relative_to(self.scratch).as_posix()
