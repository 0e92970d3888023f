"""Writing bzip2 by packing only the blocks that changed, and copying the rest bit for bit."""

import bz2
import shutil
import subprocess
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from migrator.dbfiles.bzip2_read import Block, CorruptArchiveError, KnownBlocks, decode_blocks, join_blocks
from migrator.dbfiles.draft import Splice, spliced
from migrator.support.parallel import ordered_map

BLOCK_BYTES = 900_000


class Span(NamedTuple):
    """A packed block and where its text lies in the file."""

    block: Block
    start: int
    end: int


def repack(data: bytes, spans: Sequence[Span], splices: Sequence[Splice], known: KnownBlocks, threads: int) -> bytes:
    """One ordinary stream of `data` with `splices` made. New blocks are decoded and added to `known`."""

    def pack(part: Block | bytes) -> list[Block]:
        if isinstance(part, Block):
            return [part]
        decoded = list(decode_blocks(_compress(part), {}, 1))
        known.update(decoded)
        return [block for block, _ in decoded]

    try:
        packed = ordered_map(pack, _parts(data, spans, splices), threads)
        return join_blocks(block for blocks in packed for block in blocks)
    except CorruptArchiveError:
        # A new block holds a magic by chance, so it cannot be cut out of its stream.
        return bz2.compress(b"".join(spliced(data, splices, 0, len(data))))


def _compress(text: bytes) -> bytes:
    """lbzip2 sorts this repetitive text several times faster than libbz2 does, so it is used if installed."""
    if program := shutil.which("lbzip2"):
        with suppress(OSError, subprocess.CalledProcessError):
            return subprocess.run([program, "-z9cn1"], input=text, capture_output=True, check=True).stdout
    return bz2.compress(text)


def _parts(data: bytes, spans: Sequence[Span], splices: Sequence[Splice]) -> Iterator[Block | bytes]:
    """In order: blocks to copy, and text to pack."""
    if not spans:
        yield from _cut(b"".join(spliced(data, splices, 0, len(data))))
        return
    starts, splice_starts = [span.start for span in spans], [splice.start for splice in splices]

    def text_of(run: range) -> list[bytes | memoryview]:
        start, end = spans[run[0]].start, spans[run[-1]].end
        last = len(splices) if end == len(data) else bisect_left(splice_starts, end)
        return list(spliced(data, splices[bisect_left(splice_starts, start) : last], start, end))

    def has_room(run: range, neighbour: Span) -> bool:
        # Taking in every neighbour that fits keeps repeated edits from leaving many thin blocks.
        return neighbour.end - neighbour.start <= -sum(map(len, text_of(run))) % BLOCK_BYTES

    changed: set[int] = set()
    for splice in splices:
        first, last = (bisect_right(starts, at) - 1 for at in (splice.start, max(splice.start, splice.end - 1)))
        changed.update(range(first, last + 1))

    position = 0
    while position < len(spans):
        if position not in changed:
            yield spans[position].block
            position += 1
            continue
        end = position + 1
        while end < len(spans) and (end in changed or has_room(range(position, end), spans[end])):
            end += 1
        yield from _cut(b"".join(text_of(range(position, end))))
        position = end


def _cut(text: bytes) -> Iterator[bytes]:
    return (text[start : start + BLOCK_BYTES] for start in range(0, len(text), BLOCK_BYTES))
