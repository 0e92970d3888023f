"""Which GPU the test will use. All three probes report physical CUs."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from migrator.dbfiles.names import plain_arch
from migrator.errors import InputError
from migrator.evidence.host.machine import Machine

KFD_NODES = "/sys/class/kfd/kfd/topology/nodes"
# Prints a blank line, then the properties, for each node in numeric order.
_LIST_KFD_NODES = 'cd "$1" && for n in $(ls | sort -n); do echo; cat "$n/properties" || true; done'
_COUNT = re.compile(r"[0-9]{1,9}")


@frozen
class Device:
    arch: str
    cu: int
    name: str = ""
    probe: str = ""

    def __str__(self) -> str:
        return f"a {self.arch} with {self.cu} CUs"


def probe_device(machine: Machine) -> Device:
    devices = (
        parse_kfd(_kfd_nodes(machine))
        or parse_rocminfo(machine.output("rocminfo") or "")
        or parse_amd_smi(machine.output("amd-smi", "static", "--json") or "")
    )
    if not devices:
        raise InputError(
            "no AMD GPU was found by KFD sysfs, rocminfo or amd-smi",
            "Run this on the machine with the GPU, or reach it with --launcher. `migrate fleet` lists the machines.",
        )
    return device_in_use(devices, machine.environment)


def device_in_use(devices: list[Device], environment: Mapping[str, str]) -> Device:
    """The test has no device option, so where the GPUs differ the environment must single one out."""
    visible = devices
    # rocminfo lists only what ROCR_VISIBLE_DEVICES leaves; amd-smi's order is not HIP's.
    hip_variable = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in environment else "CUDA_VISIBLE_DEVICES"
    variables = {"kfd": ["ROCR_VISIBLE_DEVICES", hip_variable], "rocminfo": [hip_variable]}
    for chosen in filter(None, map(environment.get, variables.get(devices[0].probe, []))):
        indices = [index.strip() for index in chosen.split(",")]
        if not all(_COUNT.fullmatch(index) and int(index) < len(visible) for index in indices):
            visible = devices
            break
        visible = [visible[int(index)] for index in indices]
    if len({(device.arch, device.cu) for device in visible}) > 1:
        listing = "; ".join(f"{index}: {device}" for index, device in enumerate(devices))
        raise InputError(
            f"it is ambiguous which GPU the test would use ({listing})",
            "Choose one by its number with ROCR_VISIBLE_DEVICES. That needs KFD sysfs or rocminfo.",
        )
    return visible[0]


def parse_kfd(nodes: str) -> list[Device]:
    devices = []
    for node in nodes.split("\n\n"):
        values = {name: int(value) for name, value in re.findall(r"^(\w+) ([0-9]{1,20})\s*$", node, re.M)}
        version, simds, per_cu = (values.get(n, 0) for n in ("gfx_target_version", "simd_count", "simd_per_cu"))
        if version and simds and per_cu:
            arch = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
            devices.append(Device(arch, simds // per_cu, probe="kfd"))
    return devices


def parse_rocminfo(output: str) -> list[Device]:
    devices = []
    for agent in re.split(r"^\s*Agent [0-9]+\s*$", output, flags=re.MULTILINE)[1:]:
        values: dict[str, str] = {}
        for label, _, value in (row.partition(":") for row in agent.splitlines()):
            values.setdefault(label.strip(), value.strip())
        if values.get("Device Type") == "GPU":
            found = _device(values.get("Name"), values.get("Compute Unit"), values.get("Marketing Name"), "rocminfo")
            devices += found
    return devices


def parse_amd_smi(output: str) -> list[Device]:
    # Warnings may come before the JSON.
    for start in re.finditer(r"^[\[{]", output, re.MULTILINE):
        try:
            report = json.JSONDecoder().raw_decode(output, start.start())[0]
            asics = [gpu["asic"] for gpu in (report["gpu_data"] if isinstance(report, dict) else report)]
            fields = ("target_graphics_version", "num_compute_units", "market_name")
            found = [
                _device(asic.get(fields[0]), asic.get(fields[1]), asic.get(fields[2]), "amd-smi") for asic in asics
            ]
        except (ValueError, LookupError, TypeError, AttributeError):
            continue
        # A GPU that it cannot describe might be the one in use.
        return [device for (device,) in found] if all(found) else []
    return []


def _device(arch: Any, cu: Any, name: Any, probe: str) -> list[Device]:
    if not str(arch).startswith("gfx") or not _COUNT.fullmatch(str(cu)):
        return []
    return [Device(plain_arch(arch), int(cu), str(name or ""), probe)]


def _kfd_nodes(machine: Machine) -> str:
    if machine.launcher:
        return machine.output("sh", "-c", _LIST_KFD_NODES, "sh", KFD_NODES) or ""
    nodes = sorted(Path(KFD_NODES).glob("[0-9]*"), key=lambda node: (len(node.name), node.name))
    return "\n\n".join(machine.read(str(node / "properties")) or "" for node in nodes)
