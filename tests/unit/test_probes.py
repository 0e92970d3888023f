"""Finding the GPU that the test will use, and the environment that it runs in."""

import json
import subprocess
from pathlib import Path

import pytest

from kit.machine import rocminfo
from kit.needs import tool
from migrator.errors import InputError
from migrator.evidence.host import device
from migrator.evidence.host.device import probe_device
from migrator.evidence.host.environment import run_variables, spoofs
from migrator.evidence.host.listings import parse_amd_smi, parse_hipinfo
from migrator.evidence.host.machine import Machine

ASIC = {"market_name": "Radeon", "num_compute_units": 64, "target_graphics_version": "gfx1201"}

# KFD nodes: gfx_target_version, simd_count, simd_per_cu, unique_id.
CPU = (0, 0, 0, 0)
INTEGRATED = (110501, 80, 2, 0)
MI300X = (90402, 1216, 4, 0x0ABC00000000F001)
MI210 = (90010, 416, 4, 0x0ABD00000000F002)

# Like rocjitsu, it redirects `open` and `opendir`, and only for absolute paths.
REDIRECTING_LIBRARY = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static const char *redirect(const char *path) {
    static char faked[4096];
    if (strncmp(path, REAL, strlen(REAL)) != 0) return path;
    snprintf(faked, sizeof faked, "%s%s", FAKE, path + strlen(REAL));
    return faked;
}
int open(const char *path, int flags, int mode) {
    int (*next)(const char *, int, ...) = dlsym(RTLD_NEXT, "open");
    return next(redirect(path), flags, mode);
}
void *opendir(const char *path) {
    void *(*next)(const char *) = dlsym(RTLD_NEXT, "opendir");
    return next(redirect(path));
}
"""


def kfd(*nodes, folder=None):
    for number, (version, simds, per_cu, unique_id) in enumerate([CPU, *nodes]):
        node = Path(folder or device.KFD_NODES, str(number))
        node.mkdir(parents=True)
        (node / "properties").write_text(
            f"simd_count {simds}\narray_count 32\nsimd_per_cu {per_cu}\n"
            f"gfx_target_version {version}\nunique_id {unique_id}\n"
        )


def hipinfo(*gpus):
    text = ""
    for number, (arch, count) in enumerate(gpus):
        text += (
            f"{'-' * 80}\r\ndevice#          {number}\r\nName:      Radeon  \r\n"
            f"multiProcessorCount:   {count}\r\nmaxThreadsPerMultiProcessor:  2048\r\n"
            f"gcnArchName:     {arch}\r\npeers:  \r\nnon-peers:       device#0 \r\n\r\n"
        )
    return text


def probed(launcher=None):
    found = probe_device(Machine(launcher))
    return found.arch, found.cu, found.probe


def export(monkeypatch, assignments):
    for assignment in assignments.split():
        monkeypatch.setenv(*assignment.split("="))


@pytest.mark.parametrize("launcher", [None, "env"])
@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ((90500, 1024, 4, 0), ("gfx950", 256)),
        (MI210, ("gfx90a", 104)),
        ((110000, 192, 2, 0), ("gfx1100", 96)),
    ],
)
def test_kfd_comes_first(machine, launcher, node, expected):
    kfd(node)
    assert probed(launcher) == (*expected, "kfd")


@pytest.mark.parametrize("through_launcher", [False, True])
def test_kfd_shows_an_emulators_gpu_and_not_the_hosts(tmp_path, monkeypatch, through_launcher):
    kfd(INTEGRATED, MI210)
    kfd(MI300X, folder=tmp_path / "fake")
    library = tmp_path / "redirect.so"
    folders = [f'-DREAL="{device.KFD_NODES}"', f'-DFAKE="{tmp_path / "fake"}"']
    compiler = [tool("cc"), "-shared", "-fPIC", "-o", library, *folders, "-xc", "-", "-ldl"]
    subprocess.run(compiler, input=REDIRECTING_LIBRARY, text=True, check=True)
    launcher = f"env LD_PRELOAD={library}"
    if not through_launcher:
        launcher = None
        monkeypatch.setenv("LD_PRELOAD", str(library))
    assert probed(launcher) == ("gfx942", 304, "kfd")


def test_kfd_nodes_count_in_numeric_order_and_unreadable_ones_do_not_count(monkeypatch):
    kfd(*[MI300X] * 9, MI210)
    Path(device.KFD_NODES, "3", "properties").unlink()
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "8")
    assert probed() == ("gfx90a", 104, "kfd")


def test_then_come_rocminfo_hipinfo_and_amd_smi(machine):
    machine.prints("hipInfo", hipinfo(("gfx1151", 20)))
    machine.prints("amd-smi", json.dumps({"gpu_data": [{"asic": ASIC}]}))
    assert probed() == ("gfx942", 304, "rocminfo")
    machine.script("rocminfo", "exit 1")
    assert probed() == ("gfx1151", 40, "hipInfo")
    machine.script("hipInfo", "exit 1")
    assert probed() == ("gfx1201", 64, "amd-smi")


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (("gfx1030", 36), ("gfx1030", 72)),
        (("gfx1201", 32), ("gfx1201", 64)),
        (("gfx942:sramecc+:xnack-", 304), ("gfx942", 304)),
        (("gfx1250", 256), ("gfx1250", 256)),
    ],
)
def test_hipinfos_count_is_doubled_only_on_rdna(printed, expected):
    (gpu,) = parse_hipinfo(hipinfo(printed))
    assert (gpu.arch, gpu.cu, gpu.name) == (*expected, "Radeon")


def test_hipinfo_has_obeyed_the_variables_already(machine, monkeypatch):
    machine.script("rocminfo", "exit 1")
    machine.prints("hipInfo", hipinfo(("gfx1036", 1), ("gfx1100", 48)))
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1,0")
    with pytest.raises(InputError, match="ambiguous") as error:
        probed()
    assert "HIP_VISIBLE_DEVICES" in error.value.next_step
    machine.prints("hipInfo", hipinfo(("gfx1100", 48)))
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    assert probed() == ("gfx1100", 96, "hipInfo")


def test_amd_smi_in_its_older_form():
    (gpu,) = parse_amd_smi("[warning] deprecated\n" + json.dumps([{"asic": ASIC}], indent=1))
    assert gpu.cu == 64


def test_a_listing_with_a_gpu_that_it_cannot_describe_is_not_used():
    vague = ASIC | {"num_compute_units": "N/A"}
    assert parse_amd_smi(json.dumps([{"asic": ASIC}, {"asic": vague}])) == []
    assert parse_hipinfo(hipinfo(("gfx1100", 48), ("", 1))) == []


@pytest.mark.parametrize(
    ("variables", "arch"),
    [
        ("ROCR_VISIBLE_DEVICES=1,3", "gfx942"),
        ("ROCR_VISIBLE_DEVICES=2,0 HIP_VISIBLE_DEVICES=1", "gfx1151"),
        ("ROCR_VISIBLE_DEVICES=2,9,0", "gfx90a"),
        ("ROCR_VISIBLE_DEVICES=GPU-0abc00000000f001", "gfx942"),
        ("ROCR_VISIBLE_DEVICES=gpu-0ABD", "gfx90a"),
        ("ROCR_VISIBLE_DEVICES=0,GPU-0abd HIP_VISIBLE_DEVICES=1", "gfx90a"),
        ("HIP_VISIBLE_DEVICES=GPU-0abd00000000f002", "gfx90a"),
        ("CUDA_VISIBLE_DEVICES=GPU-0abc00000000f001", "gfx942"),
        ("HIP_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=2", "gfx1151"),
        ("HIP_VISIBLE_DEVICES= CUDA_VISIBLE_DEVICES=2", "gfx90a"),
    ],
)
def test_the_environment_chooses_by_number_or_uuid(monkeypatch, variables, arch):
    kfd(INTEGRATED, MI300X, MI210, MI300X)
    export(monkeypatch, variables)
    assert probed()[0] == arch


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ("", "ambiguous .*1: a gfx942 with 304 CUs, GPU-0abc00000000f001"),
        ("ROCR_VISIBLE_DEVICES=1,2", "ambiguous"),
        ("ROCR_VISIBLE_DEVICES=", "ROCR_VISIBLE_DEVICES= hides every GPU"),
        ("ROCR_VISIBLE_DEVICES=GPU-0ab", "hides every GPU"),
        ("ROCR_VISIBLE_DEVICES=GPU-0000000000000000", "hides every GPU"),
        ("ROCR_VISIBLE_DEVICES=2 HIP_VISIBLE_DEVICES=2", "HIP_VISIBLE_DEVICES=2 hides every GPU"),
        ("CUDA_VISIBLE_DEVICES=-1,0", "hides every GPU"),
    ],
)
def test_the_environment_must_leave_gpus_of_one_kind(monkeypatch, variables, problem):
    kfd(INTEGRATED, MI300X, MI210)
    export(monkeypatch, variables)
    with pytest.raises(InputError, match=problem):
        probed()


def test_of_rocminfos_gpus_only_hip_has_yet_to_choose(machine, monkeypatch):
    listing = rocminfo(("gfx90a", 104, "First"), ("gfx942", 304, "Second"))
    machine.prints("rocminfo", listing.replace("Second", "Second\n  Uuid:  GPU-0abc00000000f001"))
    export(monkeypatch, "ROCR_VISIBLE_DEVICES=4,5 HIP_VISIBLE_DEVICES=GPU-0abc00000000f001")
    assert probed() == ("gfx942", 304, "rocminfo")


@pytest.mark.parametrize(
    "name",
    [
        "MIOPEN_DEVICE_ARCH",
        "MIOPEN_DEBUG_ENFORCE_DEVICE",
        "MIOPEN_DEVICE_CU",
        "HSA_OVERRIDE_GFX_VERSION",
        "HSA_OVERRIDE_GFX_VERSION_1",
        "HSA_CU_MASK",
        "ROC_GLOBAL_CU_MASK",
        "GPU_ENABLE_WGP_MODE",
    ],
)
def test_a_spoof_is_named_unless_it_is_empty(name):
    assert spoofs({name: "0", "HSA_XNACK": "1"}) == (name,)
    assert spoofs({name: ""}) == ()


@pytest.mark.parametrize("source", ["our environment", "the launcher"])
def test_switches_never_reach_the_program_and_the_builds_settings_do(tmp_path, monkeypatch, source):
    removed = {
        "HSA_XNACK",
        "MIOPEN_TF32_OVERRIDE",
        "NVIDIA_TF32_OVERRIDE",
        "MIOPEN_CONV_DIRECT_MAX_SIZE",
        "MIOPEN_PERFORMANCE_LOGS",
        "MIOPEN_LOG_LEVEL",
        "MIOPEN_ENABLE_LOGGING",
        "MIOPEN_GEMM_ENFORCE_BACKEND",
        "MIOPEN_DEBUG_CONV_GEMM",
        "MIOPEN_DBSYNC_CLEAN",
        "MIOPEN_SWITCH_OF_A_LATER_RELEASE",
        "GTEST_FILTER",
        "GTEST_SHARD_INDEX",
    }
    kept = {
        "MIOPEN_EXPERIMENTAL_GCN_ASM_PATH",
        "MIOPEN_DRIVER_USE_GPU_REFERENCE",
        "MIOPEN_CK_LIB_PATH",
        "HIP_VISIBLE_DEVICES",
        "LD_LIBRARY_PATH",
    }
    assignments = " ".join(f"{name}=1" for name in removed | kept)
    if source == "the launcher":
        host = Machine(f"env {assignments}")
    else:
        export(monkeypatch, assignments)
        host = Machine()
    log = tmp_path / "log"
    host.run(["env"], run_variables(host, is_emulated=False), log, 60, 1_000_000)
    seen = {row.partition("=")[0] for row in log.read_text().splitlines()}
    assert seen & (removed | kept) == kept


def test_an_emulator_gets_one_thread(monkeypatch):
    monkeypatch.setenv("MIOPEN_DBSYNC_MAX_THREADS", "8")
    assert run_variables(Machine(), is_emulated=True)["MIOPEN_DBSYNC_MAX_THREADS"] == "1"
    assert "MIOPEN_DBSYNC_MAX_THREADS" not in run_variables(Machine(), is_emulated=False)


@pytest.mark.parametrize(
    "body",
    [
        'printf banner; "$@"; echo goodbye',
        'exec sh -c "$*"',
        "\"$@\" | sed 's/$/\\r/'",
    ],
    ids=["talkative", "through a shell", "with a terminal"],
)
def test_probes_are_told_apart_through_any_launcher(machine, body):
    host = Machine(machine.script("launch", body))
    commands = [["echo", "it's $HOME"], ["false"], ["true"], ["nowhere"], ["printf", "no end"]]
    assert host.outputs(commands) == ["it's $HOME\n", None, "", None, "no end"]


def test_the_probe_and_the_test_go_through_the_same_launcher(gated, machine, tmp_path):
    machine.prints("node/rocminfo", rocminfo(("gfx942", 304, "Remote")))
    machine.script("rocminfo", "exit 1")
    path = f"{machine.folder}/node:/usr/bin:/bin"
    launcher = machine.script("srun", f'echo banner; exec env -i ON_NODE=1 PATH={path} "$@"')
    assert "rocminfo" in gated.rejects("verify", "--gtest", machine.gtest)
    gated.verify(machine, "--launcher", launcher, "--scratch", tmp_path)
    assert [call["environment"]["ON_NODE"] for call in machine.calls] == ["1", "1"]
    assert machine.calls[0]["environment"]["MIOPEN_SYSTEM_DB_PATH"].startswith(str(tmp_path))


@pytest.mark.parametrize("body", ['exec "$@"', 'exec sh -c "$*"'])
def test_a_programs_path_may_hold_an_equals_sign(gated, machine, body):
    gtest = machine.script("arch=gfx942/miopen_gtest", f'exec {machine.gtest} "$@"')
    gated("verify", "--gtest", gtest, "--launcher", machine.script("launch", body))
    assert gated.status()["state"] == "verified"


def test_a_spoof_inside_the_launcher_is_seen(gated, machine):
    gated.verify(machine, "--launcher", "env MIOPEN_DEVICE_CU=304", code=1)
    assert gated.refusal_kind() == "wrong-device"
    assert "MIOPEN_DEVICE_CU" in gated.reason()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--gtest"),
        (["--gtest", "nowhere"], "nowhere"),
        (["--gtest", "nowhere", "--launcher", "env"], "nowhere"),
        (["--gtest", "true", "--launcher", "nowhere"], "nowhere"),
        (["--gtest", "true", "--launcher", "'open"], "quotes"),
        (["--gtest", "true", "--launcher", "false"], "failed"),
        (["--gtest", "true", "--scratch", "nowhere"], "nowhere"),
    ],
)
def test_bad_usage_of_verify(gated, machine, arguments, message):
    assert message in gated.rejects("verify", *arguments)


def test_a_gpu_that_owns_no_db_and_a_binary_that_cannot_start(gated, machine):
    (machine.folder / "miopen_gtest").write_bytes(b"\x7fELF for another machine")
    assert machine.gtest in gated.rejects("verify", "--gtest", machine.gtest)
    machine.become("gfx950100")
    assert "gfx950" in gated.rejects("verify", "--gtest", machine.gtest)
