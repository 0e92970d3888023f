"""A workspace as it stood at a git revision, copied into a scratch folder."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from attrs import evolve

from migrator.dbfiles.names import TEXT_ENDINGS, looks_like_a_db
from migrator.errors import InputError
from migrator.state.git import git, repository_root, tree_of
from migrator.state.workspace import CONFIG_NAME, Workspace, read_workspace, signers_files
from migrator.support.toml_table import Table

_FETCH = "In a partial clone, check that revision out once while the remote answers."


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
        tree = _Tree(top, tree_of(top, revision), Path(scratch).resolve())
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
        if files := tree.files(earlier.migrations):
            earlier.migrations.mkdir(parents=True, exist_ok=True)
            tree.extract([path for path in files if _is_for_a_migration(path, earlier)])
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


def _is_for_a_migration(path: Path, workspace: Workspace) -> bool:
    is_near = workspace.migrations in path.parents[:2]
    return is_near and (".toml" in path.name.lower() or path.name.endswith(TEXT_ENDINGS))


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
        if not paths:
            return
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
