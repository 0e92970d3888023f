"""The toolchain behind a run, as far as it can be found, and the pins that a policy puts on it."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePath

from migrator.evidence.host.machine import Machine

_VERSION = re.compile(r"[0-9]+\.[0-9][\w.+-]*")


def find_toolchain(machine: Machine, binary: str, arch: str) -> dict[str, str]:
    environment = machine.environment
    rocm = PurePath(environment.get("ROCM_PATH") or environment.get("HIP_PATH") or "/opt/rocm")
    compilers = (str(rocm / "llvm/bin/clang++"), "amdclang++", "hipcc")
    linked = re.search(r"libMIOpen\.so\S* => (.+) \(0x", machine.output("ldd", binary) or "")
    folders = [
        *([PurePath(linked[1]).parent] if linked else []),
        *map(PurePath, filter(None, environment.get("LD_LIBRARY_PATH", "").split(os.pathsep))),
        PurePath(binary).parent,
        rocm / "lib",
    ]

    def library(*names: str) -> str | None:
        return _first(machine.digest(str(folder / name)) for folder in folders for name in names)

    found = {
        "rocm": _version(machine.read(str(rocm / ".info/version"))),
        "hip": _version(machine.output("hipconfig", "--version")),
        "compiler": _first(_compiler(machine.output(compiler, "--version")) for compiler in compilers),
        "test_binary": machine.digest(binary),
        "miopen_library": machine.digest(linked[1]) if linked else library("libMIOpen.so", "MIOpen.dll"),
        "ck_library": library(f"libMIOpenCKGroupedConv_{arch}.so", f"MIOpenCKGroupedConv_{arch}.dll"),
    }
    return {part: value for part, value in found.items() if value}


def broken_pin(toolchain: dict[str, str], pins: dict[str, str]) -> str | None:
    """A pin is a glob for a part's whole text, or for the version number in it."""
    for part, pin in pins.items():
        value = toolchain.get(part)
        if not value or not any(fnmatchcase(text, pin) for text in (value, _version(value) or value)):
            return f"its {part} is {value or 'unknown'}, but the policy pins {pin}"
    return None


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _version(text: str | None) -> str | None:
    match = _VERSION.search(text or "")
    return match[0] if match else None


def _compiler(output: str | None) -> str | None:
    return _first(row.strip() for row in (output or "").splitlines() if "clang version" in row)
