"""Reading bzip2 block by block.

A stream is `BZh<level>`, then blocks, then an end mark with a checksum of the blocks' checksums.
Blocks are independent and start with a 48-bit magic at any bit offset, so each can be cut out,
wrapped as a stream of its own and decoded on any thread.
"""

import bz2
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from migrator.support.limits import MIB
from migrator.support.parallel import FREE_CORE, ordered_map

BLOCK_MAGIC = 0x314159265359
END_MAGIC = 0x177245385090
MAGIC_BITS = 48
CRC_BITS = 32
HEADER_BITS = 32
_LONGEST_BLOCK_BITS = 8 * 4 * MIB
_HEADER = re.compile(b"BZh[1-9]")


class CorruptArchiveError(ValueError):
    """An archive that cannot be decoded. Its text says how."""


class Block(NamedTuple):
    """A packed block as one integer of `length` bits, magic first."""

    bits: int
    length: int

    @property
    def crc(self) -> int:
        return (self.bits >> (self.length - MAGIC_BITS - CRC_BITS)) & 0xFFFFFFFF


Decoded = bytes | memoryview
KnownBlocks = dict[Block, Decoded]


def decode_blocks(
    archive: bytes, known: KnownBlocks, threads: int
) -> Iterator[tuple[Block, Decoded]]:
    """Raises CorruptArchiveError on damage, and also where a block holds a magic by chance.

    The caller then falls back on `decode_in_order`, which tells the two apart.
    """

    def decode(block: Block) -> tuple[Block, Decoded]:
        if (text := known.get(block)) is not None:
            return block, text
        decoder = bz2.BZ2Decompressor()
        try:
            with FREE_CORE:
                text = decoder.decompress(join_blocks([block]))
        except OSError as error:
            raise CorruptArchiveError(str(error)) from error
        if not decoder.eof or decoder.unused_data:
            raise CorruptArchiveError("not one whole block")
        return block, text

    return ordered_map(decode, split_blocks(archive), threads)


def decode_in_order(archive: bytes) -> Iterator[bytes]:
    """Unlike `bz2.decompress`, this takes nothing after a stream for harmless garbage."""
    while True:
        decoder = bz2.BZ2Decompressor()
        try:
            yield decoder.decompress(archive, MIB)
            while not decoder.eof:
                if decoder.needs_input:
                    raise CorruptArchiveError("truncated")
                yield decoder.decompress(b"", MIB)
        except OSError as error:
            raise CorruptArchiveError("corrupt") from error
        if not (archive := decoder.unused_data):
            return


def join_blocks(blocks: Iterable[Block]) -> bytes:
    """One level-9 stream."""
    packed = [b"BZh9"]
    crc = 0
    # What does not yet fill a byte.
    bits = 0
    length = 0
    for block in blocks:
        bits = bits << block.length | block.bits
        whole_bytes, length = divmod(length + block.length, 8)
        packed.append((bits >> length).to_bytes(whole_bytes, "big"))
        bits &= (1 << length) - 1
        crc = _combine(crc, block.crc)
    bits = (bits << MAGIC_BITS | END_MAGIC) << CRC_BITS | crc
    length += MAGIC_BITS + CRC_BITS
    padding = -length % 8
    packed.append((bits << padding).to_bytes((length + padding) // 8, "big"))
    return b"".join(packed)


def split_blocks(archive: bytes) -> Iterator[Block]:
    ends = set(_stream_ends(archive))
    marks = iter(sorted([*_block_starts(archive), *ends]))
    stream = 0
    while True:
        position = next(marks, -1)
        if not _HEADER.match(archive, stream) or position != 8 * stream + HEADER_BITS:
            raise CorruptArchiveError("no stream header")
        crc = 0
        while position not in ends:
            length = next(marks, -1) - position
            if not MAGIC_BITS + CRC_BITS < length < _LONGEST_BLOCK_BITS:
                raise CorruptArchiveError("no end to a block")
            block = Block(_bits(archive, position, length), length)
            yield block
            position += length
            crc = _combine(crc, block.crc)
        stream = (position + MAGIC_BITS + CRC_BITS + 7) // 8
        if stream > len(archive) or _bits(archive, position + MAGIC_BITS, CRC_BITS) != crc:
            raise CorruptArchiveError("wrong stream checksum")
        if stream == len(archive):
            return


def _stream_ends(archive: bytes) -> Iterator[int]:
    """Every bit offset of an end mark. Its checksum and padding reach a header, or the end."""
    headers = (header.start() for header in re.finditer(b"BZh", archive))
    for boundary in chain(headers, [len(archive)]):
        latest = 8 * boundary - MAGIC_BITS - CRC_BITS
        for position in range(max(latest - 7, 0), latest + 1):
            if _bits(archive, position, MAGIC_BITS) == END_MAGIC:
                yield position


def _block_starts(archive: bytes) -> Iterator[int]:
    """Every bit offset of the block magic. At each of the eight shifts, five bytes are whole."""
    for shift in range(8):
        whole_bytes = (BLOCK_MAGIC << (8 - shift)).to_bytes(7, "big")[1:6]
        found = archive.find(whole_bytes, 1)
        while found != -1:
            position = 8 * (found - 1) + shift
            if _bits(archive, position, MAGIC_BITS) == BLOCK_MAGIC:
                yield position
            found = archive.find(whole_bytes, found + 1)


def _bits(data: bytes, start: int, length: int) -> int:
    end = start + length
    whole_bytes = int.from_bytes(data[start // 8 : (end + 7) // 8], "big")
    surplus = -end % 8
    return (whole_bytes >> surplus) & ((1 << length) - 1)


def _combine(stream_crc: int, block_crc: int) -> int:
    return ((stream_crc << 1 | stream_crc >> 31) & 0xFFFFFFFF) ^ block_crc
