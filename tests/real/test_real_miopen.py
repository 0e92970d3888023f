"""`verify` against MIOpen's own test: Debian's build, with no CK, on a stub device."""

import hashlib
import json
import re
import socket

import pytest

from kit import reference
from kit.project import Project, op
from kit.real_miopen import (
    CK,
    FOLDER,
    GEMM,
    WINOGRAD,
    items_of,
    key_of,
    receipt_classes,
    receipt_logs,
    write_kdb,
)
from migrator.evidence.host.environment import SIMULATOR_BANNER
from migrator.support.toml_table import tomllib

GATE = "0005_gemm_workspace_limit"
MIB = 2**20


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
    assert gated.refusal_kind() == "not-needed"


def test_a_rule_that_is_drafted_from_the_real_log_is_confirmed(project, miopen, lines, tmp_path):
    set_memory(project, miopen, 256)
    project.write(*lines.pair(gemm_sample(lines)))
    oversized = oversized_keys(project, 256)
    log = tmp_path / "test.log"
    log.write_text(miopen.run_test(project).out)

    project("new", "Found", "--from-log", log, "--sweeping")
    (rule,) = tomllib.loads((project.root / "migrations/0001_found.toml").read_text())["op"]
    assert (rule["solvers"], rule["when"].split()[:2]) == ([GEMM], ["workspace", ">"])
    miopen.verify(project, "--strict")
    project("apply", "--all")

    assert project.status()["entries"] == len(oversized)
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
    assert project.refusal_kind() == "unsound-build"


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


@pytest.mark.parametrize(("finds_device", "code"), [("yes", 0), ("no", 1)])
def test_the_real_logs_hold_nothing_private(gated, miopen, machine, tmp_path, finds_device, code):
    miopen.stub(hip_finds_device=finds_device)
    script = machine.script("launch", f'set -x; shift 2; {miopen.launcher} "$@"')
    flags = ["--launcher", f"{script} --password pw1", "--scratch", tmp_path]
    gated("verify", "--gtest", miopen.gtest, *flags, code=code)

    (receipt,) = gated.state("receipts/*/receipt.json")
    stored = "".join([*receipt_logs(gated), *gated.logs("*.json"), receipt.read_text()])
    assert "StaticFDBSync" in stored
    for private in ("pw1", "migrate-verify-", tmp_path.name, FOLDER.name, socket.gethostname()):
        assert not re.search(rf"\b{re.escape(private)}\b", stored)
    gated("apply", "--all", code=3 if code else 0)
    gated("check")


def test_a_test_that_finds_no_device_says_so(gated, miopen):
    miopen.stub(hip_finds_device="no")
    assert "No device" in miopen.verify(gated, code=1).text
    assert gated.refusal_kind() == "bad-run"


@pytest.mark.parametrize("flags", [[], ["--emulator"]], ids=["plain", "emulator"])
def test_a_receipt_from_the_stub_device_is_never_more_than_simulated(gated, miopen, flags):
    set_memory(gated, miopen, 1024, accept=["hardware", "emulator"])
    miopen.verify(gated, *flags, code=None)
    assert receipt_classes(gated) == {"simulated"}
    assert all(SIMULATOR_BANNER in log for log in receipt_logs(gated))
    assert gated.refusal_kind() == "policy"


def test_the_receipt_names_debians_own_files(gated, miopen):
    miopen.verify(gated)
    (receipt,) = gated.state("receipts/*/receipt.json")
    toolchain = json.loads(receipt.read_text())["predicate"]["toolchain"]
    library = next(FOLDER.glob("debian/**/libMIOpen.so.*"))
    assert toolchain["test_binary"] == hashlib.sha256(miopen.gtest.read_bytes()).hexdigest()
    assert toolchain["miopen_library"] == hashlib.sha256(library.read_bytes()).hexdigest()
