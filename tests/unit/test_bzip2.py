"""Reading and writing bzip2 block by block, beside the tools that do it whole."""

import bz2
import shutil
import subprocess
from io import BytesIO
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.needs import tool
from migrator.dbfiles import line_index
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.line_index import outline
from migrator.dbfiles.names import DbName
from migrator.dbfiles.storage import bzip2_write
from migrator.dbfiles.storage.bzip2_read import (
    BLOCK_MAGIC,
    Block,
    CorruptArchiveError,
    decode_blocks,
    join_blocks,
    split_blocks,
)
from migrator.dbfiles.storage.container import unpack
from migrator.dbfiles.text import Text, to_bytes
from migrator.errors import InputError, WriteError
from migrator.sample.generator import generate

PATH = Path("gfx942130.HIP.fdb.txt.bz2")
DB = DbName("gfx942130", "gfx942", 304)
LINES = [f"{n}=Solver:{n * n},{'z' * (n % 40)}\n" for n in range(60)]


@pytest.fixture(params=["libbz2", "lbzip2"])
def packer(request, monkeypatch):
    program = shutil.which(tool("lbzip2")) if request.param == "lbzip2" else None
    monkeypatch.setattr(bzip2_write, "shutil", SimpleNamespace(which=lambda name: program))


def read(archive, threads=2):
    return unpack(archive, PATH, 2**30, threads)


def streams(data, size, level=9):
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    return b"".join(bz2.compress(piece, level) for piece in pieces)


def unpacked_by(program, archive):
    return subprocess.run([program, "-dc"], input=archive, capture_output=True, check=True).stdout


@given(
    block=st.integers(20, 400),
    level=st.integers(1, 9),
    edits=st.dictionaries(
        st.integers(0, 59), st.sampled_from(["", "k=A:1\n", f"k=A:{'0000 ' * 300}\n"])
    ),
    inserts=st.lists(st.integers(0, 60), max_size=3),
)
def test_any_edit_gives_one_stream_that_every_tool_reads_alike(
    packer, monkeypatch, block, level, edits, inserts
):
    # Small blocks put edits across block edges, empty some blocks and overflow others.
    monkeypatch.setattr(bzip2_write, "BLOCK_BYTES", 300)
    file = read(streams("".join(LINES).encode(), block, level))
    draft = EditedFile(file.text)
    expected = [*LINES, ""]
    draft.insert((position, "new=B:2\n") for position in inserts)
    for number, line in edits.items():
        draft.replace(number, line)
        expected[number] = line
    for position in inserts:
        expected[position] = "new=B:2\n" + expected[position]
    text = "".join(expected).encode()

    archive = file.pack(draft, threads=1)

    assert archive == file.pack(draft, threads=3)
    decoder = bz2.BZ2Decompressor()
    assert (decoder.decompress(archive), decoder.eof, decoder.unused_data) == (text, True, b"")
    assert unpacked_by(tool("bzip2"), archive) == unpacked_by(tool("lbzip2"), archive) == text
    subprocess.run(["bzip2", "-t"], input=archive, check=True)


def test_only_the_changed_block_is_packed_again():
    data = generate(DB, 8000)[DB.hip_find_file]
    file = read(bz2.compress(data))
    draft = EditedFile(file.text)
    draft.replace(3, "")
    blocks = [[span.block for span in stored.spans] for stored in (file, read(file.pack(draft, 2)))]
    assert len(blocks[0]) > 2
    assert blocks[0][0] != blocks[1][0]
    assert blocks[0][1:] == blocks[1][1:]


@pytest.mark.slow
@pytest.mark.parametrize("growth", ["", "1234567"])
def test_fifty_edits_do_not_fragment_the_file(growth, monkeypatch):
    monkeypatch.setattr(bzip2_write, "BLOCK_BYTES", 300_000)  # As at level 3.
    random = Random(1)
    archive = bz2.compress(generate(DB, 2000)[DB.hip_find_file], 3)
    for _ in range(50):
        file = read(archive)
        draft = EditedFile(file.text)
        start = random.randrange(len(file.text) - 13)
        for number in range(start, start + 13):
            longer = file.text.line(number).replace(",", f",{growth}", 1)
            draft.replace(number, longer if growth else "")
        archive = file.pack(draft, 2)
    assert len(archive) <= 1.02 * len(bz2.compress(bz2.decompress(archive), 3))


def text_with_a_false_magic():
    """A block lists the bytes that it uses as a bitmap, so the right alphabet spells the magic."""
    alphabet = bytes(0x30 + bit for bit in range(48) if BLOCK_MAGIC >> (47 - bit) & 1)
    return (alphabet + b"\n") * 50


def test_a_false_magic_inside_a_block_is_read_and_written_correctly(packer):
    data = text_with_a_false_magic()
    with pytest.raises(CorruptArchiveError):
        list(decode_blocks(bz2.compress(data), {}, 1))
    file = read(bz2.compress(data))
    draft = EditedFile(file.text)
    draft.replace(0, "")
    assert file.text.data == data
    assert bz2.decompress(file.pack(draft, 2)) == data.partition(b"\n")[2]


@given(position=st.integers(4, 10**6), bit=st.integers(0, 7), cut=st.booleans())
def test_damage_is_an_error_or_changes_nothing(position, bit, cut):
    data = "".join(LINES).encode()
    archive = bytearray(bz2.compress(data))
    position %= len(archive)
    archive[position] ^= 1 << bit
    try:
        text = read(bytes(archive[:position] if cut else archive)).text.data
    except InputError:
        text = None
    assert text in (None, data)


def test_garbage_after_a_stream_is_not_ignored():
    with pytest.raises(InputError, match="corrupt"):
        read(bz2.compress(b"a=b:1\n") + b"XZh9 the rest of the DB")


def test_a_stream_hidden_behind_garbage_is_not_read_even_with_a_checksum_to_match():
    """bzip2 would stop at the garbage, so MIOpen would get another text than was checked."""
    first, second = (next(split_blocks(bz2.compress(text))) for text in (b"a=b:1\n", b"c=d:2\n"))
    tail = join_blocks([first])[4:] + b"junk"
    with pytest.raises(InputError, match="corrupt"):
        read(join_blocks([Block(int.from_bytes(tail, "big"), 8 * len(tail)), second]))


@given(
    st.lists(
        st.sampled_from([b"=", b";", b":", b"\n", b"\r", b"\xff", b"\xef\xbb\xbf", b"1", b"A"]),
        min_size=1,
    ),
    st.data(),
)
def test_a_text_is_indexed_alike_wherever_its_blocks_end(monkeypatch, pieces, data):
    whole = b"".join(pieces) + b"\n" + data.draw(st.sampled_from([b"", b"12", b"A=B:1"]))
    monkeypatch.setattr(line_index, "MIB", data.draw(st.integers(0, 9)))
    text = read(streams(whole, data.draw(st.integers(1, 9)))).text
    lines = BytesIO(whole.removeprefix(b"\xef\xbb\xbf")).readlines()
    assert [to_bytes(text.line(number)) for number in range(len(text))] == lines
    assert (text.keys, text.unusual) == (Text(whole).keys, Text(whole).unusual)
    outlines = {number: shape for shape, numbers in text.outlines.items() for number in numbers}
    assert outlines == {number: outline(line) for number, line in enumerate(lines)}
    for key in filter(None, text.keys):
        numbers = [number for number, other in enumerate(text.keys) if other == key]
        assert list(text.numbers_of(key)) == numbers


def test_an_archive_that_reads_back_wrong_is_never_returned(monkeypatch):
    file = read(bz2.compress(b"a=b:1\n"))
    draft = EditedFile(file.text)
    draft.replace(0, "a=b:2\n")
    monkeypatch.setattr(bzip2_write, "_compress", lambda text: bz2.compress(b"a=b:3\n"))
    with pytest.raises(WriteError, match="did not read back"):
        file.pack(draft, 1)
