"""DB names, and finding the DBs in a folder."""

import os
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

from attrs import frozen

from migrator.errors import InputError

ARCH = r"gfx(?:[89][0-9a-f]{2}|1[0-9a-f]{3})"
_BASE = re.compile(rf"({ARCH})(?:_([0-9]{{1,4}})|([0-9a-f]{{0,4}}))")
_SYSTEM_FILE = re.compile(r"(gfx\w+)\.((?:HIP|OpenCL)\.fdb\.txt|db\.txt|db)(?:\.bz2)?")
_USER_FILE = re.compile(r"(gfx\w+)\.(HIP|OpenCL)(?:\.[^.]+)?\.u(f?)db\.txt")


def cus_per_multiprocessor(arch: str) -> int:
    """HIP counts work-group processors on RDNA, and each holds two CUs."""
    return 2 if arch.startswith(("gfx10", "gfx11", "gfx120")) else 1


def plain_arch(text: str) -> str:
    """`gfx942` from `GFX942:sramecc+:xnack-`."""
    return text.strip().lower().partition(":")[0]


@frozen
class DbName:
    """`cu` is the physical count, as device probes report it. A name may carry none."""

    base: str
    arch: str
    cu: int | None

    @property
    def hip_count(self) -> int | None:
        return self.cu and self.cu // cus_per_multiprocessor(self.arch)

    @property
    def perf_file(self) -> str:
        return f"{self.base}.db.txt"

    @property
    def hip_find_file(self) -> str:
        return f"{self.base}.HIP.fdb.txt"

    @property
    def machine(self) -> str:
        return f"a {self.arch} with {self.cu} CUs" if self.cu else f"a {self.arch}"

    def matches(self, pattern: str) -> bool:
        """A pattern is a glob for the arch, or a whole base name."""
        return pattern == self.base or fnmatchcase(self.arch, pattern)

    def is_owned_by(self, arch: str, cu: int) -> bool:
        return arch == self.arch and self.cu in (cu, None)


def parse_db_name(base: str) -> DbName | None:
    match = _BASE.fullmatch(base)
    if not match:
        return None
    arch, decimal, hexadecimal = match.groups()
    if decimal:
        return DbName(base, arch, int(decimal) * cus_per_multiprocessor(arch))
    return DbName(base, arch, int(hexadecimal, 16) if hexadecimal else None)


def is_find_file(name: str) -> bool:
    return name.endswith(".fdb.txt")


def is_sqlite(path: Path) -> bool:
    return path.name.removesuffix(".bz2").endswith(".db")


def system_file(file_name: str) -> tuple[DbName, str] | None:
    """The DB that a file belongs to, and the name under which MIOpen reads its text."""
    match = _SYSTEM_FILE.fullmatch(file_name)
    name = match and parse_db_name(match[1])
    if not match or not name:
        return None
    return name, name.perf_file if match[2] == "db" else f"{name.base}.{match[2]}"


def user_file(file_name: str) -> tuple[DbName, str] | None:
    """The DB that a user DB file hides, and the run-time name of the file that it hides."""
    match = _USER_FILE.fullmatch(file_name)
    return match and system_file(
        f"{match[1]}.{match[2]}.fdb.txt" if match[3] else f"{match[1]}.db.txt"
    )


@frozen
class DbFiles:
    """One DB on disk. `paths` maps run-time names to files."""

    name: DbName
    paths: dict[str, Path]


def discover(folder: Path) -> list[DbFiles]:
    found: dict[DbName, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file_name in sorted(os.listdir(folder)):
        if known := system_file(file_name):
            found[known[0]][known[1]].append(folder / file_name)
    return [
        DbFiles(name, {runtime_name: _only(paths) for runtime_name, paths in found[name].items()})
        for name in sorted(found, key=lambda name: (len(name.arch), name.base))
    ]


def _only(paths: list[Path]) -> Path:
    # MIOpen reads text by default, so a SQLite file beside a text one is a left-over.
    first, *others = [path for path in paths if not is_sqlite(path)] or paths
    if others:
        raise InputError(
            f"it lies beside {others[0].name}, and only one can be the DB",
            "Move the stale one out of the folder.",
            file=first,
        )
    return first
