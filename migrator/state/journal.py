"""Changing several files together or not at all.

Each new file is staged under a temporary name and synced, and a journal lists them all. Renaming the first DB
file is the commit point, or publishing the journal if there is none. Before that point, recovery deletes what was
staged, so it never changes a DB that git may have checked out since. After it, recovery renames the rest.
Recovery can be repeated.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from migrator.dbfiles.names import parse_db_name, system_file
from migrator.errors import InputError, WriteError
from migrator.state import disk
from migrator.state.lock import locked
from migrator.state.workspace import Workspace
from migrator.support import serial
from migrator.support.limits import GIB
from migrator.support.reading import read_bytes, sha256

JOURNAL_NAME = ".migrate-journal"
JOURNAL_FORMAT = 1
_STAGED = ".migrate-*.tmp"
_STATE_PATH = re.compile(r"\.gitattributes|\.gitignore|gfx\w+(?:/\w[\w.+-]*){2,3}")
# Receipts bind their logs byte for byte, so git must neither convert nor ignore them.
_GIT_FILES = {
    ".gitattributes": b"* -text\n",
    ".gitignore": b"!*.diff\n!*.gz\n!*.json\n!*.log\n!*.sig\n",
}


class Write(NamedTuple):
    """`replaces` is the SHA-256 of the file that must still be there, or None for a new file."""

    path: Path
    data: bytes
    replaces: str | None = None


class _Move(NamedTuple):
    staged: Path
    target: Path
    old: str | None
    new: str

    def progress(self) -> Literal["done", "ready", "undone", "foreign"]:
        found = _digest(self.target)
        if found == self.new:
            return "done"
        if found != self.old:
            return "foreign"
        return "ready" if _digest(self.staged) == self.new else "undone"


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[None]:
    """Hold the lock, with any interrupted write finished."""

    def on_wait() -> None:
        workspace.progress.notice(
            f"Waiting for another migrate command, which holds the lock on {workspace.dbs}"
        )

    with locked(workspace.dbs, on_wait):
        if _has_leftovers(workspace):
            with _reported(
                "cannot finish an interrupted write", "Mend that, then run the command again."
            ):
                _recover(workspace)
        yield


def recover(workspace: Workspace) -> None:
    """For readers: wait for a write in progress, or finish an interrupted one."""
    if _has_leftovers(workspace):
        with exclusive(workspace):
            pass


def is_writing(workspace: Workspace) -> bool:
    return os.path.lexists(workspace.dbs / JOURNAL_NAME)


def commit(workspace: Workspace, writes: Sequence[Write]) -> None:
    """The caller holds `exclusive`."""
    git_files = (Write(workspace.state / name, data) for name, data in _GIT_FILES.items())
    writes = [*writes, *(write for write in git_files if not os.path.lexists(write.path))]
    entries = [_journal_entry(workspace, write) for write in writes]
    moves = _moves(workspace, entries)
    journal = workspace.dbs / JOURNAL_NAME
    with _reported("the write failed and was undone", "Mend that, then run the command again."):
        try:
            _stage(workspace, moves, writes)
            staged = journal.with_name(f"{JOURNAL_NAME}.tmp")
            disk.create(staged, serial.dumps({"format": JOURNAL_FORMAT, "files": entries}))
            disk.rename(staged, journal)
        except BaseException:
            if not is_writing(workspace):
                _sweep(workspace)
            raise
    with _reported(
        "the write was interrupted",
        "Mend that; the next migrate command finishes the write or drops it.",
    ):
        disk.sync_folder(workspace.dbs)
        _finish(workspace, moves)


def commit_each(workspace: Workspace, batches: Sequence[Sequence[Write]]) -> None:
    """One commit for each batch. Bad input in any of them is found before the first is written."""
    for writes in batches:
        _moves(workspace, [_journal_entry(workspace, write) for write in writes])
    for writes in filter(None, batches):
        commit(workspace, writes)


def require_no_link(workspace: Workspace, target: Path) -> None:
    """The folders that `migrate.toml` names may be links. Nothing inside them may lead a write elsewhere."""
    top = workspace.dbs if target.is_relative_to(workspace.dbs) else workspace.state
    for path in (target, *target.parents):
        if path == top:
            return
        if path.is_symlink():
            raise InputError(
                "it is a symbolic link, which is never written through",
                "Put the real thing there.",
                file=path,
            )


@contextmanager
def _reported(problem: str, next_step: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"{problem}: {error.strerror}", next_step, file=error.filename) from error


def _journal_entry(workspace: Workspace, write: Write) -> dict[str, str | None]:
    area, folder = ("dbs", workspace.dbs) if write.replaces else ("state", workspace.state)
    path = write.path.relative_to(folder).as_posix()
    return {"area": area, "path": path, "old": write.replaces, "new": sha256(write.data)}


def _moves(workspace: Workspace, entries: Sequence[dict[str, str | None]]) -> list[_Move]:
    moves = []
    for number, entry in enumerate(entries):
        path, old, new = entry["path"] or "", entry["old"], entry["new"] or ""
        if entry["area"] == "dbs" and system_file(path) and old:
            folder = workspace.dbs
        elif entry["area"] == "state" and _STATE_PATH.fullmatch(path) and old is None:
            folder = workspace.state
        else:
            raise ValueError(f"{path!r} is not a file that migrator writes")
        move = _Move(folder / _STAGED.replace("*", str(number)), folder / path, old, new)
        require_no_link(workspace, move.target)
        require_no_link(workspace, move.staged)
        moves.append(move)
    return moves


def _stage(workspace: Workspace, moves: Sequence[_Move], writes: Sequence[Write]) -> None:
    for move, write in zip(moves, writes, strict=True):
        disk.make_folder(move.staged.parent)
        disk.create(move.staged, write.data, move.target if move.old else None)
    for move in moves:
        disk.make_folder(move.target.parent)
        if not os.access(move.target.parent, os.W_OK):
            raise PermissionError(13, "the folder is read-only", str(move.target.parent))
        if move.progress() != "ready":
            raise WriteError(
                "it changed while this command ran; nothing was written",
                "Run it again.",
                file=move.target,
            )
    disk.sync_folder(workspace.state)
    disk.sync_folder(workspace.dbs)


def _finish(workspace: Workspace, moves: Sequence[_Move]) -> None:
    for move in moves:
        if move.progress() == "ready":
            disk.make_folder(move.target.parent)
            disk.rename(move.staged, move.target)
    _close(workspace, moves)


def _close(workspace: Workspace, moves: Sequence[_Move]) -> None:
    for folder in sorted({path.parent for move in moves for path in (move.staged, move.target)}):
        if folder.is_dir():
            disk.sync_folder(folder)
    disk.remove(workspace.dbs / JOURNAL_NAME)
    disk.sync_folder(workspace.dbs)


def _recover(workspace: Workspace) -> None:
    if is_writing(workspace):
        moves = _read_journal(workspace)
        progress = {move: move.progress() for move in moves}
        db_files = [progress[move] for move in moves if move.old]
        is_committed = not db_files or "done" in db_files
        for move in moves:
            if progress[move] == "foreign" or (progress[move] == "undone" and "done" in db_files):
                problem = "a write was interrupted, and this file has since become neither its input nor its result"
                raise InputError(problem, _way_out(workspace), file=move.target)
        if is_committed and "undone" not in progress.values():
            _finish(workspace, moves)
            workspace.progress.notice("Finished a write that had been interrupted.")
        else:
            for move in moves:
                if progress[move] == "done":
                    disk.remove(move.target)
            _close(workspace, moves)
            workspace.progress.notice(
                "Dropped an interrupted write. The DB is as it was before it."
            )
    _sweep(workspace)


def _read_journal(workspace: Workspace) -> list[_Move]:
    journal = workspace.dbs / JOURNAL_NAME
    try:
        plain = serial.loads(read_bytes(journal, GIB))
        serial.require_format(plain, JOURNAL_FORMAT, journal)
        return _moves(
            workspace, serial.from_plain(tuple[dict[str, str | None], ...], plain["files"])
        )
    except (ValueError, KeyError) as error:
        raise InputError(
            f"the journal is damaged: {error}", _way_out(workspace), file=journal
        ) from error


def _way_out(workspace: Workspace) -> str:
    return f"To keep the files as they are, delete {workspace.dbs / JOURNAL_NAME}, then run `migrate check`."


def _staged_files(workspace: Workspace) -> list[Path]:
    return [*workspace.dbs.glob(_STAGED), *workspace.state.glob(_STAGED)]


def _has_leftovers(workspace: Workspace) -> bool:
    return is_writing(workspace) or bool(_staged_files(workspace))


def _sweep(workspace: Workspace) -> None:
    require_no_link(workspace, workspace.state)
    for path in _staged_files(workspace):
        disk.remove(path)
    tops = [
        path
        for path in workspace.state.glob("gfx*")
        if parse_db_name(path.name) and not path.is_symlink()
    ]
    folders = [Path(folder) for top in tops for folder, _, _ in os.walk(top, topdown=False)]
    for folder in [*folders, workspace.state]:
        disk.remove_folder_if_empty(folder)


def _digest(path: Path) -> str | None:
    return sha256(path.read_bytes()) if path.is_file() else None
