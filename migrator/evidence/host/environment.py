"""What in the environment falsifies a run, what is removed for it, and what must not leak from it."""

import os
import re
from collections.abc import Iterable, Mapping

from migrator.dbfiles.keys import parse_key
from migrator.evidence.host.machine import Machine
from migrator.state.policy import EvidenceClass

SIMULATOR_BANNER = "SIMULATED MIOpen build: no GPU was used"
SIMULATOR_GATES_VARIABLE = "MIGRATOR_SIMULATOR_GATES"

_SPOOFS = (
    "MIOPEN_DEVICE_ARCH",
    "MIOPEN_DEVICE_CU",
    "MIOPEN_DEBUG_ENFORCE_DEVICE",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_CU_MASK",
    "ROC_GLOBAL_CU_MASK",
    "GPU_ENABLE_WGP_MODE",
)
_SWITCHES = ("MIOPEN_DBSYNC_CLEAN", "MIOPEN_DEBUG_", "MIOPEN_FIND_", "GTEST_")
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(?:^|_)KEY|AUTH(?!OR)|COOKIE", re.IGNORECASE)
_SHORTEST_SECRET = 8


def spoofs(environment: Mapping[str, str]) -> tuple[str, ...]:
    """The names of the variables that make the device pass for another."""
    return tuple(sorted(name for name, value in environment.items() if value and name.startswith(_SPOOFS)))


def switches(*environments: Mapping[str, str]) -> dict[str, None]:
    """Changes that remove whatever would alter or deselect the test."""
    return {name: None for names in environments for name in names if name.upper().startswith(_SWITCHES)}


def run_variables(machine: Machine, is_emulated: bool) -> dict[str, str | None]:
    """Every variable to set or, for None, to remove for a run."""
    changes: dict[str, str | None] = {**switches(os.environ, machine.environment)}
    if is_emulated:
        changes["MIOPEN_DBSYNC_MAX_THREADS"] = "1"
    return changes


def emulator_signs(environment: Mapping[str, str], *texts: str) -> tuple[str, ...]:
    signs = [name for name in environment if name.startswith("ROCJITSU_")]
    signs += ["LD_PRELOAD"] if "rocjitsu" in environment.get("LD_PRELOAD", "").lower() else []
    signs += ["launcher or device name"] if any("rocjitsu" in text.lower() for text in texts) else []
    return tuple(sorted(signs))


def class_shown_by(log: str) -> EvidenceClass:
    """The strongest class that a log leaves possible."""
    if SIMULATOR_BANNER in log:
        return "simulated"
    return "emulator" if "rocjitsu" in log.lower() else "hardware"


def without_secrets(log: bytes, environments: Iterable[Mapping[str, str]], staged_file: str) -> bytes:
    """A variable such as CACHE_KEY may hold the DB's name or a find key, and the log must keep those."""
    for name, value in (variable for environment in environments for variable in environment.items()):
        is_ours = value in staged_file or parse_key(value)
        if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name) and not is_ours:
            log = log.replace(value.encode(errors="surrogateescape"), b"[redacted]")
    return log
