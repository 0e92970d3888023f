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
        first_line = os.fsdecode(done.stderr).strip().partition("\n")[0]
        complaint = first_line.removeprefix("fatal: ")
        raise InputError(f"git {arguments[0]} failed: {complaint}", next_step)
    return done.stdout


def repository_root(folder: Path) -> Path:
    top = git(folder, "rev-parse", "--show-toplevel", next_step="Run this inside a git checkout.")
    return Path(os.fsdecode(top).rstrip("\r\n")).resolve()


def unmerged_files(folder: Path) -> list[str]:
    """The files in a folder that a merge has left in conflict."""
    try:
        listing = git(folder, "ls-files", "--unmerged", "-z", next_step="")
    except InputError:
        return []
    names = set()
    for row in listing.split(b"\0"):
        if row:
            _, _, name = row.partition(b"\t")
            names.add(os.fsdecode(name))
    return sorted(names)


@contextmanager
def workspace_at(workspace: Workspace, revision: str) -> Iterator[Workspace]:
    """A scratch copy. A revision with no usable `migrate.toml` is read with today's settings."""
    top = repository_root(workspace.root)
    with TemporaryDirectory(prefix="migrate-base-") as scratch:
        tree = _Tree(top, _commit(top, revision), Path(scratch).resolve())
        earlier = evolve(
            workspace,
            root=tree.counterpart(workspace.root),
            dbs=tree.counterpart(workspace.dbs),
            migrations=tree.counterpart(workspace.migrations),
            state=tree.counterpart(workspace.state),
        )
        with suppress(InputError):
            as_configured = tree.own_settings(earlier.root)
            earlier = evolve(as_configured, jobs=workspace.jobs, progress=workspace.progress)
        earlier.dbs.mkdir(parents=True, exist_ok=True)
        tree.extract(_workspace_files(tree, earlier))
        try:
            yield earlier
        except InputError as error:
            if isinstance(error.file, Path) and error.file.is_relative_to(tree.scratch):
                path = error.file.relative_to(tree.scratch).as_posix()
                error.file = f"{revision}:{path}"
            raise


def _workspace_files(tree: "_Tree", workspace: Workspace) -> list[Path]:
    paths = []
    for path in tree.files(workspace.dbs):
        if path.parent == workspace.dbs and system_file(path.name):
            paths.append(path)
    for path in tree.files(workspace.migrations):
        if is_migration(path.name):
            paths.append(path)
    return paths + tree.files(workspace.state)


def _commit(top: Path, revision: str) -> str:
    next_step = "Name a branch, tag or commit. In a shallow clone, fetch it first."
    with suppress(InputError, ValueError):
        if not revision.startswith("-"):
            arguments = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
            return git(top, *arguments, next_step=next_step).decode().strip()
    raise InputError(f"{revision!r} is not a git revision", next_step)


def _is_special_on_windows(path: PurePosixPath) -> bool:
    return os.name == "nt" and not {"\\", ":"}.isdisjoint(str(path))


def _outside_checkout(path: Path) -> InputError:
    problem = f"{path} is outside the git checkout"
    return InputError(problem, "Keep the workspace's folders inside it.")


class _Tree:
    """A commit's files, which are copied into a scratch folder on demand."""

    def __init__(self, top: Path, commit: str, scratch: Path) -> None:
        self.scratch = scratch
        self._top = top
        self._commit = commit
        self._blobs: dict[Path, bytes] = {}

    def counterpart(self, path: Path) -> Path:
        if not path.resolve().is_relative_to(self._top):
            raise _outside_checkout(path)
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
        listing = git(self._top, *arguments, next_step="Check the repository.")
        for row in listing.split(b"\0"):
            details, _, name = row.partition(b"\t")
            is_regular_file = details.startswith(b"100")
            if not is_regular_file:
                continue
            path = PurePosixPath(os.fsdecode(name))
            if ".." in path.parts or _is_special_on_windows(path):
                continue
            copy = self.scratch / str(path).lstrip("/")
            self._blobs[copy] = details.split()[2]
            found.append(copy)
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
                problem = f"git does not have {path.name} at that revision"
                raise InputError(problem, "Fetch it first.")
            end = start + int(size)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(output[start:end])
            position = end + 1

    def _inside(self, place: Path) -> str:
        if not place.is_relative_to(self.scratch):
            raise _outside_checkout(place)
        return place.relative_to(self.scratch).as_posix()
