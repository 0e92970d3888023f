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
    if arch.startswith(("gfx10", "gfx11", "gfx120")):
        return 2
    return 1


def plain_arch(text: str) -> str:
    """`gfx942` from `GFX942:sramecc+:xnack-`."""
    return text.strip().lower().partition(":")[0]


@frozen
class DbName:
    """The name of a DB, such as `gfx942130`, and the device that it stands for.

    `cu` is the physical count, as device probes report it. A name may carry none.
    """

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
        if self.cu:
            return f"a {self.arch} with {self.cu} CUs"
        return f"a {self.arch}"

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
    if hexadecimal:
        return DbName(base, arch, int(hexadecimal, 16))
    return DbName(base, arch, None)


def is_find_file(name: str) -> bool:
    return name.endswith(".fdb.txt")


def is_sqlite(path: Path) -> bool:
    return path.name.removesuffix(".bz2").endswith(".db")


def system_file(file_name: str) -> tuple[DbName, str] | None:
    """The DB that a file belongs to, and the name under which MIOpen reads its text."""
    match = _SYSTEM_FILE.fullmatch(file_name)
    if not match:
        return None
    base, ending = match.groups()
    name = parse_db_name(base)
    if not name:
        return None
    if ending == "db":
        return name, name.perf_file
    return name, f"{name.base}.{ending}"


def user_file(file_name: str) -> tuple[DbName, str] | None:
    """The DB that a user DB file hides, and the run-time name of the file that it hides."""
    match = _USER_FILE.fullmatch(file_name)
    if not match:
        return None
    base, backend, is_find_db = match.groups()
    if is_find_db:
        return system_file(f"{base}.{backend}.fdb.txt")
    return system_file(f"{base}.db.txt")


@frozen
class DbFiles:
    """One DB on disk. `paths` maps run-time names to files."""

    name: DbName
    paths: dict[str, Path]


def discover(folder: Path) -> list[DbFiles]:
    found: dict[DbName, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file_name in sorted(os.listdir(folder)):
        known = system_file(file_name)
        if known:
            name, runtime_name = known
            found[name][runtime_name].append(folder / file_name)
    dbs = []
    for name in sorted(found, key=lambda name: (len(name.arch), name.base)):
        paths = {}
        for runtime_name, candidates in found[name].items():
            paths[runtime_name] = _only(candidates)
        dbs.append(DbFiles(name, paths))
    return dbs


def _only(paths: list[Path]) -> Path:
    # MIOpen reads text by default, so a SQLite file beside a text one is a left-over.
    text_files = [path for path in paths if not is_sqlite(path)]
    first, *others = text_files or paths
    if others:
        raise InputError(
            f"it lies beside {others[0].name}, and only one can be the DB",
            "Move the stale one out of the folder.",
            file=first,
        )
    return first
