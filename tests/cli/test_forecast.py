"""`forecast`, with a mock build. The real one, over the real runtime, is in tests/real."""

import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from kit.needs import tool
from kit.project import MIGRATE, find_line, key, op, perf_line
from migrator.forecasting import device
from migrator.support.toml_table import tomllib

DBS = ("gfx90878", "gfx90a68", "gfx942130")
CK = "ConvHipImplicitGemmGroupFwdXdlops"
COUNTS = ("explained", "unexplained", "unconfirmed", "unknown")


@pytest.fixture(scope="session")
def _compiled(tmp_path_factory):
    tool("cc")
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def fleet(project, machine, monkeypatch, _compiled):
    """Three DBs of 60 shapes. Each has other batch sizes: 1, 4, 7 ..., 2, 5, 8 ..., and so on."""
    monkeypatch.setenv("MIGRATOR_CACHE_DIR", str(_compiled))
    machine.build({})
    for first, db in enumerate(DBS, 1):
        project.write(lines(range(first, 181, 3), A=1, B=4), "", db=db)
    return project


def lines(batches, **times):
    return "".join(find_line(key(n), **times) for n in batches)


def counts(dbs, kind):
    return [dbs[db][kind] for db in DBS]


def is_running(pid):
    return Path(f"/proc/{pid}").exists()


def draft(project):
    (path,) = project.root.glob("migrations/*.toml")
    return tomllib.loads(path.read_text())


def test_a_gate_is_unexplained_then_drafted_and_then_explained(fleet, machine):
    assert counts(fleet.forecast(machine.gtest, "--strict"), "unexplained") == [0, 0, 0]
    machine.build({6: "solver == 'A' and n > 100"})
    before = fleet.snapshot()

    dbs = fleet.forecast(machine.gtest, code=1)
    assert counts(dbs, "unexplained") == [26, 27, 27]
    (cause,) = dbs["gfx90878"]["causes"]
    assert (cause["winners_lost"], cause["worst_slowdown"]) == (26, 4)
    assert fleet.snapshot() == before

    drafted = fleet.forecast(machine.gtest, "--draft", "Batch")
    assert drafted == fleet.forecast(machine.gtest)
    assert counts(drafted, "explained") == [26, 27, 27]
    assert counts(drafted, "to_verify") == [["0001_batch"]] * 3
    assert fleet.snapshot().keys() - before.keys() == {"migrations/0001_batch.toml"}
    assert "archs" not in draft(fleet)

    machine.build({})
    assert counts(fleet.forecast(machine.gtest, code=1), "unconfirmed") == [26, 27, 27]


def test_what_passes_on_one_arch_narrows_the_threshold_for_all(fleet, machine):
    fleet.write(lines([*range(1, 40), *range(130, 160)], A=1, B=4), db="gfx90878")
    fleet.write(lines(range(1, 130), A=1, B=4), db="gfx90a68")
    machine.build({6: "solver == 'A' and n > 129"})
    alone = fleet.forecast(machine.gtest, "--db", "gfx90878", "--draft", "Batch")
    assert alone["gfx90878"]["explained"] == 30
    assert fleet.status(db="gfx90a68")["entries"] > 0
    (fleet.root / "migrations/0001_batch.toml").unlink()

    dbs = fleet.forecast(machine.gtest, "--draft", "Batch")
    assert counts(dbs, "explained") == [30, 0, 17]
    assert (len(draft(fleet)["op"]), "archs" in draft(fleet)) == (1, False)


def test_a_solver_that_is_off_for_two_archs_becomes_archs_and_untested_dbs_stay(fleet, machine):
    fleet.write(lines(range(1, 9), A=1, B=4), "", db="gfx950100")
    machine.build({6: "solver == 'A' and gpu != 'gfx942'"}, skips=["gfx950"])
    refused = fleet("forecast", "--gtest", machine.gtest, "--json", "--draft", "Off", code=1).json
    assert "--sweeping" in refused["not_drafted"][0]

    dbs = fleet.forecast(machine.gtest, "--draft", "Off", "--sweeping")
    assert draft(fleet)["archs"] == ["gfx908", "gfx90a", "gfx950"]
    assert draft(fleet)["op"] == [{"kind": "drop", "solvers": ["A"]}]
    assert dbs["gfx950100"]["to_verify"] == ["0001_off"]


def test_gates_of_different_scopes_share_one_migration(fleet, machine):
    machine.build({6: "n > 100 if solver == 'A' else n < 50 and gpu == 'gfx90a'"})
    dbs = fleet.forecast(machine.gtest, "--draft", "Two")
    assert counts(dbs, "explained") == [26, 27 + 16, 27]
    assert ["entries" in each for each in draft(fleet)["op"]] == [False, False]


def test_a_threshold_that_differs_between_dbs_gives_a_rule_for_each(fleet, machine):
    machine.build({6: "solver == 'A' and n > (60 if gpu == 'gfx908' else 120)"})
    assert counts(fleet.forecast(machine.gtest, "--draft", "Two"), "explained") == [40, 20, 20]
    assert not any("entries" in each for each in draft(fleet)["op"])


def test_a_solver_that_the_build_does_not_know_counts_whole(fleet, machine):
    machine.build({}, unknown=["A"])
    assert counts(fleet.forecast(machine.gtest, code=1), "unexplained") == [60] * 3
    dbs = fleet.forecast(machine.gtest, "--draft", "Gone", "--sweeping")
    assert counts(dbs, "explained") == [60] * 3


@pytest.mark.parametrize("rule", ["n < 9", "n > 0"])
def test_a_part_that_the_build_lacks_for_one_arch_is_unknown_there(fleet, machine, rule):
    for db in DBS:
        fleet.write(lines(range(1, 61), **{CK: 1, "B": 4}), db=db)
    fleet.migration("0001_ck", op(solvers=CK, when=rule))
    machine.build({6: f"solver == {CK!r} and gpu == 'gfx90a'"})
    lacking = fleet.forecast(machine.gtest, code=1)["gfx90a68"]
    assert [lacking[kind] for kind in COUNTS] == [0, 0, 0, 60]
    fleet.forecast(machine.gtest, "--arch", "gfx90a")
    fleet.forecast(machine.gtest, "--arch", "gfx90a", "--strict", code=1)


def test_automatic_split_k_is_unknown_whether_it_passes_or_fails(fleet, machine):
    perf = "".join(perf_line(key(n), **{CK: "x+-1" if n < 3 else "x+2"}) for n in range(1, 61))
    fleet.write(lines(range(1, 61), **{CK: 1}), perf)
    fleet.migration("0001_ck", op(solvers=CK, when="n == 2"))
    machine.build({8: f"solver == {CK!r} and n == 1"})
    assert [fleet.forecast(machine.gtest)[fleet.db][kind] for kind in COUNTS] == [0, 0, 0, 2]


def test_each_db_gets_its_own_gpu(fleet, machine):
    fleet.write(lines([1], A=1), "", db="gfx120140")
    fleet.configure("[db.gfx90a68]\nmemory_bytes = 1000")
    fleet.forecast(machine.gtest)
    names = ("ARCH", "MULTIPROCESSORS", "WAVE", "MEMORY")
    seen = {tuple(c["environment"][f"MIGRATOR_DEVICE_{n}"] for n in names) for c in machine.calls}
    assert seen == {
        ("gfx908", "120", "64", str(32 * 2**30)),
        ("gfx90a", "104", "64", "1000"),
        ("gfx942", "304", "64", str(192 * 2**30)),
        ("gfx1201", "32", "32", str(32 * 2**30)),
    }


def test_with_no_known_memory_a_large_workspace_is_unknown(fleet, machine):
    large = find_line(key(2), A=1).replace(",100,", f",{2**33},")
    fleet.write(find_line(key(1), A=1) + large, "", db="gfx94250")
    assert fleet.forecast(machine.gtest)["gfx94250"]["unknown"] == 1
    fleet.configure("[db.gfx94250]\nmemory_bytes = 1_000_000_000_000")
    assert fleet.forecast(machine.gtest, "--strict")["gfx94250"]["unknown"] == 0


def test_a_db_with_no_test_is_never_a_pass(fleet, machine):
    machine.build({}, skips=["gfx908"])
    untested = fleet.forecast(machine.gtest)["gfx90878"]
    assert not untested["tested"]
    assert 'std::make_pair("gfx908", 120)' in untested["reason"]
    assert "Passed" not in fleet("forecast", "--gtest", machine.gtest).out
    fleet.forecast(machine.gtest, "--strict", code=1)
    assert "gfx90878" in fleet.rejects("forecast", "--gtest", machine.gtest, "--arch", "gfx908")


@pytest.mark.parametrize("mode", ["crash", "edit", "exit 0", "empty"])
def test_a_run_that_breaks_judges_nothing_and_fails(fleet, machine, mode):
    machine.build({6: "gpu == 'gfx908' and n == 1"}, modes={"gfx908": mode})
    dbs = fleet.forecast(machine.gtest, code=1)
    assert counts(dbs, "tested") == [False, True, True]
    assert [dbs["gfx90878"][kind] for kind in COUNTS] == [0, 0, 0, 0]


def test_a_test_that_reads_another_db_judges_nothing(fleet, machine):
    machine.build({}, reads="/opt/rocm/gfx942130.HIP.fdb.txt")
    assert "/opt/rocm" in fleet.rejects("forecast", "--gtest", machine.gtest)


@pytest.mark.parametrize(
    ("variable", "value", "word"),
    [
        ("CC", "no-such-compiler", "no-such-compiler"),
        ("CC", "false", "CC"),
        ("MIGRATOR_CACHE_DIR", "with space", "MIGRATOR_CACHE_DIR"),
        ("MIGRATOR_CACHE_DIR", "/dev/null/cache", "MIGRATOR_CACHE_DIR"),
    ],
)
def test_a_stand_in_that_cannot_be_built_is_bad_input(
    gated, machine, monkeypatch, variable, value, word
):
    monkeypatch.setenv(variable, value)
    assert word in gated.rejects("forecast", "--gtest", machine.gtest)


def test_it_needs_linux_and_one_build(fleet, machine, monkeypatch):
    assert "--gtest" in fleet.rejects("forecast")
    assert "--simulate" in fleet.rejects("forecast", "--simulate", "--gtest", machine.gtest)
    assert "--draft" in fleet.rejects("forecast", "--simulate", "--sweeping")
    monkeypatch.setattr(device.sys, "platform", "darwin")
    assert "Linux" in fleet.rejects("forecast", "--gtest", machine.gtest)


def test_the_stand_in_is_compiled_once(fleet, machine, monkeypatch):
    fleet.forecast(machine.gtest)
    monkeypatch.setenv("CC", "false")
    fleet.forecast(machine.gtest)


def test_a_forecast_lets_apply_write_under_no_policy(fleet, machine):
    fleet.accept("hardware", "emulator", "simulated")
    fleet.forecast(machine.build({6: "solver == 'A' and n > 100"}).gtest, "--draft", "Batch")
    assert fleet.refusal_kind() == "no-evidence"


@pytest.mark.real_processes
def test_a_verification_with_the_stand_in_preloaded_is_simulated(fleet, machine, monkeypatch):
    fleet.migration("0001_a", op(solvers="A", when="n == 3"))
    monkeypatch.setenv("LD_PRELOAD", str(device.library()))
    verified = fleet.verified(machine.build({6: "solver == 'A' and n == 3"}), code=None)
    assert [receipt["class"] for receipt in verified["receipts"]] == ["simulated"]
    assert fleet.refusal_kind() == "policy"


@pytest.mark.real_processes
def test_a_time_out_judges_nothing_and_fails(fleet, machine):
    machine.build({}, modes={"gfx908": "hang"})
    dbs = fleet.forecast(machine.gtest, "--timeout", 3, code=1)
    assert (dbs["gfx90878"]["tested"], dbs["gfx90878"]["broke"]) == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_signal_stops_every_test_and_leaves_nothing(
    fleet, machine, tmp_path, monkeypatch, number, jobs
):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    command = [*MIGRATE, "forecast", "--gtest", machine.build({}, mode="hang").gtest, f"-j{jobs}"]
    # A shell starts a background job with Ctrl-C ignored.
    heed_it = partial(signal.signal, number, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=fleet.root, preexec_fn=heed_it) as process:
        while len(machine.calls) < jobs and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert len(machine.calls) == jobs
    assert list(scratch.iterdir()) == []
    assert not any(map(is_running, (call["pid"] for call in machine.calls)))
