"""The environment of a run: what falsifies it, and what is removed."""

import os
from collections.abc import Mapping

from migrator.evidence.host.machine import Machine
from migrator.state.policy import EvidenceClass

SIMULATOR_BANNER = "SIMULATED MIOpen build: no GPU was used"
SIMULATOR_GATES_VARIABLE = "MIGRATOR_SIMULATOR_GATES"

# Names that start like these make the device pass for another.
_SPOOFS = (
    "MIOPEN_DEVICE_ARCH",
    "MIOPEN_DEVICE_CU",
    "MIOPEN_DEBUG_ENFORCE_DEVICE",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_CU_MASK",
    "ROC_GLOBAL_CU_MASK",
    "GPU_ENABLE_WGP_MODE",
)

# Names that start like these change what runs, what it answers, or what its log says.
_SWITCHES = (
    "MIOPEN_",  # It gains switches with every release, so all go but the harmless ones below.
    "GTEST_",
    "TESTBRIDGE_",  # googletest takes a filter from here too.
    "HSA_XNACK",  # It changes the name of the DB that MIOpen looks for.
    "NVIDIA_TF32_OVERRIDE",  # MIOpen reads it as well as its own.
    "AMD_LOG_LEVEL",
    "ROCBLAS_LAYER",
    "ROCBLAS_USE_HIPBLASLT",
)
_HARMLESS = (
    # Where the build's parts are. Without them it might lack one.
    "MIOPEN_CK_LIB_PATH",
    "MIOPEN_EXPERIMENTAL_GCN_ASM_PATH",
    # What the machine can do, or can spare.
    "MIOPEN_DRIVER_USE_GPU_REFERENCE",
    "MIOPEN_DBSYNC_MAX_THREADS",
    "MIOPEN_COMPILE_PARALLEL_LEVEL",
    "MIOPEN_CUSTOM_CACHE_DIR",
    "MIOPEN_DISABLE_CACHE",
    # Every run is given its own.
    "MIOPEN_SYSTEM_DB_PATH",
    "MIOPEN_USER_DB_PATH",
)


def spoofs(environment: Mapping[str, str]) -> tuple[str, ...]:
    """The names of the variables that make the device pass for another."""
    names = [name for name, value in environment.items() if value and name.startswith(_SPOOFS)]
    return tuple(sorted(names))


def switches(*environments: Mapping[str, str]) -> dict[str, None]:
    """Changes that remove whatever would alter or deselect the test."""
    removals: dict[str, None] = {}
    for environment in environments:
        for name in environment:
            if name.upper().startswith(_SWITCHES) and name.upper() not in _HARMLESS:
                removals[name] = None
    return removals


def run_variables(machine: Machine, is_emulated: bool) -> dict[str, str | None]:
    """Every variable to set or, for None, to remove for a run."""
    changes: dict[str, str | None] = {**switches(os.environ, machine.environment)}
    if is_emulated:
        changes["MIOPEN_DBSYNC_MAX_THREADS"] = "1"  # With more, the test hangs in rocjitsu.
    return changes


def emulator_signs(environment: Mapping[str, str], *texts: str) -> tuple[str, ...]:
    """Where rocjitsu shows: in variables, or in the launcher's words and the device's name."""
    signs = [name for name in environment if name.startswith("ROCJITSU_")]
    if _names_emulator(environment.get("LD_PRELOAD", "")):
        signs.append("LD_PRELOAD")
    if any(map(_names_emulator, texts)):
        signs.append("launcher or device name")
    return tuple(sorted(signs))


def class_shown_by(log: str) -> EvidenceClass:
    """The strongest class that a log leaves possible."""
    if SIMULATOR_BANNER in log:
        return "simulated"
    if _names_emulator(log):
        return "emulator"
    return "hardware"


def _names_emulator(text: str) -> bool:
    return "rocjitsu" in text.lower()
