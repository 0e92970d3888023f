"""Writing bzip2 by packing only the blocks that changed, and copying the rest bit for bit."""

import bz2
import hashlib
import shutil
import subprocess
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from migrator.dbfiles.edited_file import Splice, spliced
from migrator.dbfiles.storage.bzip2_read import (
    Block,
    CorruptArchiveError,
    Decoded,
    decode_blocks,
    join_blocks,
    split_blocks,
)
from migrator.support.parallel import FREE_CORE, ordered_map

BLOCK_BYTES = 900_000


class Span(NamedTuple):
    """A packed block and where its text lies in the file."""

    block: Block
    start: int
    end: int


class Packed(NamedTuple):
    """A new archive. `read_back` is the SHA-256 of what its blocks decode to."""

    archive: bytes
    read_back: str


def repack(data: bytes, spans: Sequence[Span], splices: Sequence[Splice], threads: int) -> Packed:
    """One ordinary stream of `data` with `splices` made."""

    def pack(part: Span | bytes) -> list[tuple[Block, Decoded]]:
        if isinstance(part, Span):
            return [(part.block, memoryview(data)[part.start : part.end])]
        with FREE_CORE:
            packed = _compress(part)
        return list(decode_blocks(packed, {}, 1))

    blocks = []
    digest = hashlib.sha256()
    with suppress(CorruptArchiveError):
        # Most parts are only copied, so threads have to look far ahead to find work.
        packed_parts = ordered_map(pack, _parts(data, spans, splices), threads, ahead=8)
        for block, text in chain.from_iterable(packed_parts):
            blocks.append(block)
            digest.update(text)
        archive = join_blocks(blocks)
        if list(split_blocks(archive)) == blocks:
            return Packed(archive, digest.hexdigest())
    # A block holds a magic by chance, so it cannot be cut out of its stream.
    archive = bz2.compress(b"".join(spliced(data, splices, 0, len(data))))
    return Packed(archive, hashlib.sha256(bz2.decompress(archive)).hexdigest())


def _compress(text: bytes) -> bytes:
    """lbzip2, where installed, sorts this repetitive text several times faster than libbz2."""
    if program := shutil.which("lbzip2"):
        with suppress(OSError, subprocess.CalledProcessError):
            done = subprocess.run([program, "-z9cn1"], input=text, capture_output=True, check=True)
            return done.stdout
    return bz2.compress(text)


def _parts(data: bytes, spans: Sequence[Span], splices: Sequence[Splice]) -> Iterator[Span | bytes]:
    """In order: blocks to copy, and text to pack."""
    if not spans:
        yield from _cut(spliced(data, splices, 0, len(data)))
        return
    splice_starts = [splice.start for splice in splices]

    def text_of(run: range) -> list[bytes | memoryview]:
        start = spans[run[0]].start
        end = spans[run[-1]].end
        first = bisect_left(splice_starts, start)
        last = len(splices) if end == len(data) else bisect_left(splice_starts, end)
        return list(spliced(data, splices[first:last], start, end))

    def has_room(run: range, neighbour: Span) -> bool:
        # Taking in every neighbour that fits keeps repeated edits from leaving many thin blocks.
        room = -sum(map(len, text_of(run))) % BLOCK_BYTES
        return neighbour.end - neighbour.start <= room

    changed = _changed_spans(spans, splices)
    position = 0
    while position < len(spans):
        if position not in changed:
            yield spans[position]
            position += 1
            continue
        end = position + 1
        while end < len(spans) and (end in changed or has_room(range(position, end), spans[end])):
            end += 1
        yield from _cut(text_of(range(position, end)))
        position = end


def _changed_spans(spans: Sequence[Span], splices: Sequence[Splice]) -> set[int]:
    starts = [span.start for span in spans]
    changed: set[int] = set()
    for splice in splices:
        first = bisect_right(starts, splice.start) - 1
        last = bisect_right(starts, max(splice.start, splice.end - 1)) - 1
        changed.update(range(first, last + 1))
    return changed


def _cut(pieces: Iterable[Decoded]) -> Iterator[bytes]:
    """Full blocks, then the rest."""
    block = bytearray()
    for whole in pieces:
        piece = memoryview(whole)
        while len(block) + len(piece) >= BLOCK_BYTES:
            room = BLOCK_BYTES - len(block)
            yield bytes(block + piece[:room])
            block = bytearray()
            piece = piece[room:]
        block += piece
    if block:
        yield bytes(block)
