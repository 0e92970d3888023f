"""A file layer that fails at a chosen operation, and can then lose whatever was not synced."""

import errno
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from migrator.state import disk

OPERATIONS = ("create", "rename", "remove", "make_folder", "sync_folder", "remove_folder_if_empty")


class Killed(BaseException):
    """The death of the process, which no handler of errors catches."""


FAULTS = {
    "kill": Killed,
    "full disk": partial(OSError, errno.ENOSPC, "No space left"),
    "Ctrl-C": KeyboardInterrupt,
}


class _UnsyncedName(NamedTuple):
    """A change to a folder's names, which a power cut undoes until its folders are synced."""

    folders: set[Path]
    undo: Callable[[], object]


class FaultyDisk:
    """A disk with one fault, which strikes after `at` operations.

    After a kill nothing more reaches the disk. A full disk and Ctrl-C strike once.
    """

    def __init__(self, monkeypatch, fault, at):
        self.struck = False
        self._fault = fault
        self._countdown = at
        self._unsynced_names = []
        self._unsynced_data = {}
        for name in OPERATIONS:
            monkeypatch.setattr(disk, name, partial(self._operate, name, getattr(disk, name)))
        monkeypatch.setattr(os, "fsync", self._fsync)

    @property
    def unsynced(self):
        return len(self._unsynced_names)

    def lose_power(self, lost):
        """Empty every unsynced file, and undo the unsynced names at the positions in `lost`."""
        for descriptor in self._unsynced_data.values():
            os.ftruncate(descriptor, 0)
            os.close(descriptor)
        for position in reversed(range(self.unsynced)):
            if position in lost:
                self._unsynced_names[position].undo()

    def _operate(self, name, operation, path, *rest):
        if self.struck and self._fault == "kill":
            raise Killed
        self._countdown -= 1
        if self._countdown == -1:
            self.struck = True
            if name == "create":
                data = rest[0]
                path.write_bytes(data[: len(data) // 2])
            raise FAULTS[self._fault]()

        undo = self._undo_of(name, path, *rest)
        if undo:
            folders = {path.parent.resolve()}
            if name == "rename":
                folders.add(rest[0].parent.resolve())
            self._unsynced_names.append(_UnsyncedName(folders, undo))

        self._synced_inode = None
        operation(path, *rest)
        if name == "create" and self._synced_inode != path.stat().st_ino:
            self._unsynced_data[path] = os.open(path, os.O_WRONLY)

    def _fsync(self, descriptor):
        self._synced_inode = os.fstat(descriptor).st_ino
        for change in self._unsynced_names:
            for folder in list(change.folders):
                if folder.is_dir() and folder.stat().st_ino == self._synced_inode:
                    change.folders.remove(folder)
        self._unsynced_names = [change for change in self._unsynced_names if change.folders]

    def _undo_of(self, name, path, *rest):
        if name == "create":
            return partial(path.unlink, missing_ok=True)
        if name == "make_folder" and not path.exists():
            return partial(shutil.rmtree, path, ignore_errors=True)
        if name == "remove" and path.exists():
            return partial(_put_back, path, path.read_bytes())
        if name == "rename":
            target = rest[0]
            replaced = target.read_bytes() if target.exists() else None
            return partial(_unrename, path, target, replaced)
        return None


def _put_back(path: Path, data):
    if path.parent.is_dir():
        path.write_bytes(data)


def _unrename(source, target, replaced):
    if target.exists():
        target.rename(source)
        if replaced is not None:
            target.write_bytes(replaced)
