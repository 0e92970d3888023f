"""Coverage-guided fuzzing, with atheris: `python tests/fuzz.py TARGET -max_total_time=60`.

A target may refuse its input in its own way, and nothing else. Add each finding to SEEDS, which
the test suite replays.
"""

import bz2
import sys
from contextlib import suppress
from math import inf
from pathlib import Path
from tempfile import mkdtemp
from types import FunctionType

from kit.project import ALGORITHM, key
from migrator.changes.changeset import ChangeSet
from migrator.changes.merge import merge_texts
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.keys import find_keys_among, is_perf_key, parse_key
from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import Entry, parse_record
from migrator.dbfiles.size_bounds import size_bounds
from migrator.dbfiles.storage.container import unpack
from migrator.dbfiles.text import Text, to_text
from migrator.errors import InputError
from migrator.evidence.host.listings import parse_amd_smi, parse_hipinfo, parse_kfd, parse_rocminfo
from migrator.evidence.methods.dbsync.gtest_log import ConsoleLog, read_json_report, read_report
from migrator.evidence.methods.numerics.driver import driver_arguments
from migrator.review.log_text import as_printed
from migrator.review.why_input import mentions_in
from migrator.rules.expressions.compiler import compile_expression
from migrator.rules.expressions.facts import DbFacts, Facts, Undecided
from migrator.state.change_record import format_record, parse_record_file
from migrator.support.reading import decode


def keys(data):
    text = to_text(data)
    driver_arguments(text)
    if problem := parse_key(text):
        assert is_perf_key(problem.perf_key())
        assert find_keys_among([text], problem.perf_key()) == (text,)
    sizes = problem and problem.sizes()
    for neighbours in ([], [key(3)], [text]):
        *_, bound = size_bounds([*neighbours, text])
        assert bound >= (max(sizes) if sizes else inf)


def records(data):
    text = Text(data)
    draft = EditedFile(text)
    for number in range(len(text)):
        record = parse_record(text.line(number))
        assert text.keys[number] == (record.key if record else "")
        for entry in record.entries.values() if record else ():
            assert entry.item in record.items
            _ = entry.time, entry.workspace, entry.algorithm
        if record and record.line:
            draft.replace(number, record.with_items(record.items[1:]).line)
    changes = ChangeSet({"a.fdb.txt": draft.changes_since(EditedFile(text))})
    assert parse_record_file(format_record(changes, ""), "").lines == changes.lines
    merge_texts(text, Text(b"".join(draft.pieces())), Text(data[len(data) // 2 :]))


def expressions(data):
    entry = Entry("A", f"1,2,{ALGORITHM}")
    db = DbFacts(DbName("gfx942130", "gfx942", 304))
    with suppress(InputError):
        term = compile_expression(data.decode(errors="replace"), {})
        for find_key in (key(3), "malformed"):
            with suppress(Undecided):
                term.evaluate(Facts(db, find_key, entry, lambda: ["A"], lambda: "x,1[2]+4"))


def logs(data):
    text = decode(data, "replace")
    console = ConsoleLog(text)
    _ = console.failures(), console.find_db_paths, console.device_counts, console.failed_cases
    for parse in (parse_kfd, parse_rocminfo, parse_hipinfo, parse_amd_smi):
        parse(text)
    with suppress(ValueError):
        read_json_report([data])
    with suppress(ValueError):
        read_report(text)


def pastes(data):
    text = decode(data, "replace")
    ConsoleLog(as_printed(text, len)).pasted_failures()
    with suppress(InputError):
        subject = mentions_in(text)
        if isinstance(subject, list):
            assert all(parse_key(each) or is_perf_key(each) for each in subject)


def blocks(data):
    with suppress(InputError):
        text = unpack(data, Path("a.txt.bz2"), 1 << 22, 1).text.data
        assert text == bz2.decompress(data)


SEEDS = {
    keys: [
        key(3),
        "1-1-161-700-1x5x20-32-1-79-341-128-0x0x0-1x2x2-1x1x1-0-NCDHW-FP32-F_g2_cxTF32_si_1-2-3-4-5_det",
    ],
    records: [f"a=A:1,2,{ALGORITHM};{ALGORITHM}:B,1,2,x,y;\r\nb=C:x<1>+2;C:y\n\na=D:1"],
    expressions: [
        "0 < n <= 2**5 and config_field(1) * 2.5 > -1 "
        "or not filter[0] in (1, 3) if 'A' in line_solvers else True",
        "max(prod(pad), abs(k) // 3 % 2, 1 << bit_length(c)) "
        "== trailing_zeros(split_k) != min((time, workspace))",
        "(stride, x_size) == ((1, 1), (2, 2)) "
        "or dtype in ['FP16'] and max_bytes > INT_MAX and solver not in config",
    ],
    logs: [
        f'FDB: "/a/gfx942130.HIP.fdb.txt"\n'
        f"Invalid perf config found fdb-key:{key(3)}, Solver: A:x pdb-select-query:",
        '{"testsuites":[{"testsuite":[{"name":"StaticFDBSync","result":"x","value_param":"","failures":[{"failure":""}]}]}]}',
        '<testsuites><testcase name="StaticFDBSync"><failure message="x"/></testcase></testsuites>',
        '[{"asic":{"target_graphics_version":"gfx942","num_compute_units":3}}]\n'
        "Agent 1\nDevice Type: GPU\nName: gfx9",
    ],
    pastes: [
        "> ./MIOpenDriver convfp16 -n 1 -c 4 -H 9 -u 2 -g 2 -_ 3 --in_layout NDHWC \\\n -m conv",
        "Invalid config loaded from Perf Db: A: x<1, 2>+2. Performance may degrade.",
        f"> > Invalid perf config found fdb-key:{key(3)}, Solver: A:x\n"
        "> pdb-select-query:  Loading 2x from /db/gfx942130.db.txt",
    ],
    blocks: [bz2.compress(b"a=b:1\n" * 9, 1) + bz2.compress(b"c=d:2\n")],
}


def functions_of(module):
    members = list(vars(module).values())
    for member in vars(module).values():
        if isinstance(member, type):
            members += vars(member).values()
    for member in members:
        if isinstance(member, FunctionType) and member.__module__ == module.__name__:
            yield member


if __name__ == "__main__":
    import atheris

    target = globals()[sys.argv[1]]
    corpus = mkdtemp(prefix="corpus-")
    for number, seed in enumerate(SEEDS[target]):
        Path(corpus, str(number)).write_bytes(seed if isinstance(seed, bytes) else seed.encode())
    for name, module in list(sys.modules.items()):
        if name.startswith("migrator."):
            for function in functions_of(module):
                atheris.instrument_func(function)
    atheris.Setup([sys.argv[0], corpus, f"-artifact_prefix={corpus}/", *sys.argv[2:]], target)
    atheris.Fuzz()
