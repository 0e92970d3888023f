"""Every operation that changes a workspace's files. The crash tests stop the program at each."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def create(path: Path, data: bytes, mode_of: Path | None = None) -> None:
    """A new file. It never follows a link, because the name must not exist."""
    with path.open("xb") as stream:
        stream.write(data)
        stream.flush()
        if mode_of:
            shutil.copymode(mode_of, path)
        os.fsync(stream.fileno())


def rename(source: Path, target: Path) -> None:
    os.replace(source, target)


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir()
        sync_folder(path.parent)


def remove_folder_if_empty(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()


def sync_folder(path: Path) -> None:
    # Windows cannot open a folder; NTFS journals its renames.
    if os.name != "nt":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, data: bytes) -> None:
    """One file, whole or not at all. A link at `path` is replaced, not followed."""
    staged = path.with_name(".migrate-staged.tmp")
    try:
        remove(staged)
        mode_of = path if path.is_file() else None
        create(staged, data, mode_of)
        rename(staged, path)
    finally:
        remove(staged)
