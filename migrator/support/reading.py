"""Reading files, with a size limit and errors that name the file."""

import codecs
import hashlib
import re
from os import PathLike
from pathlib import Path

from migrator.errors import InputError
from migrator.support.limits import MIB

StrPath = str | PathLike[str]

_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_sha256(path: StrPath) -> str | None:
    """None if it cannot be read."""
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as stream:
            while piece := stream.read(MIB):
                digest.update(piece)
    except OSError:
        return None
    return digest.hexdigest()


def too_large(file: StrPath, limit: int) -> InputError:
    return InputError(
        f"it holds more than the limit of {limit:,} bytes",
        "Check that it is the right file. "
        "For DBs and logs, max_unpacked_bytes in migrate.toml sets the limit.",
        file=file,
    )


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        size = path.stat().st_size
        if size > limit:
            raise too_large(path, limit)
        with path.open("rb") as stream:
            pieces = [stream.read(size + 1)]
            size = len(pieces[0])
            # A pipe reports no size, and a device never ends.
            while size <= limit and (piece := stream.read(MIB)):
                pieces.append(piece)
                size += len(piece)
    except OSError as error:
        raise InputError(
            f"cannot read it: {error.strerror}", "Check the path and its permissions.", file=path
        ) from error
    if size > limit:
        raise too_large(path, limit)
    return b"".join(pieces)


def decode(data: bytes, errors: str = "strict") -> str:
    """Text as editors and PowerShell save it: UTF-8 or UTF-16, with or without a BOM."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors)
    head = data[:16]
    if len(head) == 16 and all(head[::2]) and not any(head[1::2]):
        return data.decode("utf-16-le", errors)
    return data.decode("utf-8-sig", errors)


def read_text(path: Path, limit: int) -> str:
    """A file that people edit or merge."""
    data = read_bytes(path, limit)
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            "it is not UTF-8 text", "Save it as UTF-8.", file=path, line=line
        ) from error
    if marker := _CONFLICT_MARKER.search(text):
        raise conflict_markers(path, text.count("\n", 0, marker.start()) + 1)
    return text


def is_conflict_marker(line: str) -> bool:
    return _CONFLICT_MARKER.match(line) is not None


def conflict_markers(file: StrPath, line: int) -> InputError:
    return InputError(
        "it holds git conflict markers", "Finish the merge first.", file=file, line=line
    )
