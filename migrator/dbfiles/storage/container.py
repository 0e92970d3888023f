"""A DB file in its container: bzip2, plain text or SQLite."""

import codecs
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path

from attrs import frozen

from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import is_sqlite
from migrator.dbfiles.storage.bzip2_read import (
    Block,
    CorruptArchiveError,
    Decoded,
    KnownBlocks,
    decode_blocks,
    decode_in_order,
)
from migrator.dbfiles.storage.bzip2_write import Span, repack
from migrator.dbfiles.text import Text, digest_of
from migrator.errors import InputError, WriteError
from migrator.support.limits import DEFAULT_UNPACKED_BYTES, LINE_BYTES
from migrator.support.reading import (
    conflict_markers,
    is_conflict_marker,
    read_bytes,
    sha256,
    too_large,
)

# A file's bytes, with its blocks where unpacking gave those.
_Unpacked = tuple[bytes, tuple[Span, ...]]


@frozen
class StoredFile:
    """One DB file as it was read.

    `packed_sha256` is of the bytes on disk. `spans` is empty unless they were read block by block.
    """

    path: Path
    data: bytes
    packed_sha256: str
    is_bzip2: bool
    spans: tuple[Span, ...]

    @cached_property
    def text(self) -> Text:
        """Indexed on first use, so that this does not hold up decoding the next file."""
        text = Text(self.data)
        for number in text.unusual:
            if is_conflict_marker(text.line(number)):
                raise conflict_markers(self.path, number + 1)
        return text

    def known_blocks(self) -> KnownBlocks:
        view = memoryview(self.data)
        return {span.block: view[span.start : span.end] for span in self.spans}

    def pack(self, edited: EditedFile, threads: int) -> bytes:
        """The edited text in this file's container, read back before it is trusted."""
        if not self.is_bzip2:
            return b"".join(edited.pieces())
        archive, read_back = repack(self.data, self.spans, edited.splices(), threads)
        if edited.has_returns:
            expected = digest_of(edited.pieces(), has_returns=False)
        else:
            expected = edited.digest()
        if read_back != expected:
            problem = "the packed text did not read back as written"
            raise WriteError(problem, "Nothing was changed. Report this.", file=self.path)
        return archive


def unpack(
    raw: bytes, path: Path, limit: int, threads: int, known: KnownBlocks | None = None
) -> StoredFile:
    """`path` names the file in errors, and gives its container. `known` blocks are not decoded."""
    if raw.startswith(b"version https://git-lfs"):
        raise InputError("it is a Git LFS pointer, not a DB", "Run `git lfs pull`.", file=path)
    if path.suffix == ".dvc" or raw.startswith(b"outs:"):
        raise InputError("it is a DVC pointer, not a DB", "Run `dvc pull`.", file=path)
    is_bzip2 = path.suffix == ".bz2"
    if is_bzip2 != raw.startswith(b"BZh"):
        if is_bzip2:
            problem = "it is not a bzip2 archive"
        else:
            problem = "it is a bzip2 archive without the .bz2 ending"
        raise InputError(problem, "Restore it from git, or correct its name.", file=path)
    if is_bzip2:
        data, spans = _unpack_bzip2(raw, path, limit, threads, known or {})
    else:
        data, spans = raw, ()
        _require_no_sqlite(raw, path)
        _LineLengths(path).check(raw)
    if is_sqlite(path):
        from migrator.dbfiles.storage.sqlite import sqlite_as_text

        data, spans = sqlite_as_text(data, path), ()
    _require_usual_text(data, path)
    return StoredFile(path, data, sha256(raw), is_bzip2, spans)


def read_db_text(path: Path, limit: int = DEFAULT_UNPACKED_BYTES) -> Text:
    return unpack(read_bytes(path, limit), path, limit, 1).text


def may_contain(raw: bytes, words: Collection[str], threads: int) -> bool:
    """Whether a file's text may have one of these words. It is searched, and not kept."""
    pattern = re.compile(b"|".join(re.escape(word.encode()) for word in words))
    overlap = max(map(len, words))
    pieces = decode_blocks(raw, {}, threads) if raw.startswith(b"BZh") else [(None, raw)]
    tail = b""
    try:
        for _, piece in pieces:
            if pattern.search(piece) or pattern.search(tail + piece[:overlap]):
                return True
            tail = (tail + piece[-overlap:])[-overlap:]
    except CorruptArchiveError:
        return True
    return False


def _unpack_bzip2(
    archive: bytes, path: Path, limit: int, threads: int, known: KnownBlocks
) -> _Unpacked:
    with suppress(CorruptArchiveError):
        return _collect(decode_blocks(archive, known, threads), path, limit)
    try:
        return _collect(((None, piece) for piece in decode_in_order(archive)), path, limit)
    except CorruptArchiveError as error:
        raise InputError(
            f"the bzip2 archive is {error}", "Restore it from git.", file=path
        ) from error


def _collect(pieces: Iterable[tuple[Block | None, Decoded]], path: Path, limit: int) -> _Unpacked:
    spans = []
    lines = _LineLengths(path)
    with BytesIO() as text:
        for block, decoded in pieces:
            start = text.tell()
            piece = bytes(decoded)
            if start + len(piece) > limit:
                raise too_large(path, limit)
            if not start:
                _require_no_sqlite(piece, path)
            lines.check(piece)
            text.write(piece)
            if block:
                spans.append(Span(block, start, text.tell()))
        return text.getvalue(), tuple(spans)


def _require_no_sqlite(start: bytes, path: Path) -> None:
    if start.startswith(b"SQLite format 3\0") and not is_sqlite(path):
        raise InputError(
            "it is a SQLite file under a text DB's name, which MIOpen cannot read",
            "Convert it with MIOpen's sqlite2txt, or take .txt out of its name.",
            file=path,
        )


class _LineLengths:
    """A check on text as it is unpacked, so that one endless line is refused at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open_line = 0

    def check(self, piece: bytes) -> None:
        start = -self._open_line
        while len(piece) - start > LINE_BYTES and not is_sqlite(self._path):
            newline = piece.rfind(b"\n", max(start, 0), start + LINE_BYTES + 1)
            if newline == -1:
                problem = f"a line is longer than the limit of {LINE_BYTES:,} bytes"
                raise InputError(problem, "Check that this is a MIOpen DB.", file=self._path)
            start = newline + 1
        newline = piece.rfind(b"\n")
        if newline != -1:
            start = newline + 1
        self._open_line = len(piece) - start


def _require_usual_text(data: bytes, path: Path) -> None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("it is UTF-16, which MIOpen cannot read", "Save it as UTF-8.", file=path)
    if b"\n" not in data and b"\r" in data.rstrip():
        raise InputError(
            "its lines end in CR alone, which MIOpen cannot read", "Save it with LF.", file=path
        )
