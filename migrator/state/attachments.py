"""Change records and logs: text that a reviewer can open, gzipped only when it is very large."""

import gzip
import zlib
from pathlib import Path

from migrator.errors import InputError
from migrator.state.journal import Write
from migrator.support.limits import MIB
from migrator.support.reading import read_bytes, sha256, too_large

_LARGEST_PLAIN = 4 * MIB


def attachment(path: Path, data: bytes) -> Write:
    if len(data) <= _LARGEST_PLAIN:
        return Write(path, data)
    return Write(_packed(path), gzip.compress(data, compresslevel=6, mtime=0))


def read_attachment(path: Path, digest: str, limit: int) -> bytes:
    """The text of a change record or log. `digest` is of the text, packed or not."""
    if path.is_file():
        data = read_bytes(path, limit)
    elif _packed(path).is_file():
        data = _unpack(_packed(path), limit)
    else:
        raise InputError("it is missing", "Restore it from git.", file=path)
    # A copy made without the state folder's .gitattributes may have had its line ends converted.
    for candidate in (data, data.replace(b"\r\n", b"\n")):
        if sha256(candidate) == digest:
            return candidate
    raise InputError("it was edited or truncated", "Restore it from git.", file=path)


def _packed(path: Path) -> Path:
    return path.with_name(f"{path.name}.gz")


def _unpack(path: Path, limit: int) -> bytes:
    pieces = []
    size = 0
    try:
        with gzip.open(path) as stream:
            while piece := stream.read(MIB):
                pieces.append(piece)
                size += len(piece)
                if size > limit:
                    raise too_large(path, limit)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError("it was edited or truncated", "Restore it from git.", file=path) from error
    return b"".join(pieces)
