"""What git calls to show a DB file's entries, and to merge two versions of one."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from migrator.changes.merge import Conflict, merge_texts
from migrator.dbfiles.records import parse_record, solver_of
from migrator.dbfiles.storage.bzip2_read import KnownBlocks
from migrator.dbfiles.storage.container import StoredFile, unpack
from migrator.errors import InputError
from migrator.state import disk
from migrator.state.workspace import open_workspace
from migrator.support.limits import DEFAULT_UNPACKED_BYTES
from migrator.support.parallel import cores
from migrator.support.reading import StrPath, read_bytes


def entry_rows(path: StrPath) -> Iterator[str]:
    """One entry on each row, sorted, so that git's diff shows entries and ignores their order."""
    text = _read(Path(path), Path(path).name, DEFAULT_UNPACKED_BYTES).text
    for number in sorted(range(len(text)), key=text.keys.__getitem__):
        line = text.line(number)
        if record := parse_record(line):
            items = filter(str.strip, record.items)
            for item in sorted(items, key=lambda item: solver_of(item) or ""):
                yield f"{record.key} {item}"
        elif line.strip():
            yield line.rstrip("\r\n")


def merge_files(base: StrPath, ours: StrPath, theirs: StrPath, name: str) -> list[Conflict]:
    """Merge three versions of the file `name` into `ours`. On a conflict nothing is written."""
    limit = DEFAULT_UNPACKED_BYTES
    with suppress(InputError):
        limit = open_workspace(Path(name).parent).max_unpacked_bytes
    our_file = _read(Path(ours), name, limit)
    base_file = _read(Path(base), name, limit, our_file.known_blocks())
    their_file = _read(Path(theirs), name, limit, our_file.known_blocks())
    merged, conflicts = merge_texts(base_file.text, our_file.text, their_file.text)
    if not conflicts:
        disk.replace_file(Path(ours), our_file.pack(merged, cores()))
    return conflicts


def _read(path: Path, name: str, limit: int, known: KnownBlocks | None = None) -> StoredFile:
    raw = read_bytes(path, limit)
    # Git passes an empty file for a side that has none.
    return unpack(raw, Path(name if raw else "empty"), limit, cores(), known)
