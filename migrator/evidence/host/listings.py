"""What the probes print, read as lists of GPUs."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from migrator.dbfiles.names import cus_per_multiprocessor, plain_arch

_COUNT = re.compile(r"[0-9]{1,9}")
_KFD_NODE = re.compile(r"^node ([0-9]{1,9})$", re.MULTILINE)
_KFD_PROPERTY = re.compile(r"^(\w+) ([0-9]{1,20})\s*$", re.MULTILINE)
_ROCMINFO_AGENT = re.compile(r"^\s*Agent [0-9]+\s*$", re.MULTILINE)
_HIPINFO_DEVICE = re.compile(r"^device#\s+[0-9]+\s*$", re.MULTILINE)
_JSON_START = re.compile(r"^[\[{]", re.MULTILINE)


class ListedGpu(NamedTuple):
    """One GPU in a listing. `cu` counts physical CUs, and `uuid` is empty if it has none."""

    arch: str
    cu: int
    name: str = ""
    uuid: str = ""


def parse_kfd(output: str) -> list[ListedGpu]:
    """Each node is a `node <number>` line, then its properties. A glob puts 10 before 2."""
    pieces = _KFD_NODE.split(output)
    nodes = dict(zip(map(int, pieces[1::2]), pieces[2::2], strict=True))
    gpus = []
    for number in sorted(nodes):
        properties = {name: int(value) for name, value in _KFD_PROPERTY.findall(nodes[number])}
        version = properties.get("gfx_target_version")
        simds = properties.get("simd_count")
        simds_per_cu = properties.get("simd_per_cu")
        if not (version and simds and simds_per_cu):
            continue  # A CPU, or a GPU that this job may not use.
        arch = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
        uuid = ""
        if properties.get("unique_id"):
            uuid = f"GPU-{properties['unique_id']:016x}"
        gpus.append(ListedGpu(arch, simds // simds_per_cu, uuid=uuid))
    return gpus


def parse_rocminfo(output: str) -> list[ListedGpu]:
    agents = map(_fields, _ROCMINFO_AGENT.split(output)[1:])
    gpus = (agent for agent in agents if agent.get("Device Type") == "GPU")
    return _described(gpus, "Name", "Compute Unit", "Marketing Name")


def parse_hipinfo(output: str) -> list[ListedGpu]:
    devices = map(_fields, _HIPINFO_DEVICE.split(output)[1:])
    gpus = _described(devices, "gcnArchName", "multiProcessorCount", "Name")
    return [gpu._replace(cu=gpu.cu * cus_per_multiprocessor(gpu.arch)) for gpu in gpus]


def parse_amd_smi(output: str) -> list[ListedGpu]:
    asics = _amd_smi_asics(output)
    return _described(asics, "target_graphics_version", "num_compute_units", "market_name")


def _amd_smi_asics(output: str) -> list[dict[str, Any]]:
    # Warnings may come before the JSON.
    for start in _JSON_START.finditer(output):
        try:
            report, _ = json.JSONDecoder().raw_decode(output, start.start())
            if isinstance(report, dict):  # Before amd-smi 26 it was the bare list.
                report = report["gpu_data"]
            return [dict(gpu["asic"]) for gpu in report]
        except (ValueError, LookupError, TypeError):
            continue
    return []


def _fields(block: str) -> dict[str, str]:
    """The first value of each `label: value` line."""
    fields: dict[str, str] = {}
    for row in block.splitlines():
        label, _, value = row.partition(":")
        fields.setdefault(label.strip(), value.strip())
    return fields


def _described(
    blocks: Iterable[Mapping[str, Any]], arch_label: str, count_label: str, name_label: str
) -> list[ListedGpu]:
    """Empty if the probe cannot describe one of them, which might be the one in use."""
    gpus = []
    for block in blocks:
        arch = str(block.get(arch_label))
        count = str(block.get(count_label))
        if not arch.startswith("gfx") or not _COUNT.fullmatch(count):
            return []
        name = str(block.get(name_label) or "")
        gpus.append(ListedGpu(plain_arch(arch), int(count), name, block.get("Uuid", "")))
    return gpus
