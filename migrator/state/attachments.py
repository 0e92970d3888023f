"""Bulk that is stored beside an event or a receipt, in files that MIOpen's repository takes.

What is too large even when gzipped goes on in `NAME.2.gz`, `NAME.3.gz` and so on. Each part is a
gzip file of its own, and so are the parts when joined.
"""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import count, takewhile
from pathlib import Path

from zlib_ng import gzip_ng, zlib_ng

from migrator.errors import InputError
from migrator.state.journal import Write
from migrator.support.limits import KIB, LARGEST_PLAIN_FILE, MIB
from migrator.support.reading import read_bytes, sha256, too_large

_GZIP = 16 + zlib_ng.MAX_WBITS
# A part overshoots by at most one step and what zlib holds back.
_STEP = 16 * KIB


def pack(data: bytes) -> list[bytes]:
    parts = [bytearray()]
    packer = zlib_ng.compressobj(wbits=_GZIP)
    for start in range(0, len(data), _STEP):
        if len(parts[-1]) > LARGEST_PLAIN_FILE:
            parts[-1] += packer.flush()
            parts.append(bytearray())
            packer = zlib_ng.compressobj(wbits=_GZIP)
        parts[-1] += packer.compress(data[start : start + _STEP])
    parts[-1] += packer.flush()
    return list(map(bytes, parts))


def packed_writes(path: Path, parts: Sequence[bytes]) -> list[Write]:
    """`path` is what the file would be called if it were not packed."""
    return list(map(Write, _part_paths(path), parts))


def readable_writes(path: Path, text: bytes) -> list[Write]:
    """Plain text, unless it is too large for that."""
    if len(text) <= LARGEST_PLAIN_FILE:
        return [Write(path, text)]
    return packed_writes(path, pack(text))


def read_packed(path: Path, limit: int) -> bytes:
    """The parts, joined."""
    paths = list(takewhile(Path.is_file, _part_paths(path)))
    if not paths:
        raise InputError("it is missing", "Restore it from git.", file=next(_part_paths(path)))
    if sum(part.stat().st_size for part in paths) > limit:
        raise too_large(path, limit)
    return b"".join(read_bytes(part, limit) for part in paths)


def unpacked(packed: bytes, limit: int, path: Path) -> Iterator[bytes]:
    """The text in pieces, each of which ends with a line, unless that is very long."""
    size = 0
    try:
        with gzip_ng.open(BytesIO(packed)) as stream:
            while piece := stream.read(MIB) + stream.readline(MIB):
                size += len(piece)
                if size > limit:
                    raise too_large(path, limit)
                yield piece
    except (OSError, EOFError, zlib_ng.error) as error:
        raise was_edited(path) from error


def read_attachment(path: Path, digest: str, limit: int) -> bytes:
    """A text that may or may not be packed. `digest` is of the text."""
    if path.is_file():
        data = read_bytes(path, limit)
    else:
        data = b"".join(unpacked(read_packed(path, limit), limit, path))
    if sha256(data) == digest:
        return data
    # A copy made without the state folder's .gitattributes may have had its line ends converted.
    data = data.replace(b"\r\n", b"\n")
    if sha256(data) == digest:
        return data
    raise was_edited(path)


def was_edited(path: Path) -> InputError:
    return InputError("it was edited or truncated", "Restore it from git.", file=path)


def _part_paths(path: Path) -> Iterator[Path]:
    yield path.with_name(f"{path.name}.gz")
    for number in count(2):
        yield path.with_name(f"{path.name}.{number}.gz")
