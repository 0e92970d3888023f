"""What MIOpen's own test and driver printed, on a stub device. Each DB had one fault."""

import re

import pytest

from kit.project import find_line, perf_line
from migrator.dbfiles.names import parse_db_name
from migrator.evidence.failures import Check, Failure, read_failure
from migrator.evidence.log import Log, Logs
from migrator.evidence.methods.dbsync.gtest_log import ConsoleLog, read_report
from migrator.evidence.methods.dbsync.run_result import read_run
from migrator.evidence.methods.numerics.driver import Outcome, read_outcome
from migrator.evidence.receipt import Run

KEY = "1-5-5-3x3-1-3-3-256-0x0-1x1-1x1-0-NCHW-FP32-F"
WINOGRAD = "ConvBinWinogradRxSf3x2"
ASM = "ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC"
INAPPLICABLE = (Check.NOT_APPLICABLE, KEY, "GemmBwdRest")
INVALID = (Check.INVALID_CONFIG, KEY, WINOGRAD)
MISSING = (Check.NO_PERF_ENTRY, KEY, WINOGRAD)
UNKNOWN = (Check.UNKNOWN_SOLVER, "", "ConvGone")
# By file name: the one failure that it shows, and why it is no evidence.
TEST_LOGS = {
    "pass": (None, None),
    "duplicate-id": (None, None),
    "clean-duplicate-id": (None, None),
    "inapplicable": (INAPPLICABLE, None),
    "invalid-config": (INVALID, None),
    "garbled-config": ((Check.INVALID_CONFIG, KEY, ASM), None),
    "missing-perf": (MISSING, None),
    "non-tunable": ((Check.NOT_TUNABLE, "", "ConvDirectNaiveConvFwd"), None),
    "ill-formed": ((Check.ILL_FORMED_ITEM, "", ""), None),
    "clean-inapplicable": (INAPPLICABLE, "clean mode"),
    "clean-invalid-config": (INVALID, "clean mode"),
    "clean-missing-perf": (MISSING, "clean mode"),
    "unknown-solver": (UNKNOWN, "crashed on the unknown solver ConvGone"),
    "bad-key": (None, "Invalid data type in find db key"),
    "odd-suffix": (None, 'StartsWith(opt[1], "g")'),
    "skip-all": (None, "skipped every test"),
    "no-device": (None, "No device"),
    "xnack": (None, 'Db file does not exist"/db/gfx942_xnack130.HIP.fdb.txt"'),
}
DRIVER_LOGS = {
    "F-ok": Outcome.VERIFIED,
    "B-ok": Outcome.VERIFIED,
    "F-wrong": Outcome.WRONG_RESULT,
    "B-wrong": Outcome.WRONG_RESULT,
    "F-no-compiler": Outcome.NEVER_RAN,
    "F-solver-not-built": Outcome.NEVER_RAN,
    "F-unknown-solver": Outcome.NEVER_RAN,
    "W-solver-not-built": Outcome.NEVER_RAN,
    # Despite its name: the stub device had no compiler for a kernel that this solver needs.
    "W-ok": Outcome.NEVER_RAN,
    "retune-with-record": Outcome.NO_VERDICT,
}


def logs_named(real, name):
    paths = sorted(real.glob(f"real-logs/miopen-*/{name}.log"))
    assert paths
    return paths


def expectation(path):
    # 3.4.0's clean mode does not repair this fault, so it fails as usual.
    if path.match("miopen-3.4.0/clean-inapplicable.log"):
        return TEST_LOGS["inapplicable"]
    return TEST_LOGS[path.stem]


def of_entries(failures):
    ignored = (Check.WHOLE_RUN, Check.UNKNOWN_KIND)
    return {(f.check, f.key, f.solver) for f in failures if f.check not in ignored}


def test_a_message_that_a_report_quotes_is_not_taken_for_the_failure():
    quoted = "Failed to parse FDB key:1:Parsed Key: x"
    message = f"Value of: res\n[1] Invalid perf config found fdb-key:k, Solver: A:{quoted} "
    assert read_failure(f"{message}pdb-select-query:") == Failure(
        Check.INVALID_CONFIG, "k", "A", config=quoted
    )


def test_every_log_has_an_expectation(real):
    assert {path.stem for path in real.glob("real-logs/*/*")} == {*TEST_LOGS, *DRIVER_LOGS}


@pytest.mark.parametrize("name", TEST_LOGS)
def test_each_run_of_the_test_is_read_rightly(real, name):
    for path in logs_named(real, name):
        failure, error = expectation(path)
        expected = {failure} if failure else set()
        logs = Logs({"run.log": Log.of(path.read_bytes())})
        assert of_entries(f for _, f in ConsoleLog(path.read_text()).failures()) == expected

        exit_code = -11
        if path.with_suffix(".json").exists():
            logs["run.json"] = Log.of(path.with_suffix(".json").read_bytes())
            exit_code = int(any(case.failures for case in read_report(logs["run.json"].text)))
        run = Run(name="run", staged={}, folder="/db", exit_code=exit_code, left_unchanged=True)
        result = read_run(run, logs, parse_db_name("gfx942130"))
        if error:
            assert error in result.error
        else:
            assert (of_entries(result.failures), result.error) == (expected, None)


@pytest.mark.parametrize("name", TEST_LOGS)
def test_each_log_drafts_its_entry_or_says_why_not(project, real, name):
    solvers = dict.fromkeys([WINOGRAD, ASM, "GemmBwdRest", "ConvGone", "ConvDirectNaiveConvFwd"], 1)
    others = {solver: 1 for solver in solvers if solver != "ConvGone"}
    find = find_line(KEY, **solvers) + find_line(KEY.replace("-256-", "-8-"), **others)
    project.write(find, perf_line(KEY, **{WINOGRAD: "0", ASM: "junk"}))
    for path in logs_named(real, name):
        failure, error = expectation(path)
        said = project("new", "X", "--from-log", path, code=0 if failure else 2).text
        drafts = list(project.root.glob("migrations/*"))
        if failure and failure[0] is Check.ILL_FORMED_ITEM:
            assert drafts == []
        elif failure:
            assert failure[0] not in (4, 6, 8) or project.status()["entries"] == 1
            assert failure[2] in drafts[0].read_text()
            drafts[0].unlink()
        else:
            assert not drafts
        if name in ("bad-key", "odd-suffix", "no-device", "xnack"):
            assert error in said


@pytest.mark.parametrize("name", DRIVER_LOGS)
def test_each_run_of_the_driver_is_read_rightly(real, name):
    log = (real / f"real-logs/driver-3.4.0/{name}.log").read_text()
    direction = re.match(r"[BW](?=-)|", name)[0] or "F"
    assert read_outcome(log, KEY[:-1] + direction, None) is DRIVER_LOGS[name]
