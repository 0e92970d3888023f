import json
from pathlib import Path

import pytest

from kit.machine import rocminfo
from migrator.errors import InputError
from migrator.evidence.host import device
from migrator.evidence.host.device import parse_amd_smi, probe_device
from migrator.evidence.host.machine import Machine

ASIC = {"market_name": "Radeon", "num_compute_units": 64, "target_graphics_version": "gfx1201"}


def kfd(*gpus):
    for number, (version, simds, per_cu) in enumerate([(0, 0, 0), *gpus]):
        node = Path(device.KFD_NODES, str(number))
        node.mkdir(parents=True)
        (node / "properties").write_text(
            f"simd_count {simds}\narray_count 32\nsimd_per_cu {per_cu}\ngfx_target_version {version}\n"
        )


def probed(launcher=None):
    found = probe_device(Machine(launcher))
    return found.arch, found.cu, found.probe


@pytest.mark.parametrize("launcher", [None, "env"])
@pytest.mark.parametrize(
    ("node", "expected"),
    [((90500, 1024, 4), ("gfx950", 256)), ((90010, 416, 4), ("gfx90a", 104)), ((110000, 192, 2), ("gfx1100", 96))],
)
def test_kfd_comes_first(machine, launcher, node, expected):
    kfd(node)
    assert probed(launcher) == (*expected, "kfd")


def test_rocminfo_comes_next_and_amd_smi_last(machine):
    machine.prints("amd-smi", json.dumps({"gpu_data": [{"asic": ASIC}]}))
    assert probed() == ("gfx942", 304, "rocminfo")
    machine.script("rocminfo", "exit 1")
    assert probed() == ("gfx1201", 64, "amd-smi")


def test_amd_smi_in_its_older_forms():
    assert parse_amd_smi("[warning] deprecated\n" + json.dumps([{"asic": ASIC}], indent=1))[0].cu == 64
    assert parse_amd_smi(json.dumps([{"asic": ASIC}, {"asic": ASIC | {"num_compute_units": "N/A"}}])) == []


def test_of_several_gpus_the_environment_must_single_out_a_kind(machine, monkeypatch):
    kfd((110501, 80, 2), (90402, 1216, 4), (90402, 1216, 4))
    with pytest.raises(InputError, match="ambiguous"):
        probed()
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1,2")
    assert probed()[:2] == ("gfx942", 304)
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "2,0")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    assert probed()[:2] == ("gfx1151", 40)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "GPU-abc")
    with pytest.raises(InputError, match="ambiguous"):
        probed()


def test_the_probe_and_the_test_go_through_the_same_launcher(gated, machine, tmp_path):
    machine.prints("node/rocminfo", rocminfo(("gfx942", 304, "Remote")))
    machine.script("rocminfo", "exit 1")
    launcher = machine.script(
        "srun", f'echo banner; exec env -i ON_NODE=1 PATH={machine.folder}/node:/usr/bin:/bin "$@"'
    )
    assert "no AMD GPU was found" in gated.rejects("verify", "--gtest", machine.gtest)
    gated.verify(machine, "--launcher", launcher, "--scratch", tmp_path)
    assert [call["environment"]["ON_NODE"] for call in machine.calls] == ["1", "1"]
    assert machine.calls[0]["environment"]["MIOPEN_SYSTEM_DB_PATH"].startswith(str(tmp_path))


def test_a_spoof_inside_the_launcher_is_seen(gated, machine):
    gated.verify(machine, "--launcher", "env MIOPEN_DEVICE_CU=304", code=1)
    assert "MIOPEN_DEVICE_CU spoofed" in gated.refusal()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs a test to run"),
        (["--gtest", "nowhere"], "no such program"),
        (["--gtest", "nowhere", "--launcher", "env"], "no such program"),
        (["--gtest", "true", "--launcher", "nowhere"], "was not found"),
        (["--gtest", "true", "--launcher", "'open"], "cannot be read"),
        (["--gtest", "true", "--launcher", "false"], "no AMD GPU"),
        (["--gtest", "true", "--scratch", "nowhere"], "no such folder"),
    ],
)
def test_bad_usage_of_verify(gated, machine, arguments, message):
    assert message in gated.rejects("verify", *arguments)


def test_a_gpu_that_owns_no_db_and_a_binary_that_cannot_start(gated, machine):
    (machine.folder / "miopen_gtest").write_bytes(b"\x7fELF for another machine")
    assert "cannot start it" in gated.rejects("verify", "--gtest", machine.gtest)
    assert "no DB belongs to this GPU" in gated.rejects("verify", "--gtest", machine.become("gfx950100").gtest)
