"""Properties of reading, searching and hashing a DB's text, whatever it holds."""

from hashlib import sha256

import fuzz
import pytest
from hypothesis import given
from hypothesis import strategies as st

from migrator.changes.merge import changed_first_lines
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.records import parse_record
from migrator.dbfiles.text import Text, digest_of, to_bytes

BOM = b"\xef\xbb\xbf"
PIECES = st.sampled_from([b"=", b";", b":", b"\n", b"\r", b"\0", b"\xff", BOM, b" ", b"A"])


@given(st.lists(PIECES))
def test_any_bytes_survive_reading_and_writing_back(pieces):
    data = b"".join(pieces)
    text = Text(data)
    draft = EditedFile(Text(data))
    lines = [text.line(number) for number in range(len(text))]
    for number, line in enumerate(lines):
        record = parse_record(line)
        if record:
            assert text.keys[number] == text.key(number) == record.key
            draft.replace(number, record.line or line)
        else:
            assert text.keys[number] == text.key(number) == ""
            draft.replace(number, line)
    assert b"".join(draft.pieces()) == data
    assert b"".join(map(to_bytes, lines)) == data.removeprefix(BOM)


# `K2=` sorts before `K=` and `K_=` after it, although the key `K` comes before both.
AKIN_KEYS = ["K", "K2", "K-", "K_", "K\xe9", "L", "k"]
AFTER_A_KEY = ["=S:1\n", "=S:2=3\n", "=\n", "\n"]
ROWS = st.lists(st.tuples(st.sampled_from(AKIN_KEYS), st.sampled_from(AFTER_A_KEY)))


def numbers_of(wanted, lines):
    numbers = []
    for number, line in enumerate(lines):
        record = parse_record(line)
        if record and record.key == wanted:
            numbers.append(number)
    return numbers


@given(ROWS, st.integers(1, 40), st.booleans())
def test_a_key_is_found_on_each_of_its_lines_in_a_sorted_text_or_not(rows, copies, is_sorted):
    lines = [key + rest for key, rest in rows] * copies
    if is_sorted:
        lines.sort()
    text = Text("".join(lines).encode())
    for wanted in [*AKIN_KEYS, "", "A", "K=S:2", "z"]:
        assert list(text.numbers_of(wanted)) == numbers_of(wanted, lines)


def first_lines(lines):
    return {parse_record(line).key: line for line in reversed(lines) if parse_record(line)}


@given(ROWS, ROWS, ROWS, st.booleans())
def test_two_texts_differ_where_a_key_has_another_first_line(shared, lost, gained, is_sorted):
    old = [key + rest for key, rest in shared + lost]
    new = [key + rest for key, rest in shared + gained]
    if is_sorted:
        old.sort()
        new.sort()
    before = first_lines(old)
    after = first_lines(new)
    expected = [(key, before.get(key, ""), after.get(key, "")) for key in sorted(before | after)]
    found = changed_first_lines(Text("".join(old).encode()), Text("".join(new).encode()))
    assert list(found) == [row for row in expected if row[1] != row[2]]


AKIN_NAMES = ["fft", "gemm", "GemmFwd1x1_0_1", "GemmFwd1x1_0_2", "GemmFwdRest", "G\xe9F", "F G"]
AKIN_SOLVERS = st.sampled_from(AKIN_NAMES)
ITEM_FORMS = ["{}:1,0,miopenConvolutionFwdAlgoGEMM", "miopenConvolutionFwdAlgoGEMM:{},1,0,a,b"]
ITEMS = st.lists(st.builds(str.format, st.sampled_from(ITEM_FORMS), AKIN_SOLVERS), min_size=1)


@given(st.lists(ITEMS), AKIN_SOLVERS)
def test_a_solver_is_found_by_its_outline_and_told_from_those_with_the_same_capitals(rows, solver):
    content = ""
    expected = set()
    for number, items in enumerate(rows):
        line = f"K{number}={';'.join(items)}\n"
        content += line
        if solver in parse_record(line).entries:
            expected.add(f"K{number}")
    assert set(Text(content.encode()).keys_with(solver)) == expected


@given(st.lists(st.sampled_from([0, 1, 100_000, 400_000]), max_size=6))
def test_a_digest_is_that_of_the_whole_text_with_lf(line_counts):
    pieces = [b"a=b:%d\r\n" % number * count for number, count in enumerate(line_counts)]
    whole = b"".join(pieces).replace(b"\r\n", b"\n")
    assert digest_of(pieces, has_returns=True) == sha256(whole).hexdigest()


@pytest.mark.parametrize("target", fuzz.SEEDS, ids=lambda target: target.__name__)
def test_the_fuzz_targets_hold_on_their_seeds_and_every_prefix(target):
    for seed in fuzz.SEEDS[target]:
        data = seed if isinstance(seed, bytes) else seed.encode()
        for length in range(len(data) + 1):
            target(data[:length])
