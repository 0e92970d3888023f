"""The MIOpen build under test: its toolchain and its kernel db.

Everything here comes from the program, the libraries that it loads, and the prefixes that they lie
in. The host's own ROCm says nothing about a downloaded artifact, so it is never asked.
"""

import os
import re
import shlex
from pathlib import PurePath

from migrator.errors import InputError
from migrator.evidence.host.layout import (
    Layout,
    find_layout,
    first_found,
    loader_folders,
    prefix_of,
)
from migrator.evidence.host.machine import Machine
from migrator.state.policy import version_in
from migrator.support.reading import StrPath

# Paths in a prefix.
_ROCM_VERSION_FILES = (".info/version", "core/.info/version")
_HIP_VERSION_FILES = ("share/hip/version", "core/share/hip/version", "bin/.hipVersion")
_COMPILERS = (
    "bin/amdclang++",
    "llvm/bin/clang++",
    "lib/llvm/bin/clang++",
    "core/lib/llvm/bin/clang++",
    "lib/llvm/bin/clang++.exe",
    "bin/clang++.exe",
    "amdclang++",
)
_DB_FOLDER = "share/miopen/db"

_HIP_VERSION_FIELD = re.compile(r"^HIP_VERSION_(\w+)=(\S+)", re.MULTILINE)
_CLANG_VERSION = re.compile(r"(?:\w+ )?clang version [0-9].*")
_SQLITE_HEADER = "SQLite format 3\0"


def find_toolchain(machine: Machine, program: str, arch: str) -> dict[str, str]:
    """The parts of the build's toolchain that can be known."""
    layout = find_layout(machine, program)
    prefixes = _toolchain_prefixes(layout)
    hip_prefix = prefix_of(layout.hip or layout.miopen or layout.program)

    hip_files = _paths([hip_prefix], _HIP_VERSION_FILES)
    texts = machine.heads(_paths(prefixes, _ROCM_VERSION_FILES) + hip_files)
    rocm, prefixes = _nearest_rocm(prefixes, texts)

    ck_libraries = _ck_candidates(machine, layout, arch)
    real_paths = machine.real_paths(ck_libraries + _paths(prefixes, _COMPILERS))
    files = {
        "test_binary": layout.program,
        "miopen_library": layout.miopen,
        "ck_library": first_found(ck_libraries, real_paths),
    }
    digests = machine.digests(str(path) for path in files.values() if path)

    parts = {
        "rocm": rocm,
        "hip": _hip_version(hip_files, texts),
        "compiler": _compiler(machine, layout, _compilers_in(prefixes, real_paths)),
    }
    for part, path in files.items():
        if path:
            parts[part] = digests.get(str(path))
    return {part: value for part, value in parts.items() if value}


def find_kernel_db(machine: Machine, program: str, arch: str) -> str | None:
    """The path of the build's own kernel db for this arch, if it has one that MIOpen can open."""
    layout = find_layout(machine, program)
    folders = [layout.prefix / _DB_FOLDER]
    named_folder = machine.environment.get("MIOPEN_SYSTEM_DB_PATH")
    if named_folder:
        folders.insert(0, PurePath(os.path.abspath(named_folder)))
    for path, head in machine.heads(_paths(folders, (f"{arch}.kdb",))).items():
        if head.startswith(_SQLITE_HEADER):
            return path
    return None


def require_kernel_db(machine: Machine, path: StrPath) -> str:
    """The absolute path of the kernel db that the user named."""
    absolute = os.path.abspath(path)
    head = machine.heads([absolute]).get(absolute)
    if head is None:
        problem = "there is no such file, or it cannot be read"
        next_step = "Give --kdb an <arch>.kdb on the machine with the GPU, or leave it out."
    elif head.startswith(_SQLITE_HEADER):
        return absolute
    elif head.startswith("BZh"):
        problem = "it is a bzip2 archive, and MIOpen reads only an unpacked kernel db"
        unpack = f"bzip2 -dc {shlex.quote(os.fspath(path))} > unpacked.kdb"
        next_step = f"Run `{unpack}`, then pass --kdb unpacked.kdb."
    elif head.startswith("version https://git-lfs"):
        problem = "it is a Git LFS pointer, not the kernel db"
        next_step = "Run `git lfs pull` in its checkout, or leave --kdb out."
    elif head.startswith("outs:"):
        problem = "it is a DVC pointer, not the kernel db"
        next_step = "Run `dvc pull` in its checkout and name what that fetches, or leave --kdb out."
    else:
        problem = "it is not a SQLite file, so it is not a kernel db"
        next_step = f"Give --kdb the <arch>.kdb in the build's {_DB_FOLDER}, or leave it out."
    raise InputError(problem, next_step, file=path)


def _toolchain_prefixes(layout: Layout) -> list[PurePath]:
    """Nearest first. A build tree has no ROCm of its own, and links the one it was built with."""
    prefixes = [layout.prefix, layout.program.parent]
    if layout.hip:
        prefixes.append(prefix_of(layout.hip))
    return list(dict.fromkeys(prefixes))


def _nearest_rocm(
    prefixes: list[PurePath],
    texts: dict[str, str],
) -> tuple[str | None, list[PurePath]]:
    """Its version, and the prefixes that are not some other ROCm's, beyond it."""
    for position, prefix in enumerate(prefixes):
        for path in _paths([prefix], _ROCM_VERSION_FILES):
            if path in texts:
                return version_in(texts[path]), prefixes[: position + 1]
    return None, prefixes


def _hip_version(paths: list[str], texts: dict[str, str]) -> str | None:
    """As `hipconfig --version` spells it. That program would describe the ROCm in ROCM_PATH."""
    for path in paths:
        fields = dict(_HIP_VERSION_FIELD.findall(texts.get(path, "")))
        if not fields.keys() >= {"MAJOR", "MINOR", "PATCH"}:
            continue
        version = f"{fields['MAJOR']}.{fields['MINOR']}.{fields['PATCH']}"
        if "GITHASH" in fields:
            version += f"-{fields['GITHASH']}"
        return version
    return None


def _compilers_in(prefixes: list[PurePath], real_paths: dict[str, str]) -> list[str]:
    compilers = []
    for prefix in prefixes:
        for path in _paths([prefix], _COMPILERS):
            # A link that leads elsewhere, as /usr/bin/amdclang++ does, is some other ROCm's.
            if path in real_paths and PurePath(real_paths[path]).is_relative_to(prefix):
                compilers.append(path)
    return compilers


def _compiler(machine: Machine, layout: Layout, compilers: list[str]) -> str | None:
    """The compiler that signed the library; where that was stripped, the one that came with it."""
    commands = [["readelf", "--string-dump=.comment", str(layout.miopen or layout.program)]]
    commands += [[compiler, "--version"] for compiler in compilers]
    for output in machine.outputs(commands):
        match = _CLANG_VERSION.search(output or "")
        if match:
            return match[0].strip()
    return None


def _ck_candidates(machine: Machine, layout: Layout, arch: str) -> list[str]:
    """Where MIOpen looks for its CK library, in its order."""
    folders = []
    named_folder = machine.environment.get("MIOPEN_CK_LIB_PATH")
    if named_folder:
        folders.append(PurePath(named_folder))
    if layout.miopen:
        folders += [layout.miopen.parent, *loader_folders(machine, layout.program)]
    else:
        folders += [layout.program.parent, layout.prefix / "lib"]
    name = f"MIOpenCKGroupedConv_{arch}"
    return _paths(folders, (f"lib{name}.so", f"{name}.dll"))


def _paths(folders: list[PurePath], names: tuple[str, ...]) -> list[str]:
    paths = []
    for folder in folders:
        paths += [str(folder / name) for name in names]
    return paths
