"""The writers' lock. The kernel holds it, so it ends with its process and is never stale."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from migrator.errors import InputError

LOCK_FILE = ".migrate.lock"


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    with ExitStack() as held:
        if not _lock_folder(folder, on_wait, held):
            _lock_file(folder / LOCK_FILE, on_wait, held)
        yield


def _lock_folder(folder: Path, on_wait: Callable[[], None], held: ExitStack) -> bool:
    """Locking the folder itself leaves nothing in the checkout. Windows and NFS cannot do it."""
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        on_wait()
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:
        return False
    return True


def _lock_file(path: Path, on_wait: Callable[[], None], held: ExitStack) -> None:
    from filelock import FileLock, Timeout

    if path.is_symlink():
        raise InputError("the lock file is a symbolic link", "Delete it.", file=path)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        on_wait()
        lock.acquire()
    held.callback(lock.release)
