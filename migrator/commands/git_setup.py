"""`git-setup`, and the two drivers that it installs."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from migrator.changes.merge import Conflict, merge_texts
from migrator.dbfiles.records import parse_record, solver_of
from migrator.dbfiles.storage.bzip2_read import KnownBlocks
from migrator.dbfiles.storage.container import StoredFile, unpack
from migrator.errors import InputError
from migrator.state import disk
from migrator.state.git import git, repository_root
from migrator.state.journal import require_no_link
from migrator.state.workspace import Workspace, open_workspace
from migrator.support.limits import DEFAULT_UNPACKED_BYTES, TOML_BYTES
from migrator.support.parallel import cores
from migrator.support.reading import StrPath, read_bytes

DRIVER = "miopen-db"
_PATTERNS = ("gfx*.fdb.txt", "gfx*.fdb.txt.bz2", "gfx*.db.txt", "gfx*.db.txt.bz2")


@frozen
class GitSetup:
    attributes: str
    config: dict[str, str]


def git_setup(workspace: Workspace) -> GitSetup:
    """The attributes are committed. The drivers live in `.git/config`, so each clone runs this once."""
    top, path = repository_root(workspace.dbs), workspace.dbs / ".gitattributes"
    require_no_link(workspace, path)
    program = f"{shlex.quote(Path(sys.executable).as_posix())} -P -m migrator"
    config = {
        f"diff.{DRIVER}.textconv": f"{program} git-textconv",
        f"merge.{DRIVER}.name": "MIOpen DB, merged entry by entry",
        f"merge.{DRIVER}.driver": f"{program.replace('%', '%%')} git-merge -- %O %A %B %P",
    }
    for key, value in config.items():
        git(top, "config", "--local", key, value, next_step="Check that .git/config is writable.")
    present = read_bytes(path, TOML_BYTES) if path.exists() else b""
    wanted = [f"{pattern} -text diff={DRIVER} merge={DRIVER}".encode() for pattern in _PATTERNS]
    if missing := [line for line in wanted if line not in present.splitlines()]:
        disk.replace_file(
            path, b"".join(line + b"\n" for line in [*present.splitlines(), *missing])
        )
    return GitSetup(workspace.relative(path), config)


def entry_rows(path: StrPath) -> Iterator[str]:
    """A DB file with one entry on each row, sorted, so that git's diff shows entries and ignores their order."""
    text = _read(Path(path), Path(path).name, DEFAULT_UNPACKED_BYTES).text
    for number in sorted(range(len(text)), key=text.keys.__getitem__):
        line = text.line(number)
        if record := parse_record(line):
            items = sorted(filter(str.strip, record.items), key=lambda item: solver_of(item) or "")
            yield from (f"{record.key} {item}" for item in items)
        elif line.strip():
            yield line.rstrip("\r\n")


def merge_files(base: StrPath, ours: StrPath, theirs: StrPath, name: str) -> list[Conflict]:
    """Git's merge driver for the file `name`. The result replaces `ours`; on a conflict nothing is written."""
    limit = DEFAULT_UNPACKED_BYTES
    with suppress(InputError):
        limit = open_workspace(Path(name).parent).max_unpacked_bytes
    our_file = _read(Path(ours), name, limit)
    base_text, their_text = (
        _read(Path(path), name, limit, our_file.known_blocks()).text for path in (base, theirs)
    )
    draft, conflicts = merge_texts(base_text, our_file.text, their_text)
    if not conflicts:
        disk.replace_file(Path(ours), our_file.pack(draft, cores()))
    return conflicts


def _read(path: Path, name: str, limit: int, known: KnownBlocks | None = None) -> StoredFile:
    raw = read_bytes(path, limit)
    # Git passes an empty file for a side that has none.
    return unpack(raw, Path(name if raw else "empty"), limit, cores(), known)
