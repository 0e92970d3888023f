"""What in the environment falsifies a run, what is removed for it, and what must not leak from it."""

import re
from collections.abc import Iterable, Mapping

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
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(?:^|_)KEY|AUTH|COOKIE", re.IGNORECASE)
_SHORTEST_SECRET = 8


def spoofs(environment: Mapping[str, str]) -> tuple[str, ...]:
    """The names of the variables that make the device pass for another."""
    return tuple(sorted(name for name, value in environment.items() if value and name.startswith(_SPOOFS)))


def switches(*environments: Mapping[str, str]) -> dict[str, None]:
    """Changes that remove whatever would alter or deselect the test."""
    return {name: None for names in environments for name in names if name.upper().startswith(_SWITCHES)}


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


def without_secrets(log: bytes, environments: Iterable[Mapping[str, str]]) -> bytes:
    for environment in environments:
        for name, value in environment.items():
            if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
                log = log.replace(value.encode(errors="surrogateescape"), b"[redacted]")
    return log
