"""Answers that `status` has already worked out, kept in the user's cache folder.

An answer is filed under the content of everything it came from, this program included. A missing,
damaged or unwritable cache costs time and nothing else.
"""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from migrator.dbfiles.names import DbFiles
from migrator.state.journal import recover
from migrator.state.workspace import Workspace
from migrator.support import serial
from migrator.support.reading import file_sha256, sha256

T = TypeVar("T")

# A file written this recently could change again without its timestamps moving.
_SETTLED_NANOSECONDS = 2 * 10**9
_UNREADABLE = "unreadable"


def cached(
    workspace: Workspace,
    dbs: Sequence[DbFiles],
    kind: type[T],
    work_out: Callable[[Sequence[DbFiles]], list[T]],
) -> list[T]:
    """An answer for each DB. Those that the cache lacks are worked out, and kept."""
    recover(workspace)
    cache = Cache(workspace)
    keys = {files.name.base: cache.key(files) for files in dbs}
    answers = {base: cache.get(base, key, kind) for base, key in keys.items()}
    missed = [files for files in dbs if answers[files.name.base] is None]
    # With no DB at all, a mistake in a migration must still show.
    if missed or not dbs:
        for files, fresh in zip(missed, work_out(missed), strict=True):
            base = files.name.base
            answers[base] = fresh
            has_changed_meanwhile = cache.key(files) != keys[base]
            if not has_changed_meanwhile and not workspace.settings(files.name).policy.can_expire:
                cache.put(base, keys[base], fresh)
    cache.save_digests()
    return [found for found in answers.values() if found is not None]


class Cache:
    """One workspace's saved answers.

    There is one slot for each DB, so that it does not grow with every edit.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = cache_home() / sha256(os.fsencode(workspace.root))[:16]
        self._known: dict[str, list[str]] = self._read("digests", "") or {}
        self._seen: dict[str, list[str]] = {}

    def key(self, files: DbFiles) -> str:
        workspace = self._workspace
        paths: list[Path | str] = [*workspace.migration_files(), *files.paths.values()]
        paths += workspace.imported_files()
        for folder in workspace.state_folders(files.name):
            paths += _walk(folder)
        settings = (
            workspace.settings(files.name),
            workspace.max_unpacked_bytes,
            _program_stamp(),
        )
        digests = [(path, self._digest(path)) for path in map(str, paths)]
        return sha256(ascii((settings, digests)).encode())

    def get(self, slot: str, key: str, kind: type[T]) -> T | None:
        plain = self._read(slot, key)
        if plain is None:
            return None
        return serial.from_plain(kind, plain)

    def put(self, slot: str, key: str, answer: object) -> None:
        self._write(slot, key, answer)

    def save_digests(self) -> None:
        if any(self._known.get(path) != entry for path, entry in self._seen.items()):
            kept = {path: entry for path, entry in self._known.items() if os.path.exists(path)}
            self._write("digests", "", kept | self._seen)

    def _digest(self, path: str) -> str:
        """Like git's index, this hashes a file again only if its metadata has changed."""
        try:
            status = os.stat(path)
        except OSError:
            return _UNREADABLE
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        known = self._seen.get(path) or self._known.get(path)
        if known and known[0] == stamp:
            return known[1]
        if status.st_size > self._workspace.max_unpacked_bytes:
            return _UNREADABLE  # Whatever reads it refuses it, at once.
        digest = file_sha256(path)
        if digest is None:
            return _UNREADABLE
        # Windows has no change time, and its modification time can be set back.
        age = time.time_ns() - status.st_ctime_ns
        if os.name != "nt" and age > _SETTLED_NANOSECONDS:
            self._seen[path] = [stamp, digest]
        return digest

    def _read(self, slot: str, key: str) -> Any:
        try:
            content = (self._folder / slot).read_bytes()
        except OSError:
            return None
        checksum, _, body = content.partition(b"\n")
        if checksum != _checksum(key, body):
            return None
        return json.loads(body)

    def _write(self, slot: str, key: str, value: object) -> None:
        body = json.dumps(serial.to_plain(value)).encode()
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._folder / slot).write_bytes(_checksum(key, body) + b"\n" + body)


def _checksum(key: str, body: bytes) -> bytes:
    return sha256(key.encode() + body).encode()


def cache_home() -> Path:
    if chosen := os.environ.get("MIGRATOR_CACHE_DIR"):
        return Path(chosen)
    base = (
        os.environ.get("XDG_CACHE_HOME")
        or os.environ.get("LOCALAPPDATA")
        or os.path.expanduser("~/.cache")
    )
    return Path(base, "migrator")


def _walk(folder: Path) -> Iterable[str]:
    found = []
    for parent, _, names in os.walk(folder):
        for name in names:
            path = os.path.join(parent, name)
            if os.path.isfile(path):
                found.append(path)
    return sorted(found)


@cache
def _program_stamp() -> list[tuple[str, int, int]]:
    package = os.path.dirname(os.path.dirname(__file__))
    stamps = []
    for source in _source_files(package):
        status = source.stat()
        stamps.append((source.path, status.st_size, status.st_ctime_ns))
    return sorted(stamps)


def _source_files(folder: str) -> Iterator[os.DirEntry[str]]:
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            yield entry
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _source_files(entry.path)
