"""The stand-in device: building `device.c`, describing a GPU to it, and hearing what it says."""

import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from migrator.dbfiles.names import DbName
from migrator.errors import InputError
from migrator.evidence.log import Log
from migrator.evidence.methods.dbsync.gtest_log import ConsoleLog
from migrator.evidence.runner import simulated_device
from migrator.state.cache import cache_home
from migrator.support.limits import GIB, KIB
from migrator.support.reading import sha256

SOURCE = Path(__file__).with_name("device.c")
_PROPERTIES = "hipGetDeviceProperties"
_KNOWN_PROPERTIES = f"{_PROPERTIES}R0600"
# More than any GPU has, so that what fails on it fails on them all.
_AMPLE_MEMORY = 1024 * GIB
_ANSWER = b"The stand-in device is a "
_RETURN = b": Returned hip"
_CALL = re.compile(rb"(hip\w+(?:\(\w+\))?)" + _RETURN)
# The real runtime is to see no GPU, and to log each call that reaches it.
_REAL_RUNTIME = {
    "ROCR_VISIBLE_DEVICES": "",
    "HIP_VISIBLE_DEVICES": "-1",
    "AMD_LOG_LEVEL": "3",
    "AMD_LOG_LEVEL_FILE": None,
    "AMD_LOG_MASK": "1",
}


def library() -> Path:
    """It is compiled once, into the cache."""
    if sys.platform != "linux":
        raise InputError("forecast needs Linux", "Run it in the container that builds MIOpen.")
    digest = sha256(SOURCE.read_bytes())[:16]
    path = cache_home().absolute() / f"device-{platform.machine()}-{digest}.so"
    other_cache = "Set MIGRATOR_CACHE_DIR to another folder."
    if re.search(r"[\s:]", str(path)):
        raise InputError("LD_PRELOAD takes no path with a space or colon", other_cache, file=path)
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=path.parent) as folder:
                _compile(Path(folder, path.name)).replace(path)
        except OSError as error:
            problem = f"the stand-in device cannot be kept there: {error.strerror}"
            raise InputError(problem, other_cache, file=path.parent) from error
    return path


def _compile(target: Path) -> Path:
    compiler = os.environ.get("CC") or "cc"
    next_step = "Install a C compiler, or name one in CC."
    flags = ["-std=c11", "-shared", "-fPIC", "-o", str(target), str(SOURCE)]
    try:
        done = subprocess.run([*shlex.split(compiler), *flags], capture_output=True)
    except (OSError, ValueError) as error:
        problem = f"the stand-in device needs a C compiler, and {compiler!r} cannot be run"
        raise InputError(problem, next_step) from error
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[:KIB]
        raise InputError(f"{compiler!r} cannot compile the stand-in device: {said}", next_step)
    return target


def variables(preload: Path, db: DbName, memory_bytes: int | None) -> dict[str, str | None]:
    """What to set or, for None, to remove, so that a program finds this DB's GPU and no other."""
    device = {
        "ARCH": db.arch,
        "MULTIPROCESSORS": db.hip_count or simulated_device(db).cu,
        "WAVE": 32 if db.arch.startswith("gfx1") else 64,
        "SHARED_MEMORY": (160 if db.arch == "gfx950" else 64) * KIB,
        "MEMORY": memory_bytes or _AMPLE_MEMORY,
    }
    return {
        **{f"MIGRATOR_DEVICE_{name}": str(value) for name, value in device.items()},
        **_REAL_RUNTIME,
        "LD_PRELOAD": f"{preload} {os.environ.get('LD_PRELOAD', '')}".strip(),
    }


def device_error(log: Log, db: DbName) -> str | None:
    """Why a run's answers may not be those for this DB's GPU."""
    archs, calls = log.read(_archs_and_calls)
    for call in calls:
        if call.startswith(_PROPERTIES) and call != _KNOWN_PROPERTIES:
            return f"the build calls {call}, and the stand-in has only {_KNOWN_PROPERTIES}"
    if not archs and ConsoleLog(log.abridged).has_started:
        return (
            "the test never asked the stand-in, so the preload did not take: "
            "HIP has to be a shared library, and a wrapper script has to keep LD_PRELOAD"
        )
    if others := archs - {db.arch}:
        return f"the stand-in was made a {min(others)}, so a wrapper script changes its variables"
    if calls:
        return f"a device call failed, as the stand-in does not answer {calls[0]}"
    return None


def _archs_and_calls(pieces: Iterable[bytes]) -> tuple[set[str], list[str]]:
    """What the stand-in said that it is, and the calls that it did not answer."""
    archs: set[bytes] = set()
    calls: set[bytes] = set()
    for piece in pieces:
        archs.update(re.findall(_ANSWER + rb"(\w*)", piece))
        if _RETURN in piece:
            calls.update(_CALL.findall(piece))
    return set(map(bytes.decode, archs)), sorted(map(bytes.decode, calls))
