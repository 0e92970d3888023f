"""Changing several files together or not at all.

Each new file is staged under a temporary name and synced, and a journal lists them all. Renaming
the first DB file is the commit point, or publishing the journal if there is none. Before that
point, recovery deletes what was staged, so it never changes a DB that git may have checked out
since. After it, recovery renames the rest. Recovery can be repeated.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import starmap
from pathlib import Path
from typing import Literal, NamedTuple

from migrator.dbfiles.names import parse_db_name, system_file
from migrator.errors import InputError, WriteError
from migrator.state import disk
from migrator.state.git_files import missing_git_files
from migrator.state.lock import locked
from migrator.state.workspace import Workspace
from migrator.support import serial
from migrator.support.limits import GIB
from migrator.support.reading import read_bytes, sha256

JOURNAL_NAME = ".migrate-journal"
JOURNAL_FORMAT = 1
_STAGED = ".migrate-*.tmp"
_TRY_AGAIN = "Mend that, then run the command again."
_STATE_PATH = re.compile(r"(?:gfx\w+/)?\.gitattributes|\.gitignore|gfx\w+(?:/\w[\w.+-]*){2,3}")


class Write(NamedTuple):
    """A file to write.

    `replaces` is the SHA-256 of the file that must still be there, or None for a new file.
    """

    path: Path
    data: bytes
    replaces: str | None = None


class _Move(NamedTuple):
    """The rename of one staged file, with the target's digests before and after it."""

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
        if _digest(self.staged) == self.new:
            return "ready"
        return "undone"


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[None]:
    """Hold the lock, with any interrupted write finished."""

    def on_wait() -> None:
        workspace.progress.notice(
            f"Waiting for another migrate command, which holds the lock on {workspace.dbs}"
        )

    workspace.require_own_dbs()
    with locked(workspace.dbs, on_wait):
        if _has_leftovers(workspace):
            with _as_write_error("cannot finish an interrupted write", _TRY_AGAIN):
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
    git_files = missing_git_files(workspace.state, [write.path for write in writes])
    writes = [*writes, *starmap(Write, git_files.items())]
    entries = [_journal_entry(workspace, write) for write in writes]
    moves = _moves(workspace, entries)
    journal = workspace.dbs / JOURNAL_NAME
    with _as_write_error("the write failed and was undone", _TRY_AGAIN):
        try:
            _stage(workspace, moves, writes)
            staged = journal.with_name(f"{JOURNAL_NAME}.tmp")
            disk.create(staged, serial.dumps({"format": JOURNAL_FORMAT, "files": entries}))
            disk.rename(staged, journal)
        except BaseException:
            if not is_writing(workspace):
                _sweep(workspace)
            raise
    next_step = "Mend that; the next migrate command finishes the write or drops it."
    with _as_write_error("the write was interrupted", next_step):
        disk.sync_folder(workspace.dbs)
        _finish(workspace, moves)


def commit_each(workspace: Workspace, batches: Sequence[Sequence[Write]]) -> None:
    """One commit for each batch. Bad input in any of them is found before the first is written."""
    for writes in batches:
        entries = [_journal_entry(workspace, write) for write in writes]
        _moves(workspace, entries)
    for writes in batches:
        if writes:
            commit(workspace, writes)


def require_no_link(workspace: Workspace, target: Path) -> None:
    """Refuse a link that would lead a write elsewhere.

    The folders that `migrate.toml` names may themselves be links.
    """
    top = workspace.state
    if target.is_relative_to(workspace.dbs):
        top = workspace.dbs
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
def _as_write_error(problem: str, next_step: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"{problem}: {error.strerror}", next_step, file=error.filename) from error


def _journal_entry(workspace: Workspace, write: Write) -> dict[str, str | None]:
    if write.replaces:
        area = "dbs"
        folder = workspace.dbs
    else:
        area = "state"
        folder = workspace.state
    path = write.path.relative_to(folder).as_posix()
    return {"area": area, "path": path, "old": write.replaces, "new": sha256(write.data)}


def _moves(workspace: Workspace, entries: Sequence[dict[str, str | None]]) -> list[_Move]:
    moves = []
    for number, entry in enumerate(entries):
        path = entry["path"] or ""
        old = entry["old"]
        new = entry["new"] or ""
        if entry["area"] == "dbs" and system_file(path) and old:
            folder = workspace.dbs
        elif entry["area"] == "state" and _STATE_PATH.fullmatch(path) and old is None:
            folder = workspace.state
        else:
            raise ValueError(f"{path!r} is not a file that migrator writes")
        staged = folder / _STAGED.replace("*", str(number))
        move = _Move(staged, folder / path, old, new)
        require_no_link(workspace, move.target)
        require_no_link(workspace, move.staged)
        moves.append(move)
    return moves


def _stage(workspace: Workspace, moves: Sequence[_Move], writes: Sequence[Write]) -> None:
    for move, write in zip(moves, writes, strict=True):
        disk.make_folder(move.staged.parent)
        mode_of = move.target if move.old else None
        disk.create(move.staged, write.data, mode_of)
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
    folders = set()
    for move in moves:
        folders.add(move.staged.parent)
        folders.add(move.target.parent)
    for folder in sorted(folders):
        if folder.is_dir():
            disk.sync_folder(folder)
    disk.remove(workspace.dbs / JOURNAL_NAME)
    disk.sync_folder(workspace.dbs)


def _recover(workspace: Workspace) -> None:
    if is_writing(workspace):
        _finish_or_drop(workspace, _read_journal(workspace))
    _sweep(workspace)


def _finish_or_drop(workspace: Workspace, moves: Sequence[_Move]) -> None:
    progress = {move: move.progress() for move in moves}
    db_progress = [progress[move] for move in moves if move.old]
    has_changed_db = "done" in db_progress
    for move in moves:
        is_lost = progress[move] == "undone" and has_changed_db
        if is_lost or progress[move] == "foreign":
            problem = (
                "a write was interrupted, "
                "and this file has since become neither its input nor its result"
            )
            raise InputError(problem, _way_out(workspace), file=move.target)
    is_committed = has_changed_db or not db_progress
    if is_committed and "undone" not in progress.values():
        _finish(workspace, moves)
        workspace.progress.notice("Finished a write that had been interrupted.")
        return
    for move in moves:
        if progress[move] == "done":
            disk.remove(move.target)
    _close(workspace, moves)
    workspace.progress.notice("Dropped an interrupted write. The DB is as it was before it.")


def _read_journal(workspace: Workspace) -> list[_Move]:
    journal = workspace.dbs / JOURNAL_NAME
    try:
        plain = serial.loads(read_bytes(journal, GIB))
        serial.require_format(plain, JOURNAL_FORMAT, journal)
        entries = serial.from_plain(tuple[dict[str, str | None], ...], plain["files"])
        return _moves(workspace, entries)
    except (ValueError, KeyError) as error:
        problem = f"the journal is damaged: {error}"
        raise InputError(problem, _way_out(workspace), file=journal) from error


def _way_out(workspace: Workspace) -> str:
    journal = workspace.dbs / JOURNAL_NAME
    return f"To keep the files as they are, delete {journal}, then run `migrate check`."


def _staged_files(workspace: Workspace) -> list[Path]:
    return [*workspace.dbs.glob(_STAGED), *workspace.state.glob(_STAGED)]


def _has_leftovers(workspace: Workspace) -> bool:
    return is_writing(workspace) or bool(_staged_files(workspace))


def _sweep(workspace: Workspace) -> None:
    require_no_link(workspace, workspace.state)
    for path in _staged_files(workspace):
        disk.remove(path)
    for top in list(workspace.state.glob("gfx*")):
        if not parse_db_name(top.name) or top.is_symlink():
            continue
        for folder, _, _ in os.walk(top, topdown=False):
            disk.remove_folder_if_empty(Path(folder))
    disk.remove_folder_if_empty(workspace.state)


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    return sha256(path.read_bytes())
