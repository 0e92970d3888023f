"""A workspace as it stood at a git revision."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from attrs import evolve

from migrator.dbfiles.names import TEXT_ENDINGS, looks_like_a_db
from migrator.errors import InputError
from migrator.state.workspace import CONFIG_NAME, Workspace, read_workspace, signers_files
from migrator.support.toml_table import Table

# A hook inherits these. They hold only in the folder that git started it in.
_PLACE_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX", "GIT_INDEX_FILE")
_OBJECT_ID = "[0-9a-f]{40,64}"
_FETCH = "In a partial clone, check that revision out once while the remote answers."


def git(
    folder: Path, *arguments: str, next_step: str, input: bytes = b"", index: str | None = None
) -> bytes:
    """`index` stands in for the repository's own."""
    environment = {name: text for name, text in os.environ.items() if name not in _PLACE_VARIABLES}
    if index:
        environment["GIT_INDEX_FILE"] = index
    try:
        done = subprocess.run(
            ["git", "--literal-pathspecs", *arguments],
            cwd=folder,
            env=environment,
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


def merge_base(workspace: Workspace, revision: str) -> str:
    """Where the checkout left a revision: what that has gained since is no change of ours."""
    top = repository_root(workspace.root)
    commit = _commit(top, revision)
    ours = ["HEAD"]
    with suppress(InputError):
        ours.append(_commit(top, "MERGE_HEAD"))
    try:
        found = git(top, "merge-base", commit, *ours, next_step="").decode().strip()
    except InputError:
        workspace.progress.notice(
            f"warning: git knows no commit that HEAD shares with {revision}, so the comparison is "
            "with that revision itself. In a shallow clone, `git fetch --unshallow` mends this."
        )
        return revision
    if found == commit:
        return revision
    workspace.progress.notice(f"Comparing with {found[:12]}, where this branch left {revision}.")
    return found


def staged_tree(workspace: Workspace) -> str:
    """What a commit would hold. In a hook, that can be more than has been added so far."""
    index = os.environ.get("GIT_INDEX_FILE")
    top = repository_root(workspace.root)
    next_step = "Finish the merge first."
    tree = git(top, "write-tree", index=index and str(top / index), next_step=next_step)
    return tree.decode().strip()


def changes_since_head(workspace: Workspace, tree: str) -> set[Path]:
    """The files that a tree adds, changes or deletes."""
    top = repository_root(workspace.root)
    if head_commit(workspace):
        arguments = ("diff-tree", "-r", "-z", "--name-only", "HEAD", tree)
    else:
        arguments = ("ls-tree", "-r", "-z", "--name-only", "--", tree)
    listing = git(top, *arguments, next_step="Check the repository.")
    return {top / os.fsdecode(name) for name in listing.split(b"\0") if name}


def commit_time(workspace: Workspace, revision: str) -> datetime:
    top = repository_root(workspace.root)
    arguments = ("log", "-1", "--format=%ct", "--no-show-signature", _commit(top, revision))
    seconds = git(top, *arguments, next_step="Name a branch, tag or commit.")
    return datetime.fromtimestamp(int(seconds), timezone.utc)


def head_commit(workspace: Workspace) -> str:
    """Empty outside a git checkout."""
    with suppress(InputError):
        return _commit(workspace.root, "HEAD")
    return ""


def commits_since(workspace: Workspace, commit: str) -> int | None:
    """None for a commit that git lacks, which a partial clone must not try to fetch."""
    if not re.fullmatch(_OBJECT_ID, commit):
        return None
    with suppress(InputError):
        count = ("rev-list", "--missing=allow-any", "--count", f"{commit}..HEAD")
        return int(git(workspace.root, *count, next_step=""))
    return None


class Revision(NamedTuple):
    """A scratch workspace with its settings and migrations.

    `ids` has the object id of each file of its DBs and their state, which `extract` copies into it.
    """

    workspace: Workspace
    ids: dict[Path, str]
    extract: Callable[[list[Path]], None]


@contextmanager
def workspace_at(workspace: Workspace, revision: str, label: str = "") -> Iterator[Workspace]:
    """A whole scratch copy of a commit or a tree."""
    with open_revision(workspace, revision, label) as (earlier, ids, extract):
        extract(list(ids))
        yield earlier


@contextmanager
def open_revision(workspace: Workspace, revision: str, label: str = "") -> Iterator[Revision]:
    """Errors call it by its `label`, if it has one.

    One with no usable `migrate.toml` is read with today's settings.
    """
    top = repository_root(workspace.root)
    with TemporaryDirectory(prefix="migrate-base-") as scratch:
        tree = _Tree(top, _tree_of(top, revision), Path(scratch).resolve())
        earlier = evolve(
            workspace,
            root=tree.counterpart(workspace.root),
            dbs=tree.counterpart(workspace.dbs),
            migrations=tree.counterpart(workspace.migrations),
            state=tree.counterpart(workspace.state),
        )
        # A file that git cannot deliver is an error, or today's settings would judge in its place.
        tree.extract(tree.files(earlier.root / CONFIG_NAME))
        tree.extract(_signers_files(tree, earlier.root))
        with suppress(InputError):
            as_configured = tree.own_settings(earlier.root)
            earlier = evolve(as_configured, jobs=workspace.jobs, progress=workspace.progress)
        earlier.dbs.mkdir(parents=True, exist_ok=True)
        if tree.files(earlier.migrations):
            earlier.migrations.mkdir(parents=True, exist_ok=True)
        tree.extract(_migration_files(tree, earlier))
        paths = [*_db_files(tree, earlier), *tree.files(earlier.state)]
        try:
            yield Revision(earlier, {path: tree.ids[path] for path in paths}, tree.extract)
        except InputError as error:
            if isinstance(error.file, Path) and error.file.is_relative_to(tree.scratch):
                path = error.file.relative_to(tree.scratch).as_posix()
                error.file = f"{label or revision}:{path}"
            raise


def _signers_files(tree: "_Tree", root: Path) -> list[Path]:
    paths = []
    with suppress(InputError):
        for path in signers_files(Table.load(root / CONFIG_NAME), root):
            paths += tree.files(path.resolve())
    return paths


def _db_files(tree: "_Tree", workspace: Workspace) -> list[Path]:
    paths = tree.files(workspace.dbs)
    return [path for path in paths if path.parent == workspace.dbs and looks_like_a_db(path.name)]


def _migration_files(tree: "_Tree", workspace: Workspace) -> list[Path]:
    paths = []
    for path in tree.files(workspace.migrations):
        is_near = workspace.migrations in path.parents[:2]
        if is_near and (".toml" in path.name.lower() or path.name.endswith(TEXT_ENDINGS)):
            paths.append(path)
    return paths


def _commit(top: Path, revision: str) -> str:
    return _object(top, revision, "commit")


def _tree_of(top: Path, revision: str) -> str:
    """Of trees, only one named by its id will do: `HEAD:dbs` is no revision."""
    if re.fullmatch(_OBJECT_ID, revision):
        return _object(top, revision, "tree")
    return _commit(top, revision)


def _object(top: Path, revision: str, kind: str) -> str:
    next_step = "Name a branch, tag or commit. In a shallow clone, fetch it first."
    with suppress(InputError, ValueError):
        if not revision.startswith("-"):
            arguments = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")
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
        self.ids: dict[Path, str] = {}
        self._top = top
        self._commit = commit

    def counterpart(self, path: Path) -> Path:
        if not path.resolve().is_relative_to(self._top):
            raise _outside_checkout(path)
        return self.scratch / path.resolve().relative_to(self._top)

    def own_settings(self, root: Path) -> Workspace:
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
            self.ids[copy] = details.split()[2].decode()
            found.append(copy)
        return found

    def extract(self, paths: list[Path]) -> None:
        wanted = "".join(f"{self.ids[path]}\n" for path in paths).encode()
        output = git(self._top, "cat-file", "--batch", input=wanted, next_step=_FETCH)
        position = 0
        for path in paths:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                problem = f"git does not have {path.name} at that revision"
                raise InputError(problem, _FETCH)
            end = start + int(size)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(output[start:end])
            position = end + 1

    def _inside(self, place: Path) -> str:
        if not place.is_relative_to(self.scratch):
            raise _outside_checkout(place)
        return place.relative_to(self.scratch).as_posix()
