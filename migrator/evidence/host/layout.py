"""Where a build lies: its program, the libraries that it loads, and their prefixes."""

import os
import re
from functools import lru_cache
from pathlib import PurePath

from attrs import frozen

from migrator.evidence.host.machine import Machine

# Where there is a private library it has the solvers, and the public one only wraps it.
_MIOPEN_LIBRARIES = ("libMIOpen_private.so", "libMIOpen.so")
_MIOPEN_DLLS = ("MIOpen_private.dll", "MIOpen.dll")
_HIP_LIBRARIES = ("libamdhip64.so",)

# A row of `ldd`. A preloaded library has no `name =>`.
_LOADED_LIBRARY = re.compile(r"^\s*(?:\S+ => )?(.+) \(0x[0-9a-f]+\)$", re.MULTILINE)

_FOLDERS_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec")
_DEEPEST_FOLDER = 3  # As in Debian's libexec/rocm/libmiopen1-tests.


@frozen
class Layout:
    """The real paths of a program, and of the MIOpen and HIP libraries that it loads.

    A library is None where it cannot be seen, as when the program is a script.
    """

    program: PurePath
    miopen: PurePath | None
    hip: PurePath | None

    @property
    def prefix(self) -> PurePath:
        """The installation, artifact or build tree that the solvers come from."""
        return prefix_of(self.miopen or self.program)


@lru_cache(maxsize=4)
def find_layout(machine: Machine, program: str) -> Layout:
    # The loader starts from the real file, and `ldd` from the path that it is given.
    real_program = PurePath(machine.real_paths([program]).get(program, program))
    loaded = _LOADED_LIBRARY.findall(machine.output("ldd", str(real_program)) or "")
    miopen = _among(loaded, _MIOPEN_LIBRARIES)
    hip = _among(loaded, _HIP_LIBRARIES)
    if not loaded:
        miopen = _dll_candidates(machine, real_program)
    real_paths = machine.real_paths(miopen + hip)
    return Layout(real_program, first_found(miopen, real_paths), first_found(hip, real_paths))


def prefix_of(file: PurePath) -> PurePath:
    """The folder that holds the file's `bin` or `lib`; failing that, the file's own folder."""
    for folder in file.parents[:_DEEPEST_FOLDER]:
        if folder.name in _FOLDERS_OF_A_PREFIX:
            return folder.parent
    return file.parent


def loader_folders(machine: Machine, program: PurePath) -> list[PurePath]:
    """The folders in which the environment tells the loader to look for libraries."""
    variable = "LD_LIBRARY_PATH"
    if program.suffix.lower() == ".exe":
        variable = "PATH"
    folders = machine.environment.get(variable, "").split(os.pathsep)
    return [PurePath(folder) for folder in folders if folder]


def first_found(candidates: list[str], real_paths: dict[str, str]) -> PurePath | None:
    for candidate in candidates:
        if candidate in real_paths:
            return PurePath(real_paths[candidate])
    return None


def _among(loaded: list[str], names: tuple[str, ...]) -> list[str]:
    """The loaded libraries that have these names, in any version, in the order of the names."""
    paths = []
    for name in names:
        paths += [path for path in loaded if PurePath(path).name.startswith(name)]
    return paths


def _dll_candidates(machine: Machine, program: PurePath) -> list[str]:
    candidates = []
    for folder in [program.parent, *loader_folders(machine, program)]:
        candidates += [str(folder / name) for name in _MIOPEN_DLLS]
    return candidates
