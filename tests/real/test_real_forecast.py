"""`forecast` on Debian's newest MIOpen, over the real HIP runtime, with that release's own DBs."""

import os
import re
import subprocess

import pytest

from kit import reference
from kit.needs import tool
from kit.project import Project
from kit.real_miopen import (
    FOLDER,
    NEWEST_DBS,
    NEWEST_GTEST,
    WINOGRAD,
    RealLines,
    need_real_miopen,
    write_kdb,
)
from migrator.dbfiles.names import parse_db_name
from migrator.forecasting import device
from migrator.support.toml_table import tomllib

DBS = ("gfx90878", "gfx90a68", "gfx942130")
GIB = 2**30
NO_WINOGRAD = "export MIOPEN_DEBUG_AMD_WINOGRAD_RXS_F3X2=0"


@pytest.fixture(scope="module")
def samples():
    need_real_miopen()
    texts = {}
    for db in DBS:
        lines = RealLines(NEWEST_DBS, db)
        texts[db] = lines.pair(lines.find[::120], with_ck=True)
    return texts


@pytest.fixture
def release(tmp_path, samples):
    project = Project(tmp_path / "work")
    for db, (find, perf) in samples.items():
        (project.dbs / f"{db}.HIP.fdb.txt").write_text(find)
        (project.dbs / f"{db}.db.txt").write_text(perf)
    return project


def wrapper(machine, line):
    """A switch that acts inside MIOpen makes a real gate, with no rebuild."""
    return machine.script("gated", f'{line}\nexec {NEWEST_GTEST} "$@"')


def entries(find):
    return {(each["key"], each["solver"]) for each in reference.entries(find, "")}


def on_the_stand_in(db, memory_bytes):
    variables = device.variables(device.library(), parse_db_name(db), memory_bytes)
    return {name: value for name, value in variables.items() if value is not None}


def rejected(project, db, gtest):
    """By the bare test, whose log is read here."""
    kdb = project.dbs / f"{parse_db_name(db).arch}.kdb"
    write_kdb(kdb, [])
    folders = {"MIOPEN_SYSTEM_DB_PATH": project.dbs, "MIOPEN_USER_DB_PATH": project.root.parent}
    variables = os.environ | folders | on_the_stand_in(db, 64 * GIB)
    command = [gtest, "--gtest_filter=*StaticFDBSync*"]
    log = subprocess.run(command, env=variables, capture_output=True, text=True).stdout
    kdb.unlink()
    found = re.findall(r"Solver is not applicable fdb-key:(\S+) Solver: (\S+)", log)
    return {(key, solver) for key, solver in found if not is_ck(solver)}


def is_ck(solver):
    return "Group" in solver or re.fullmatch("ConvHipImplicitGemm(Fwd|Bwd)Xdlops", solver)


def test_the_unchanged_build_passes_with_the_entries_of_ck_unknown(release):
    dbs = release.forecast(NEWEST_GTEST)
    for db in DBS:
        of_ck = sum(bool(is_ck(solver)) for _, solver in entries(release.read(db=db)))
        assert (dbs[db]["tested"], dbs[db]["explained"], dbs[db]["unknown"]) == (True, 0, of_ck)
    assert dbs["gfx942130"]["unknown"] > 0


@pytest.mark.parametrize(
    ("gate", "flags"),
    [(NO_WINOGRAD, ["--sweeping"]), (f"export MIGRATOR_DEVICE_MEMORY={GIB}", [])],
    ids=["winograd", "memory"],
)
def test_a_real_gate_is_drafted_exactly(release, machine, gate, flags):
    gtest = wrapper(machine, gate)
    expected = {db: rejected(release, db, gtest) for db in DBS}
    sizes = [len(expected[db]) for db in DBS]
    assert all(sizes)
    assert [db["unexplained"] for db in release.forecast(gtest, code=1).values()] == sizes

    release.forecast(gtest, "--draft", "Gate", *flags)

    planned = release.planned()
    for db in DBS:
        assert entries(release.read(db=db)) - entries(planned[f"{db}.HIP.fdb.txt"]) == expected[db]
    assert [db["explained"] for db in release.forecast(gtest).values()] == sizes
    assert [db["unconfirmed"] for db in release.forecast(NEWEST_GTEST, code=1).values()] == sizes


def test_a_solver_that_is_off_for_two_archs_becomes_archs(release, machine):
    gtest = wrapper(machine, f'[ "$MIGRATOR_DEVICE_ARCH" = gfx942 ] || {NO_WINOGRAD}')
    release.forecast(gtest, "--draft", "Off", "--sweeping")
    draft = tomllib.loads((release.root / "migrations/0001_off.toml").read_text())
    assert (draft["archs"], draft["op"][0]["solvers"]) == (["gfx908", "gfx90a"], [WINOGRAD])


def test_the_memory_setting_reaches_the_build(release):
    release.configure(f"[db.gfx90878]\nmemory_bytes = {GIB}")
    dbs = release.forecast(NEWEST_GTEST, code=1)
    assert [bool(db["unexplained"]) for db in dbs.values()] == [True, False, False]


def test_the_dbs_that_it_cannot_test_fail_only_when_strict(release):
    for db in ("gfx906_60", "gfx942e4", "gfx1030_36", "gfx90a6e"):
        with (NEWEST_DBS / f"{db}.HIP.fdb.txt").open() as file:
            (release.dbs / f"{db}.HIP.fdb.txt").write_text("".join(file.readlines(20_000)))
    dbs = release.forecast(NEWEST_GTEST, "--arch", "gfx906", "--arch", "gfx90a", "--db", "gfx942e4")
    assert [db for db in dbs if not dbs[db]["tested"]] == ["gfx906_60", "gfx942e4"]
    assert dbs["gfx90a6e"]["unknown"] > 0
    assert "legacy" in release.rejects("forecast", "--gtest", NEWEST_GTEST, "--arch", "gfx1030")


@pytest.mark.parametrize(
    ("line", "word"),
    [("unset LD_PRELOAD", "LD_PRELOAD"), ("export MIGRATOR_DEVICE_ARCH=gfx90a", "gfx90a")],
)
def test_a_wrapper_that_spoils_the_stand_in_is_named(release, machine, line, word):
    gtest = wrapper(machine, line)
    assert word in release.rejects("forecast", "--gtest", gtest, "--arch", "gfx908")


@pytest.mark.parametrize(
    "call",
    [
        "hipGetDevicePropertiesR0000(out, 0)",
        "hipMalloc(out, 8)",
        "hipDeviceGetAttribute(out, 5, 0)",
    ],
)
def test_a_call_that_it_does_not_answer_voids_the_run(
    release, machine, tmp_path, monkeypatch, call
):
    """A library makes the call as MIOpen starts, and the test itself goes on as usual."""
    monkeypatch.setenv("AMD_LOG_LEVEL_FILE", str(tmp_path / "elsewhere"))
    name = call.partition("(")[0]
    source = tmp_path / "caller.c"
    source.write_text(f"int {name}(); char out[4096]; int hipInit() {{ {call}; return 0; }}")
    subprocess.run([tool("cc"), "-shared", "-fPIC", source, "-o", tmp_path / "c.so"], check=True)
    gtest = wrapper(machine, f'export LD_PRELOAD="{tmp_path}/c.so $LD_PRELOAD"')
    assert name in release.rejects("forecast", "--gtest", gtest, "--arch", "gfx908")


def test_the_stand_in_has_the_layout_and_the_numbers_of_the_real_header(tmp_path):
    need_real_miopen()
    source = tmp_path / "ask.cpp"
    source.write_text("""
        #include <hip/hip_runtime_api.h>
        #include <cstdio>
        int main() {
            hipDeviceProp_t p;
            (void)hipGetDeviceProperties(&p, 0);
            printf("%zu %s %zu", sizeof p, p.gcnArchName, p.totalGlobalMem);
            printf(" %d %zu %d", p.multiProcessorCount, p.sharedMemPerBlock, p.warpSize);
            for (auto attribute : {hipDeviceAttributeMultiprocessorCount,
                                   hipDeviceAttributeMaxSharedMemoryPerBlock,
                                   hipDeviceAttributeWarpSize}) {
                int value;
                (void)hipDeviceGetAttribute(&value, attribute, 0);
                printf(" %d", value);
            }
        }
    """)
    library = device.library()
    headers = ["-D__HIP_PLATFORM_AMD__", "-idirafter", FOLDER / "debian/usr/include"]
    subprocess.run([tool("g++"), *headers, source, library, "-o", tmp_path / "ask"], check=True)
    variables = on_the_stand_in("gfx120140", 5 * GIB)
    printed = subprocess.check_output([tmp_path / "ask"], env=variables, text=True)
    assert printed == f"1472 gfx1201 {5 * GIB} 32 65536 32 32 65536 32"
