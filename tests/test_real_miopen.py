"""`verify` against MIOpen's own test and driver: Debian's build, with no CK, on a stub device."""

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kit import reference, world
from kit.needs import tool
from kit.project import REPOSITORY, Project, op
from kit.real_miopen import (
    FOLDER,
    RealLines,
    RealMiopen,
    items_of,
    key_of,
    need_real_miopen,
    write_kdb,
)
from migrator.evidence.host.environment import SIMULATOR_BANNER

GATE = "0005_gemm_workspace_limit"
GEMM = "GemmFwdRest"
GEMM_1X1 = "GemmFwd1x1_0_1"
CK = "ConvHipImplicitGemmGroupFwdXdlops"
WINOGRAD = "ConvBinWinogradRxSf3x2"
NAIVE = "ConvDirectNaiveConvFwd"
MIB = 2**20


@pytest.fixture(scope="module")
def lines(real):
    need_real_miopen()
    return RealLines(real / "gfx942")


@pytest.fixture
def miopen(monkeypatch):
    return RealMiopen(monkeypatch)


@pytest.fixture
def gated(project, miopen, lines):
    """The GEMM workspace gate, a 1 GiB device, and real lines of which two are too large for it."""
    set_memory(project, miopen, 1024)
    return project.write(*lines.pair(gemm_sample(lines))).add_shipped(GATE)


def set_memory(project, miopen, mib, accept=("simulated",)):
    miopen.stub(memory_mib=mib)
    policy = f"[evidence]\naccept = {json.dumps(accept)}"
    project.configure(f"{policy}\n[db.{project.db}]\nmemory_bytes = {mib * MIB}")


def gemm_workspace(line):
    return int(re.search(rf"{GEMM}:[^,]*,(\d+)", line)[1])


def gemm_sample(lines):
    """Only the gate's own lines: on a small device, other GEMM solvers run out of memory too."""
    by_workspace = sorted(lines.with_solver(GEMM), key=gemm_workspace)
    return [*by_workspace[::100], *by_workspace[-40:]]


def oversized_keys(project, mib):
    keys = set()
    for entry in reference.entries(*project.texts()):
        if entry["solver"] == GEMM and entry["workspace"] > mib * MIB * 85 // 100:
            keys.add(entry["key"])
    return keys


def inapplicable_keys(log):
    return set(re.findall(r"Solver is not applicable fdb-key:(\S+)", log))


def receipt_logs(project):
    return project.logs("*.log")


def receipt_classes(project):
    (history,) = project("history", "--json", "--db", project.db).json["dbs"]
    return {receipt["class"] for receipt in history["receipts"]}


def failing_entries(project):
    (status,) = project("status", "--json", "--db", project.db).json["dbs"]
    return status["test"]["failing"]


def assert_the_gate_lands(project, miopen, mib):
    oversized = oversized_keys(project, mib)
    assert oversized
    assert inapplicable_keys(miopen.run_test(project).out) == oversized
    expected = reference.drop(*project.texts(), f"solver == {GEMM!r} and key in {oversized!r}")

    miopen.verify(project, "--strict")
    project("apply", "--db", project.db)

    assert project.texts() == expected
    assert project.status(GATE)["evidence"] == "simulated"
    assert failing_entries(project) == 0
    project("check", "--strict")
    rerun = miopen.run_test(project, miopen.wanted_kernels(project))
    assert rerun.code == 0
    assert "[  PASSED  ] 1 test." in rerun.out


def assert_a_new_first_entry_lacked_its_kernel(project):
    blamed = []
    for log in receipt_logs(project):
        blamed.append(set(re.findall(r"KDB entry not found for  fdb-key:([^,\s]+)", log)))
    assert set.union(*blamed) != set.intersection(*blamed)


def test_the_gemm_gate_is_verified_and_applied_and_the_real_test_then_passes(gated, miopen):
    assert_the_gate_lands(gated, miopen, 1024)


def test_the_gate_lands_where_it_removes_a_first_entry(project, miopen, lines):
    """No real line too large for 1 GiB starts with its GEMM entry, so these are reordered."""
    reordered = []
    for line in gemm_sample(lines):
        items = sorted(items_of(line), key=lambda item: not item.startswith(f"{GEMM}:"))
        reordered.append(f"{key_of(line)}={';'.join(items)}")
    set_memory(project, miopen, 1024)
    project.write(*lines.pair(reordered)).add_shipped(GATE)
    assert_the_gate_lands(project, miopen, 1024)
    assert_a_new_first_entry_lacked_its_kernel(project)


def test_the_gate_lands_on_a_smaller_device_where_it_removes_real_winners(project, miopen, lines):
    won = [line for line in lines.find if f"={GEMM}:" in line]
    set_memory(project, miopen, 256)
    project.write(*lines.pair(sorted(won, key=gemm_workspace)[-60:])).add_shipped(GATE)
    assert_the_gate_lands(project, miopen, 256)
    assert_a_new_first_entry_lacked_its_kernel(project)


def test_a_gate_for_less_memory_than_the_device_has_is_refused(gated, miopen):
    miopen.stub(memory_mib=65536)
    miopen.verify(gated, code=1)
    assert GEMM in gated.refusal()


def test_a_rule_that_is_drafted_from_the_real_log_is_confirmed(project, miopen, lines, tmp_path):
    set_memory(project, miopen, 256)
    project.write(*lines.pair(gemm_sample(lines)))
    oversized = oversized_keys(project, 256)
    log = tmp_path / "test.log"
    log.write_text(miopen.run_test(project).out)

    result = project("new", "Found", "--from-log", log, "--sweeping")
    assert (
        f"drafted as 1 rule. A log is not evidence. gfx942130: drop {GEMM} when workspace >"
        in result.text
    )
    miopen.verify(project, "--strict")
    project("apply", "--all")

    assert f"Matches {len(oversized)} failing entries" in result.text
    assert not oversized_keys(project, 256)


def test_the_given_kdb_is_the_one_that_the_test_reads(gated, miopen, tmp_path):
    kernels = miopen.wanted_kernels(gated)
    assert kernels
    kdb = tmp_path / "kernels.kdb"
    write_kdb(kdb, kernels)
    content = kdb.read_bytes()

    miopen.verify(gated, "--kdb", kdb)

    assert receipt_logs(gated)
    for log in receipt_logs(gated):
        assert f"Done loading {len(kernels)} entries" in log
        assert "KDB entry not found" not in log
    assert kdb.read_bytes() == content


def test_a_gfx90a_is_verified_although_its_other_parameter_fails(tmp_path, miopen, lines):
    project = Project(tmp_path / "work", db="gfx90a68")
    miopen.stub(arch="gfx90a", cus=104)
    set_memory(project, miopen, 1024)
    find, perf = lines.pair(gemm_sample(lines))
    # GEMM entries hold on any arch.
    find, _ = reference.drop(find, perf, "not solver.startswith('Gemm')")
    project.write(find, perf).add_shipped(GATE)
    miopen.verify(project)
    project("apply", "--db", project.db)
    assert oversized_keys(project, 1024) == set()


def test_a_rule_that_misses_a_failing_entry_leaves_it_on_show(gated, miopen):
    largest = max(map(gemm_workspace, gated.read().splitlines()))
    gated.migration(GATE, op(solvers=GEMM, when=f"workspace >= {largest}"))
    miopen.verify(gated)
    gated("apply", "--db", gated.db)

    assert failing_entries(gated) == len(oversized_keys(gated, 1024)) > 0
    gated("check")
    gated("check", "--strict", code=1)
    miopen.verify(gated, "--strict", code=1)


def make_inapplicable(db, entry):
    """A solver of another direction."""
    solver = "GemmBwdRest" if entry["direction"] == "F" else GEMM
    db.finds[0][entry["key"]][solver] = "99,0,miopenConvolutionFwdAlgoGEMM"


def spoil_config(db, entry):
    db.perf[entry["perf_key"]][WINOGRAD] = "0"


def lose_config(db, entry):
    del db.perf[entry["perf_key"]][WINOGRAD]


def tune_the_untunable(db, entry):
    db.finds[0][entry["key"]].setdefault(NAIVE, "99,0,miopenConvolutionFwdAlgoDirect")
    db.perf[entry["perf_key"]][NAIVE] = "1"


def plant(project, lines, *faults):
    """Each fault goes on a line of its own, among real lines that pass."""
    project.accept("simulated")
    find, perf = lines.pair(lines.find[::200])
    victims = []
    for entry in reference.entries(find, perf):
        if entry["solver"] == WINOGRAD and entry["direction"] == "F":
            victims.append(entry)
    db = reference.Db(find, perf)
    for fault, entry in zip(faults, victims, strict=False):
        fault(db, entry)
    world.write_db(project, db)


def find_entries(find):
    return {(key_of(line), item) for line in find.splitlines() for item in items_of(line)}


def test_four_faults_are_mended_by_one_draft_and_one_apply(project, miopen, lines):
    plant(project, lines, make_inapplicable, spoil_config, lose_config, tune_the_untunable)
    log = miopen.run_test(project).out
    for message in ("not applicable", "Invalid perf", "does not exist", "Non-Tunable"):
        assert message in log

    miopen.verify(project, "--draft", "Mend", "--strict")
    project("apply", "--all")

    assert miopen.run_test(project, miopen.wanted_kernels(project)).code == 0
    project("check", "--strict")


@pytest.mark.parametrize("fault", [make_inapplicable, spoil_config, lose_config])
def test_a_draft_leaves_the_find_entries_that_upstreams_cleaner_leaves(
    project, miopen, lines, fault
):
    plant(project, lines, fault)
    planted = find_entries(project.read())
    cleaned = find_entries(miopen.cleaned_find_db(project))

    miopen.verify(project, "--draft", "Mend", "--strict")
    project("apply", "--all")

    left = find_entries(project.read())
    assert len(planted ^ left) == 1
    # An older cleaner leaves an inapplicable entry where it is.
    assert cleaned == left or (fault is make_inapplicable and cleaned == planted)


def winograd_siblings(lines):
    """Two real lines that share a perf line, and on it their Winograd config."""
    by_perf_key = {}
    for line in lines.with_solver(WINOGRAD)[::-1]:
        perf_key = reference.describe(key_of(line))["perf_key"]
        if perf_key in by_perf_key:
            return by_perf_key[perf_key], line
        by_perf_key[perf_key] = line
    raise AssertionError("no two lines are siblings")


@pytest.mark.parametrize(
    ("fault", "failing"),
    [(None, [2, 1]), (make_inapplicable, [3, 2]), (spoil_config, [4, 3])],
    ids=["a healthy sibling", "an inapplicable sibling", "a sibling with an invalid config"],
)
def test_the_changed_lines_give_the_verdict_of_a_full_run(project, miopen, lines, fault, failing):
    project.accept("simulated")
    pair = winograd_siblings(lines)
    find, perf = lines.pair([*lines.find[::200], *pair])
    own = {e["key"]: e for e in reference.entries(find, perf) if e["solver"] == WINOGRAD}
    gated, sibling = (own.pop(key_of(line)) for line in pair)
    db = reference.Db(find, perf)
    for entry in (gated, next(iter(own.values()))):
        make_inapplicable(db, entry)
    if fault:
        fault(db, sibling)
    world.write_db(project, db)
    stale = list(db.finds[0][gated["key"]])[-1]
    project.migration("0001_a", op(solvers=stale, when=f"key == {gated['key']!r}"))

    (partial,) = miopen.verify(project, "--json").json["dbs"]
    (full,) = miopen.verify(project, "--json", "--full").json["dbs"]

    assert partial["migrations"] == full["migrations"]
    receipts = [*partial["receipts"], *full["receipts"]]
    assert [receipt["retested_lines"] for receipt in receipts] == [2, None]
    assert [receipt["failing"] for receipt in receipts] == [failing, failing]
    assert sorted(receipts[0]["leftovers"]) == sorted(receipts[1]["leftovers"])


def test_a_sibling_that_loses_its_config_is_refused_with_or_without_a_full_run(
    project, miopen, lines
):
    """The config is invalid, so it goes. The sibling's find entry stays, and now has none."""
    project.accept("simulated")
    pair = winograd_siblings(lines)
    find, perf = lines.pair([*lines.find[::200], *pair])
    db = reference.Db(find, perf)
    spoil_config(db, reference.describe(key_of(pair[0])))
    world.write_db(project, db)
    project.migration(
        "0001_a",
        op(solvers=WINOGRAD, when=f"key == {key_of(pair[0])!r}"),
        op("drop-config", solvers=WINOGRAD, when="config == '0'"),
    )

    (partial,) = miopen.verify(project, "--json", code=1).json["dbs"]
    (full,) = miopen.verify(project, "--json", "--full", code=1).json["dbs"]

    assert partial["migrations"] == full["migrations"]
    assert key_of(pair[1]) in partial["migrations"][0]["reason"]
    assert partial["receipts"][0]["failing"] == full["receipts"][0]["failing"]


def test_a_config_that_no_find_entry_uses_is_tested_through_a_stand_in(project, miopen, lines):
    plant(project, lines, spoil_config)
    project.write(reference.drop(*project.texts(), "config == '0'")[0])
    project.migration("0001_a", op("drop-config", solvers=WINOGRAD, when="config == '0'"))
    miopen.verify(project)
    project("apply", "--all")
    assert not re.search(rf"{WINOGRAD}:0\b", project.read("db"))


@pytest.fixture(params=["no CK", "no assembler"])
def broken_build(request, project, miopen, lines):
    """A healthy solver that the build rejects for lack of a part, and a word for that part."""
    project.accept("simulated")
    project.write(*lines.pair(lines.find[::500], with_ck=request.param == "no CK"))
    if request.param == "no CK":
        return CK, "CK"
    miopen.stub(assembler="off")
    return WINOGRAD, "assembl"


@pytest.mark.parametrize("header", ["", "sweeping = true"], ids=["plain", "sweeping"])
def test_a_build_that_lacks_a_part_confirms_no_drop_of_it(project, miopen, broken_build, header):
    solver, part = broken_build
    project.migration("0001_drop", header, op(solvers=solver))
    assert part in miopen.verify(project, code=1).text
    assert any(f"Solver: {solver}\n" in log for log in receipt_logs(project))
    assert part in project.refusal()


@pytest.mark.parametrize("flags", [[], ["--sweeping"]], ids=["plain", "sweeping"])
def test_nothing_is_drafted_from_such_a_build(project, miopen, broken_build, tmp_path, flags):
    _, part = broken_build
    log = tmp_path / "test.log"
    log.write_text(miopen.run_test(project).out)
    assert part in project.rejects("new", "A draft", "--from-log", log, *flags)


def test_a_solver_that_miopen_does_not_know_is_confirmed_through_the_crash(project, miopen, lines):
    find, perf = lines.pair(lines.find[::1000])
    project.accept("simulated")
    project.write(find.replace("GemmBwdRest:", "GemmBwdGone:"), perf)
    project.migration("0001_drop", op(solvers="GemmBwdGone"))
    assert miopen.run_test(project).code < 0

    miopen.verify(project)
    project("apply", "--db", project.db)

    assert project.texts() == reference.drop(find, perf, "solver == 'GemmBwdRest'")


def test_a_test_that_finds_no_device_says_so(gated, miopen):
    miopen.stub(hip_finds_device="no")
    assert "No device" in miopen.verify(gated, code=1).text
    gated.refusal()


@pytest.mark.parametrize("flags", [[], ["--emulator"]], ids=["plain", "emulator"])
def test_a_receipt_from_the_stub_device_is_never_more_than_simulated(gated, miopen, flags):
    set_memory(gated, miopen, 1024, accept=["hardware", "emulator"])
    miopen.verify(gated, *flags, code=None)
    assert receipt_classes(gated) == {"simulated"}
    assert all(SIMULATOR_BANNER in log for log in receipt_logs(gated))
    assert "simulated" in gated.refusal()


def test_the_receipt_names_debians_own_files(gated, miopen):
    miopen.verify(gated)
    (receipt,) = gated.state("receipts/*/receipt.json")
    toolchain = json.loads(receipt.read_text())["predicate"]["toolchain"]
    library = next(FOLDER.glob("debian/**/libMIOpen.so.*"))
    assert toolchain["test_binary"] == hashlib.sha256(miopen.gtest.read_bytes()).hexdigest()
    assert toolchain["miopen_library"] == hashlib.sha256(library.read_bytes()).hexdigest()


def suspect(project, lines, solver):
    """A numerics migration for the solver, on its smallest line that the stub GEMM can run."""
    candidates = []
    for line in lines.with_solver(solver):
        if f"-0x0-1x1-1x1-0-NCHW-FP32-F={GEMM_1X1}:" in line:
            candidates.append(line)
    smallest = min(candidates, key=lambda line: reference.describe(key_of(line))["max_elements"])
    project.accept("simulated")
    project.write(*lines.pair([smallest], with_ck=True))
    project.migration("0001_wrong", 'evidence = "numerics"', op(solvers=solver))


def test_a_wrong_gemm_is_read_as_having_run_and_failed(project, miopen, lines):
    """Only the successor holds it back: every other solver needs a kernel, and none can run."""
    suspect(project, lines, GEMM_1X1)
    successor = items_of(project.read())[1].partition(":")[0]
    miopen.stub(gemm="wrong")
    miopen.verify_numerics(project, code=1)

    wrong = [log for log in receipt_logs(project) if f"/{GEMM_1X1}\n" in log]
    assert len(wrong) == 3
    assert all("Forward Convolution FAILED" in log for log in wrong)
    assert f"ran and failed, but {successor} does not verify" in project.refusal()
    assert receipt_classes(project) == {"simulated"}


def test_a_correct_gemm_is_refused(project, miopen, lines):
    suspect(project, lines, GEMM_1X1)
    miopen.verify_numerics(project, code=1)
    assert "verified in 3 of 3 runs" in project.refusal()


def test_an_unbuilt_solver_is_refused_although_its_successor_verifies(project, miopen, lines):
    suspect(project, lines, CK)
    miopen.verify_numerics(project, code=1)
    logs = "".join(receipt_logs(project))
    assert "Forward Convolution FAILED" in logs
    assert "Forward Convolution Verifies OK" in logs
    assert "never ran" in project.refusal()


def test_the_page_leads_to_an_applied_gate(tmp_path):
    need_real_miopen()
    page = (REPOSITORY / "docs/real-miopen.md").read_text()
    set_up, *steps = re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert set_up.splitlines() == ["tests/real_miopen/set_up.py", "real=$PWD/build/real-miopen"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [tool("bash"), "-euc", "".join(steps)],
        cwd=REPOSITORY,
        env=os.environ | {"PATH": path, "TMPDIR": str(tmp_path), "real": str(FOLDER)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search("applied.*simulated evidence", done.stdout)


def test_the_set_up_script_leaves_a_folder_that_is_not_its_own(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    script = REPOSITORY / "tests/real_miopen/set_up.py"
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert "Name a new or empty folder" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "command",
    [
        "conv -n 2 -c 8 -k 4 -F 1",
        "convfp16 -n 2 -c 8 -H 9 -W 7 -k 4 -y 3 -x 1 -p 1 -u 2 -l 2 -g 2 -F 2",
        "convbfp16 --batchsize 1 -c 4 -k 4 -H 8 -W 8 -I NHWC -f NHWC -O NHWC -F 4",
        "conv -n 1 -c 2 -k 2 --spatial_dim 3 --in_d 5 -H 6 -W 7 --pad_d 1 -F 1",
    ],
)
def test_why_reads_a_driver_command_as_the_driver_does(project, miopen, tmp_path, command):
    variables = {"MIOPEN_LOG_LEVEL": "6", "MIOPEN_ENABLE_LOGGING_CMD": "1"}
    done = subprocess.run(
        [miopen.launcher, miopen.driver, *command.split(), "-V", "0", "-i", "1"],
        env=os.environ | variables | {"MIOPEN_USER_DB_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    logged = next(row for row in done.stderr.splitlines() if "LogCmd" in row)
    looked_for = set(re.findall(r"Looking for key (\S+-[FBW]\S*) in", done.stderr))
    for text in (command, logged):
        assert {project("why", text, "--json").json["key"]} == looked_for
