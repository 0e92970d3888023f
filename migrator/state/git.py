"""Asking git about the checkout."""

import os
import re
import subprocess
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from migrator.errors import InputError
from migrator.state.workspace import Workspace

# A hook inherits these. They hold only in the folder that git started it in.
_PLACE_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX", "GIT_INDEX_FILE")
_OBJECT_ID = "[0-9a-f]{40,64}"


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


def _commit(top: Path, revision: str) -> str:
    return _object(top, revision, "commit")


def tree_of(top: Path, revision: str) -> str:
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
