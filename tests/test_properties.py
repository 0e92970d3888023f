from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import fuzz
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import reference
from kit.project import ALGORITHM, key, op, siblings
from migrator.dbfiles.database import Database
from migrator.dbfiles.digest import digest_of
from migrator.dbfiles.draft import Draft
from migrator.dbfiles.merge import merge_texts
from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import parse_record
from migrator.dbfiles.text import Text, to_bytes
from migrator.rules.catalog import Catalog
from migrator.rules.facts import DbFacts
from migrator.rules.gates import Gates
from migrator.rules.matcher import Matcher
from migrator.rules.planner import Planner
from migrator.rules.screen import screen
from migrator.rules.undo import rewind, undo
from migrator.state.change_record import format_record, parse_record_file

NAME = DbName("gfx942130", "gfx942", 304)
KEYS = [key(70), key(71), key(141, "W"), key(71, "B", "FP32"), *siblings(), *siblings(2)]
SOLVERS = ["S1", "S2", "S12", "T"]
RULES = [
    "solver == 'S1'",
    "solver in ('S2', 'T') and max_bytes > INT_MAX",
    "max_elements > INT_MAX or (solver == 'S12' and n == 2)",
    "max_elements == 128 and 'b' in config",
    "not direction == 'F' and workspace > 0",
    "workspace > 0 and solver != 'S2'",
    "config == '' and dtype == 'FP32'",
]
NEIGHBOUR_RULES = ["'S1' in line_solvers and solver != 'S1'", "'T' not in line_solvers and n < 71"]


@st.composite
def db_text(draw, keys, values, oddities):
    """With `oddities`: repeated keys and solvers, blank items and lines, CRLF, and no last newline."""
    lines = []
    for line_key in draw(st.lists(st.sampled_from(keys), max_size=10, unique=not oddities)):
        solvers = draw(st.lists(st.sampled_from(SOLVERS), min_size=1, max_size=4, unique=not oddities))
        ending = draw(st.sampled_from(["\n", "\r\n", ";\n", "\n\n", ";junk\n"])) if oddities else "\n"
        lines.append(f"{line_key}={';'.join(f'{solver}:{draw(values)}' for solver in solvers)}{ending}")
    return "".join(lines).rstrip("\r\n") if oddities and draw(st.booleans()) else "".join(lines)


def pairs(oddities=True):
    measured = st.builds(f"{{}},{{}},{ALGORITHM}".format, st.integers(1, 999), st.sampled_from([0, 64]))
    perf_keys = sorted({reference.describe(k)["perf_key"] for k in KEYS})
    return st.tuples(db_text(KEYS, measured, oddities), db_text(perf_keys, st.sampled_from(["a", "b:\\1"]), oddities))


class Past:
    def __init__(self, *change_sets):
        self.change_sets = change_sets

    def has_had(self, migration):
        return False

    def is_relaxed(self, migration, gate):
        return True

    def changes(self, migration_id=None):
        return self.change_sets


def database(texts):
    files = zip((NAME.hip_find_file, NAME.perf_file), texts, strict=True)
    return Database(NAME, {name: Draft(Text(text.encode())) for name, text in files})


def texts_of(db):
    return tuple(b"".join(draft.pieces()).decode() for draft in db.files.values())


def planner(texts, operations, past):
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"m{number}.toml") for number in range(len(operations))]
        for path, operation in zip(paths, operations, strict=True):
            path.write_text(f'title = "t"\n{operation}')
        gates, db = Gates(Catalog.load(paths), DbFacts(NAME)), database(texts)
    sieves = screen({NAME.hip_find_file: db.files[NAME.hip_find_file].text}, gates)
    return Planner(Matcher(db, gates, sieves), past, lambda *entry: None)


def steps(texts, operations, past=None):
    return planner(texts, operations, past or Past()).sequence()


def dropped(texts, *rules):
    return texts_of(steps(texts, [op(when=rule) for rule in rules])[-1].after)


@given(st.lists(st.sampled_from([b"=", b";", b":", b"\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b" ", b"A"])))
def test_any_bytes_survive_reading_and_writing_back(pieces):
    data = b"".join(pieces)
    text, draft = Text(data), Draft(Text(data))
    for number in range(len(text)):
        record = parse_record(text.line(number))
        assert text.keys[number] == text.key(number) == (record.key if record else "")
        draft.replace(number, (record and record.line) or text.line(number))
    assert b"".join(draft.pieces()) == data
    assert b"".join(map(to_bytes, map(text.line, range(len(text))))) == data.removeprefix(b"\xef\xbb\xbf")


# `K2=` sorts before `K=` and `K_=` after it, although the key `K` comes before both.
AKIN_KEYS = st.sampled_from(["K", "K2", "K-", "K_", "K\xe9", "L", "k"])
AFTER_A_KEY = st.sampled_from(["=S:1\n", "=S:2=3\n", "=\n", "\n"])


@given(st.lists(st.tuples(AKIN_KEYS, AFTER_A_KEY)), st.integers(1, 40), st.booleans())
def test_a_key_is_found_on_each_of_its_lines_in_a_sorted_text_or_not(rows, copies, is_sorted):
    lines = ["".join(row) for row in rows] * copies
    lines = sorted(lines) if is_sorted else lines
    text = Text("".join(lines).encode())
    for wanted in ("", "A", "K", "K2", "K-", "K_", "K\xe9", "K=S:2", "L", "k", "z"):
        expected = [n for n, line in enumerate(lines) if (record := parse_record(line)) and record.key == wanted]
        assert list(text.numbers_of(wanted)) == expected


AKIN_SOLVERS = st.sampled_from(["fft", "gemm", "GemmFwd1x1_0_1", "GemmFwd1x1_0_2", "GemmFwdRest", "G\xe9F", "F G"])
ITEM_FORMS = st.sampled_from(["{}:1,0,miopenConvolutionFwdAlgoGEMM", "miopenConvolutionFwdAlgoGEMM:{},1,0,a,b"])


@given(st.lists(st.lists(st.builds(str.format, ITEM_FORMS, AKIN_SOLVERS), min_size=1)), AKIN_SOLVERS)
def test_a_solver_is_found_by_its_outline_and_told_from_those_with_the_same_capitals(rows, solver):
    lines = {f"K{number}": f"K{number}={';'.join(items)}\n" for number, items in enumerate(rows)}
    found = Text("".join(lines.values()).encode()).keys_with(solver)
    assert set(found) == {name for name, line in lines.items() if solver in parse_record(line).entries}


@given(pairs(), st.lists(st.sampled_from(RULES + NEIGHBOUR_RULES), min_size=1, max_size=3))
def test_the_planner_agrees_with_the_plain_reference(texts, rules):
    expected = texts
    for rule in rules:
        expected = reference.drop(*expected, rule)
    assert dropped(texts, *rules) == expected


@given(pairs(), st.sampled_from(RULES), st.sampled_from(RULES))
def test_independent_drops_commute(texts, one, other):
    assert dropped(texts, one, other) == dropped(texts, other, one)


@given(
    pairs(),
    st.lists(st.sampled_from(SOLVERS), min_size=1, unique=True),
    st.sampled_from(["workspace > 0", "workspace == 0 or n == 71", "max_bytes > INT_MAX", "'b' in config"]),
)
def test_naming_solvers_is_the_same_as_testing_for_them(texts, solvers, rule):
    (step,) = steps(texts, [op(solvers=solvers, when=rule)])
    assert texts_of(step.after) == reference.drop(*texts, f"solver in {solvers} and ({rule})")


@given(st.lists(st.sampled_from([0, 1, 100_000, 400_000]), max_size=6))
def test_a_digest_is_that_of_the_whole_text_with_lf(line_counts):
    pieces = [b"a=b:%d\r\n" % number * count for number, count in enumerate(line_counts)]
    assert digest_of(pieces, has_returns=True) == sha256(b"".join(pieces).replace(b"\r\n", b"\n")).hexdigest()


OPERATIONS = st.one_of(
    st.builds(op, when=st.sampled_from(RULES + NEIGHBOUR_RULES), perf=st.sampled_from(["follow", "keep"])),
    st.builds(op, st.just("rename"), when=st.sampled_from(RULES), to=st.sampled_from(["Z", "T"])),
    st.builds(op, st.just("set"), when=st.sampled_from(RULES), workspace=st.just("workspace + 765")),
)


@given(pairs(), st.lists(OPERATIONS, min_size=1, max_size=3))
def test_leaving_out_the_perf_side_changes_nothing_on_the_find_side(texts, operations):
    planning = planner(texts, ["".join(operations)], Past())
    alone, (whole,) = planning.alone(*planning.gates.migrations), planning.sequence()
    assert (alone.changes.entries, alone.has_work, alone.refusal) == (
        whole.changes.entries,
        whole.has_work,
        whole.refusal,
    )


@given(pairs(), st.lists(OPERATIONS, min_size=2, max_size=3))
def test_what_a_migration_would_do_alone_does_not_depend_on_the_sequence_planned_before(texts, operations):
    fresh, used = planner(texts, operations, Past()), planner(texts, operations, Past())
    used.sequence()
    for one, other in zip(fresh.gates.migrations, used.gates.migrations, strict=True):
        expected, alone = fresh.step(one), used.alone(other)
        assert (alone.changes.entries, alone.undecided) == (expected.changes.entries, expected.undecided)


def stored(changes):
    return parse_record_file(format_record(changes, "summary"), "record")


@given(pairs(), st.lists(OPERATIONS, min_size=1, max_size=3))
def test_the_stored_records_undo_every_operation_exactly(texts, operations):
    plan = steps(texts, operations)
    db = database(texts_of(plan[-1].after))
    for step in reversed(plan):
        assert stored(step.changes).entries == step.changes.entries
        db = rewind(db, stored(step.changes))
        assert texts_of(db) == texts_of(step.before)


@given(pairs(), st.sampled_from(RULES))
def test_restore_brings_every_entry_back_and_is_undone_exactly(texts, rule):
    (gate,) = steps(texts, [op(when=rule)])
    gated = texts_of(gate.after)
    restore = steps(gated, [op(when=rule), op("restore", from_="m0")], Past(stored(gate.changes)))[-1]

    def entries(pair):
        return {(e["key"], e["solver"], e["workspace"], e["config"]) for e in reference.entries(*pair)}

    assert entries(texts_of(restore.after)) == entries(texts)
    assert texts_of(rewind(database(texts_of(restore.after)), stored(restore.changes))) == gated


@given(pairs(oddities=False), st.sampled_from(RULES), st.sampled_from(RULES))
def test_drops_can_be_undone_out_of_order(texts, one, other):
    plan = steps(texts, [op(when=one), op(when=other)])
    db = database(texts_of(plan[-1].after))
    for step in plan:
        db, blocked = undo(db, stored(step.changes), set())
        assert not blocked
    assert [reference.read(text) for text in texts_of(db)] == [reference.read(text) for text in texts]


@given(pairs(), st.sampled_from(RULES), st.sampled_from(RULES))
def test_merging_two_drops_gives_the_entries_of_applying_both(texts, one, other):
    sides = (Text(find.encode()) for find in (texts[0], dropped(texts, one)[0], dropped(texts, other)[0]))
    merged, conflicts = merge_texts(*sides)
    assert not conflicts
    assert reference.read(b"".join(merged.pieces()).decode()) == reference.read(dropped(texts, one, other)[0])


@pytest.mark.parametrize("target", fuzz.SEEDS, ids=lambda target: target.__name__)
def test_the_fuzz_targets_hold_on_their_seeds_and_every_prefix(target):
    for seed in fuzz.SEEDS[target]:
        data = seed if isinstance(seed, bytes) else seed.encode()
        for length in range(len(data) + 1):
            target(data[:length])
