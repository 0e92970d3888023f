"""The MIOpen build under test: its toolchain and its kernel db."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePath

from migrator.errors import InputError
from migrator.evidence.host.machine import Machine
from migrator.evidence.host.toolchain import version_in


def find_toolchain(machine: Machine, program: str, arch: str) -> dict[str, str]:
    environment = machine.environment
    rocm = PurePath(environment.get("ROCM_PATH") or environment.get("HIP_PATH") or "/opt/rocm")
    compilers = (str(rocm / "llvm/bin/clang++"), "amdclang++", "hipcc")
    linked = re.search(r"libMIOpen\.so\S* => (.+) \(0x", machine.output("ldd", program) or "")
    folders = [
        *([PurePath(linked[1]).parent] if linked else []),
        *map(PurePath, filter(None, environment.get("LD_LIBRARY_PATH", "").split(os.pathsep))),
        PurePath(program).parent,
        rocm / "lib",
    ]

    def library(*names: str) -> str | None:
        return _first(machine.digest(str(folder / name)) for folder in folders for name in names)

    found = {
        "rocm": version_in(machine.read(str(rocm / ".info/version"))),
        "hip": version_in(machine.output("hipconfig", "--version")),
        "compiler": _first(_compiler(machine.output(compiler, "--version")) for compiler in compilers),
        "test_binary": machine.digest(program),
        "miopen_library": machine.digest(linked[1]) if linked else library("libMIOpen.so", "MIOpen.dll"),
        "ck_library": library(f"libMIOpenCKGroupedConv_{arch}.so", f"MIOpenCKGroupedConv_{arch}.dll"),
    }
    return {part: value for part, value in found.items() if value}


def find_kernel_db(machine: Machine, program: str, arch: str) -> str | None:
    """The build's own kernel db for this arch, if it has a usable one."""
    path = str(PurePath(program).parent.parent / "share/miopen/db" / f"{arch}.kdb")
    return path if _is_sqlite(machine, path) else None


def require_kernel_db(machine: Machine, path: str | os.PathLike[str]) -> str:
    """The absolute path of the kernel db that the user named."""
    absolute = os.path.abspath(path)
    if not _is_sqlite(machine, absolute):
        raise InputError("it is not a kernel db", "Name an unpacked <arch>.kdb, or leave --kdb out.", file=path)
    return absolute


def _is_sqlite(machine: Machine, path: str) -> bool:
    return "SQLite format 3" in (machine.output("head", "-c", "16", path) or "")


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _compiler(output: str | None) -> str | None:
    return _first(row.strip() for row in (output or "").splitlines() if "clang version" in row)
