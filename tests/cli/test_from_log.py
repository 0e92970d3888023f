"""`new --from-log`: the logs that it reads, and the migration that it drafts."""

import json
import re
import textwrap

import pytest

from kit import reference
from kit.project import find_line, key, op, perf_line
from migrator.support.toml_table import tomllib

CONFIG = "Kernel<64, 32, Scheduler: Intrawave, 8>+2"
HEADER = 'FDB: "/db/gfx942130.HIP.fdb.txt", PDB: "/db/gfx942130.db.txt"\n'
LOG = (
    f"{HEADER}Lines of find db completed:12db_sync.cpp:862: Failure\n"
    f"[1] Solver is not applicable fdb-key:{key(1)} Solver: A\n"
    f"[1] Invalid perf config found fdb-key:{key(2)}, Solver: A:{CONFIG} "
    "pdb-select-query:  Loading 2x from /db\n"
    f"[1] Invalid solution fdb-key:{key(2)} Solver: A perf config:{CONFIG}\n"
)
CLEAN_MODE = (
    f"{HEADER}MIOpen(HIP): Warning [CheckFDBEntry] Inapplicable solver found fdb-key:{key(1)}, "
    "pdb-key:2x1, solver:A, Removing entry from fdb\n"
    f"Invalid perf config found fdb-key:{key(2)}, pdb-key:2x2, solver:A, Removing entry\n"
)
CASE = {
    "name": "StaticFDBSync/3",
    "value_param": '("gfx942", 304)',
    "result": "COMPLETED",
    "failures": [{"failure": row} for row in LOG.splitlines()[2:]],
}
REPORT = {"testsuites": [{"testsuite": [CASE]}]}
PASTED = textwrap.fill(
    LOG, 30, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
)
FAILED_CASE = '[  FAILED  ] x/3, where GetParam() = ("gfx942", 304)'
FORMS = {
    "plain": LOG.encode(),
    "CRLF and BOM": LOG.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": LOG.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without BOM": LOG.encode("utf-16-le"),
    "Jenkins": textwrap.indent(LOG, "[2026-09-01T10:00:00.123Z] "),
    "Actions, coloured": textwrap.indent(LOG, "2026-09-01T10:00:00.1234567Z \x1b[0;31m"),
    "pasted": PASTED,
    "October 2024": LOG.replace(", Solver", " Solver").replace("perf config:", "pdb-val:"),
    "clean mode": CLEAN_MODE,
    "clean mode of 2024": CLEAN_MODE.replace(", pdb-key:2x2, solver:", ": solver"),
    "JSON in a code fence": f"```json\n{json.dumps(REPORT, indent=1)}\n```\n",
    "only the parameter": LOG.removeprefix(HEADER) + FAILED_CASE,
}


@pytest.fixture
def two_dbs(project):
    find = "".join(find_line(key(n), A=1, B=2) for n in (1, 2, 3))
    for db in ("gfx942130", "gfx942e4"):
        project.write(find, perf_line(key(2), A=CONFIG), db)
    return project


def draft(project, log, *arguments, code=0):
    path = project.root.with_name("log")
    if isinstance(log, str):
        log = log.encode()
    path.write_bytes(log)
    return project("new", "From CI", "--from-log", path, *arguments, code=code).text


def explained(output):
    """How many failures each migration explains. `new` has no JSON."""
    return {id: int(count) for id, count in re.findall(r"(\w+) explains (\d+)", output)}


def drafted(project):
    (path,) = project.root.glob("migrations/*from_ci.toml")
    return tomllib.loads(path.read_text())


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_log_drafts_the_same_list_and_is_no_evidence(two_dbs, form):
    draft(two_dbs, FORMS[form])
    entries = [{"key": key(1), "solver": "A"}, {"key": key(2), "solver": "A", "config": CONFIG}]
    assert drafted(two_dbs)["op"] == [{"kind": "drop", "entries": entries}]
    assert two_dbs.status(db="gfx942e4")["state"] == "out-of-scope"
    assert two_dbs.refusal_kind() == "no-evidence"


def test_a_log_with_two_causes_is_attributed_to_both_migrations(project):
    project.db = "gfx120140"
    project.add_sample("gfx120140").add_shipped("0002", "0004")
    large = []
    split = []
    for entry in reference.entries(*project.texts()):
        if entry["solver"] != "ConvHipImplicitGemmGroupBwdXdlops":
            continue
        if entry["max_bytes"] > reference.INT_MAX and "Large" not in entry["config"]:
            large.append(entry)
        if not entry["config"].endswith("1"):
            split.append(entry)
    message = (
        "[1] Invalid perf config found fdb-key:{key}, Solver: {solver}:{config} "
        "pdb-select-query: \n"
    )
    log = "".join(message.format(**entry) for entry in large + split)
    counts = {"0002_ck_byte_span": len(large), "0004_gfx1201_bwd_split_k": len(split)}
    assert explained(draft(project, log)) == counts
    assert len(list(project.root.glob("migrations/*"))) == 2


def test_unknown_solvers_are_drafted_whole_and_what_nothing_mends_is_only_listed(two_dbs):
    two_dbs.migration(
        "0001_set", op("set", when="n == 3", workspace=0), op(solvers="Known"), op(when="time > 5")
    )
    result = draft(
        two_dbs,
        f"{HEADER}[1] Solver 0/INVALID_SOLVER_ID_0, val.solver_id B, val.vals 2\n"
        "[1] Solver 0/INVALID_SOLVER_ID_0, val.solver_id Known, val.vals 2\n"
        f"[1] Ill-formed find-db value fdb-key:{key(1)}, Solver: A:x\n"
        f"[1] Wrong workspace fdb-key:{key(3)}, Solver: A perf config:\n",
    )
    assert explained(result) == {"0001_set": 2}
    assert key(1) in result
    assert drafted(two_dbs)["op"] == [{"kind": "drop", "solvers": ["B"]}]


def test_failures_of_two_dbs_stay_with_their_own(two_dbs):
    other_header = HEADER.replace("130", "e4")
    other_log = f"{other_header}Solver is not applicable fdb-key:{key(3)} Solver: B\n"
    draft(two_dbs, LOG + other_log)
    assert two_dbs.status(db="gfx942130")["entries"] == 2
    assert two_dbs.status(db="gfx942e4")["entries"] == 1


def test_a_log_that_cannot_be_used_says_why(two_dbs):
    assert "--db" in draft(two_dbs, LOG.removeprefix(HEADER), code=2)
    assert "gfx942130" in draft(two_dbs, LOG, "--db", "gfx942e4", code=2)
    assert "StaticFDBSync" in draft(two_dbs, "[  PASSED  ] 1 test.", code=2)
    for report in (
        '{"testsuites": [',
        json.dumps({"testsuites": 1}),
        "<testsuites>",
        '{"testsuites":' * 10**5 + "}",
    ):
        assert "cannot be read" in draft(two_dbs, report, code=2)
    draft(two_dbs, LOG.removeprefix(HEADER), "--db", "gfx942e4")
    assert two_dbs.status(db="gfx942e4")["entries"] == 2


@pytest.mark.parametrize(
    ("operations", "is_explained"),
    [
        ([op(solvers="B", when="n > 1")], False),
        ([op(solvers="B", when="n > 100")], False),
        ([op(solvers="B")], True),
        ([op("rename", solvers="B", when="n > 1", to="C"), op(solvers="B", when="n == 1")], True),
    ],
)
def test_an_unknown_solver_is_explained_only_by_what_takes_all_its_entries(
    two_dbs, operations, is_explained
):
    two_dbs.migration("0001_a", *operations)
    log = f"{HEADER}[1] Solver 0/INVALID_SOLVER_ID_0, val.solver_id B, val.vals 2\n"
    result = draft(two_dbs, log)
    assert (explained(result) == {"0001_a": 1}) == is_explained
    assert (two_dbs.root / "migrations/0002_from_ci.toml").exists() != is_explained
