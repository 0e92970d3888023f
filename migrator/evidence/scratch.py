"""A verification's scratch folder, and those that killed ones left behind."""

import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from migrator.support.reading import StrPath

_PREFIX = "migrate-verify-"
_LOCK_FILE = "lock"


@contextmanager
def scratch_folder(parent: StrPath | None) -> Iterator[Path]:
    """It is locked while in use. The kernel holds the lock, so a dead run's folder has none."""
    from filelock import FileLock

    with TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        with FileLock(folder / _LOCK_FILE):
            _mark(folder).touch()
            for other in folder.parent.glob(f"{_PREFIX}*"):
                # One that is in use raises filelock's Timeout, which is an OSError.
                with suppress(OSError):
                    if _is_ours(other, folder):
                        with FileLock(other / _LOCK_FILE, timeout=0):
                            shutil.rmtree(other)
            yield folder


def _mark(folder: Path) -> Path:
    """Made only once the lock is held. It names the host, as another's locks may not show here."""
    return folder / f"{folder.name}@{socket.gethostname()}"


def _is_ours(other: Path, own: Path) -> bool:
    if other == own or other.is_symlink():
        return False
    return other.stat().st_uid == own.stat().st_uid and _mark(other).exists()
