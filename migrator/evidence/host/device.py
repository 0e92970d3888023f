"""Which GPU the test will use."""

import re
import shlex
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from attrs import frozen

from migrator.errors import InputError
from migrator.evidence.host import listings
from migrator.evidence.host.listings import ListedGpu
from migrator.evidence.host.machine import Machine

KFD_NODES = "/sys/class/kfd/kfd/topology/nodes"

# rocjitsu fakes these files only for a glob or a `cat` of an absolute path: no `cd`, no `ls`.
_LIST_KFD_NODES = 'for node in %s/*; do echo "node ${node##*/}"; cat "$node/properties"; done; true'
_INDEX = re.compile(r"[0-9]{1,9}")

# The ROCm runtime chooses among the machine's GPUs, and then HIP chooses among the runtime's.
_RUNTIME_VARIABLE = "ROCR_VISIBLE_DEVICES"
_HIP_VARIABLES = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


@frozen
class Device:
    """The GPU of a run, as its receipt stores it. `cu` counts physical CUs."""

    arch: str
    cu: int
    name: str = ""
    probe: str = ""

    def __str__(self) -> str:
        return f"a {self.arch} with {self.cu} CUs"


class _Probe(NamedTuple):
    """One way to list the GPUs. `choosers` are those who have yet to choose among its listing."""

    name: str
    command: tuple[str, ...]
    parse: Callable[[str], list[ListedGpu]]
    choosers: tuple[Literal["runtime", "hip"], ...]
    how_to_choose: str


def probe_device(machine: Machine) -> Device:
    for probe in _probes():
        gpus = probe.parse(machine.output(*probe.command) or "")
        if gpus:
            gpu = _gpu_in_use(gpus, probe, machine.environment)
            return Device(gpu.arch, gpu.cu, gpu.name, probe.name)
    raise InputError(
        "no AMD GPU was found by KFD sysfs, rocminfo, hipInfo or amd-smi",
        "Run this on the machine with the GPU, or reach it with --launcher. "
        "`migrate fleet` lists the machines. On Windows, put hipInfo's folder on the PATH.",
    )


def _probes() -> list[_Probe]:
    return [
        _Probe(
            "kfd",
            ("sh", "-c", _LIST_KFD_NODES % shlex.quote(KFD_NODES)),
            listings.parse_kfd,
            ("runtime", "hip"),
            f"Choose one with {_RUNTIME_VARIABLE}, by its UUID or its number in this list.",
        ),
        _Probe(
            "rocminfo",
            ("rocminfo",),
            listings.parse_rocminfo,
            ("hip",),
            "Choose one with HIP_VISIBLE_DEVICES, by its number in this list.",
        ),
        _Probe(
            "hipInfo",
            ("hipInfo",),
            listings.parse_hipinfo,
            (),
            "Choose one with HIP_VISIBLE_DEVICES, by the number that hipInfo gives it when unset.",
        ),
        # It ignores the variables, and its order is not HIP's, so they cannot be applied for it.
        _Probe(
            "amd-smi",
            ("amd-smi", "static", "--json"),
            listings.parse_amd_smi,
            (),
            "Put rocminfo or hipInfo on the PATH, then choose one with HIP_VISIBLE_DEVICES.",
        ),
    ]


def _gpu_in_use(gpus: list[ListedGpu], probe: _Probe, environment: Mapping[str, str]) -> ListedGpu:
    """The test has no device option, so the environment must leave GPUs of only one kind."""
    visible = gpus
    # An empty variable hides every GPU from the runtime, and to HIP is one that is not set.
    if "runtime" in probe.choosers and _RUNTIME_VARIABLE in environment:
        visible = _chosen(visible, _RUNTIME_VARIABLE, environment[_RUNTIME_VARIABLE])
    hip_variable = next(filter(environment.get, _HIP_VARIABLES), None)
    if "hip" in probe.choosers and hip_variable:
        visible = _chosen(visible, hip_variable, environment[hip_variable])
    kinds = {(gpu.arch, gpu.cu) for gpu in visible}
    if len(kinds) > 1:
        problem = f"it is ambiguous which GPU the test would use ({_numbered(gpus)})"
        raise InputError(problem, probe.how_to_choose)
    return visible[0]


def _chosen(gpus: list[ListedGpu], variable: str, value: str) -> list[ListedGpu]:
    """As in ROCm, the list ends at the first item that names no GPU."""
    chosen = []
    for item in value.split(","):
        gpu = _named_by(item.strip(), gpus)
        if not gpu:
            break
        chosen.append(gpu)
    if not chosen:
        raise InputError(
            f"{variable}={value} hides every GPU ({_numbered(gpus)})",
            "Unset it, or set it to a number in this list.",
        )
    return chosen


def _named_by(item: str, gpus: list[ListedGpu]) -> ListedGpu | None:
    """An item is an index, or as much of a UUID as tells it from the others."""
    if _INDEX.fullmatch(item) and int(item) < len(gpus):
        return gpus[int(item)]
    if not item.upper().startswith("GPU-"):
        return None
    # The partitions of one GPU may share its UUID, so equal ones count once.
    matching = {gpu for gpu in gpus if gpu.uuid.upper().startswith(item.upper())}
    if len(matching) == 1:
        return matching.pop()
    return None


def _numbered(gpus: list[ListedGpu]) -> str:
    rows = []
    for index, gpu in enumerate(gpus):
        row = f"{index}: {Device(gpu.arch, gpu.cu)}"
        if gpu.uuid:
            row += f", {gpu.uuid}"
        rows.append(row)
    return "; ".join(rows)
