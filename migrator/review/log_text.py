"""A log as it was printed, from what archives, terminals and e-mails have made of it."""

import re
import zlib
from collections import Counter
from collections.abc import Callable
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from migrator.errors import InputError
from migrator.evidence.methods.dbsync.gtest_log import COLOUR
from migrator.state.attachments import read_packed, unpacked
from migrator.support.reading import decode, read_bytes, too_large

_QUOTE_MARKS = re.compile(r"^[ \t]{0,8}(?:>[ \t]?){0,8}>(?:[ \t]|(?=\r?$))", re.MULTILINE)
_NARROWEST_TERMINAL = 40
# How the lines of googletest, MIOpen and CI start. One that is as wide as the terminal may end.
_LINE_START = re.compile(
    r"(?:[0-9]+: )?(?:\[[ =-]|\[[0-9]+\] |MIOpen|Lines of find|Google Test|unknown file|"
    r"\S+:[0-9]+: [FS]|/\S+$|\[?[0-9-]{10}[T ][0-9]{2}:)"
)


def read_logs(path: Path, limit: int) -> dict[Path, str]:
    """The text of a file, gzipped or not, or of each file in a zip archive."""
    if path.suffix == ".gz":
        data = b"".join(unpacked(read_packed(path.with_suffix(""), limit), limit, path))
    else:
        data = read_bytes(path, limit)
    if data.startswith((b"BZh", b"\xfd7zXZ", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd", b"\x1f\x8b")):
        raise InputError("it is packed, and is no .gz or zip file", "Unpack it.", file=path)
    files = _unzipped(data, path, limit) if data.startswith(b"PK\x03\x04") else {path: data}
    return {name: decode(data, "replace") for name, data in files.items()}


def as_printed(text: str, readable: Callable[[str], int]) -> str:
    """Without the `> ` of a quotation, and unwrapped if that makes more of it `readable`."""
    text = _QUOTE_MARKS.sub("", COLOUR.sub("", text)).replace("\r\n", "\n").replace("\0", "")
    lines = text.split("\n")
    versions = dict.fromkeys([text, *(_unwrapped(lines, width) for width in _likely_widths(lines))])
    return max(versions, key=readable) if len(versions) > 1 else text


def _unwrapped(lines: list[str], width: int) -> str:
    """A terminal breaks lines anywhere, even in a name, and all at one width."""
    pieces = []
    for line, following in pairwise(lines):
        is_broken = len(line) == width and following and not _LINE_START.match(following)
        pieces.append(line if is_broken else f"{line}\n")
    return "".join([*pieces, lines[-1]])


def _likely_widths(lines: list[str]) -> list[int]:
    """That of the longest line and, since a note may stand above a log, one that few exceed."""
    counts = Counter(length for length in map(len, lines) if length >= _NARROWEST_TERMINAL)
    margins = {}
    longer = 0
    for length in sorted(counts, reverse=True):
        margins[length] = counts[length] - longer
        longer += counts[length]
    return sorted({max(margins), max(margins, key=margins.__getitem__)}) if margins else []


def _unzipped(data: bytes, path: Path, limit: int) -> dict[Path, bytes]:
    try:
        with ZipFile(BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > limit:
                raise too_large(path, limit)
            return {path / name.lstrip("/"): archive.read(name) for name in archive.namelist()}
    except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        problem = f"the zip archive cannot be read: {error}"
        raise InputError(problem, "Download it again, or unpack it.", file=path) from error
