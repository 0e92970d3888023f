"""A file layer that fails at a chosen operation, and can then lose whatever was not synced."""

import errno
import os
import shutil
from functools import partial
from pathlib import Path

from migrator.state import disk

OPERATIONS = ("create", "rename", "remove", "make_folder", "sync_folder", "remove_folder_if_empty")


class Killed(BaseException):
    pass


FAULTS = {
    "kill": Killed,
    "full disk": partial(OSError, errno.ENOSPC, "No space left"),
    "Ctrl-C": KeyboardInterrupt,
}


class FaultyDisk:
    """After a kill nothing more reaches the disk. A full disk and Ctrl-C strike once."""

    def __init__(self, monkeypatch, fault, at):
        self.struck = False
        self._fault, self._countdown = fault, at
        self._unsynced_names = []  # Of (folders still to be synced, how to undo it).
        self._unsynced_data = {}
        for name in OPERATIONS:
            monkeypatch.setattr(disk, name, partial(self._operate, name, getattr(disk, name)))
        monkeypatch.setattr(os, "fsync", self._fsync)

    @property
    def unsynced(self):
        return len(self._unsynced_names)

    def lose_power(self, lost):
        """Undo the unsynced changes of names whose positions are in `lost`, and empty every unsynced file."""
        for descriptor in self._unsynced_data.values():
            os.ftruncate(descriptor, 0)
            os.close(descriptor)
        for position in reversed(range(self.unsynced)):
            if position in lost:
                self._unsynced_names[position][1]()

    def _operate(self, name, operation, path, *rest):
        if self.struck and self._fault == "kill":
            raise Killed
        self._countdown -= 1
        if self._countdown == -1:
            self.struck = True
            if name == "create":
                path.write_bytes(rest[0][: len(rest[0]) // 2])
            raise FAULTS[self._fault]()
        if undo := self._undo_of(name, path, *rest):
            folders = {path.parent, *([rest[0].parent] if name == "rename" else [])}
            self._unsynced_names.append(({folder.resolve() for folder in folders}, undo))
        self._synced_inode = None
        operation(path, *rest)
        if name == "create" and self._synced_inode != path.stat().st_ino:
            self._unsynced_data[path] = os.open(path, os.O_WRONLY)

    def _fsync(self, descriptor):
        self._synced_inode = os.fstat(descriptor).st_ino
        for folders, _ in self._unsynced_names:
            folders -= {
                folder
                for folder in folders
                if folder.is_dir() and folder.stat().st_ino == self._synced_inode
            }
        self._unsynced_names = [change for change in self._unsynced_names if change[0]]

    def _undo_of(self, name, path, *rest):
        if name == "create":
            return partial(path.unlink, missing_ok=True)
        if name == "make_folder" and not path.exists():
            return partial(shutil.rmtree, path, ignore_errors=True)
        if name == "remove" and path.exists():
            return partial(_put_back, path, path.read_bytes())
        if name == "rename":
            return partial(
                _unrename, path, rest[0], rest[0].read_bytes() if rest[0].exists() else None
            )
        return None


def _put_back(path: Path, data):
    if path.parent.is_dir():
        path.write_bytes(data)


def _unrename(source, target, replaced):
    if target.exists():
        target.rename(source)
        if replaced is not None:
            target.write_bytes(replaced)
