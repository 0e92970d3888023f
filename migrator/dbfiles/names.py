"""DB names, and finding the DBs in a folder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from attrs import frozen

from migrator.errors import InputError

ARCH = r"gfx(?:[89][0-9a-f]{2}|1[0-9a-f]{3})"
TEXT_ENDINGS = (".txt", ".txt.bz2")
_BASE = re.compile(rf"({ARCH})(?:_([0-9]{{1,4}})|([0-9a-f]{{0,4}}))")
_SYSTEM_FILE = re.compile(r"(gfx\w+)\.((?:HIP|OpenCL)\.fdb\.txt|db\.txt|db)(?:\.bz2)?")
_USER_FILE = re.compile(r"(gfx\w+)\.(HIP|OpenCL)(?:\.(?!.*fusion\.).+)?\.u(f?)db\.txt")
_DB_LIKE = re.compile(r"(?i)\W*gfx.*[._]u?f?db\b.*")
# MIOpen's own side files and other kinds of DB, and what people, git and DVC leave.
_NO_DB = re.compile(r"^\.|\.fusion\.|\.(?:time|lock|bak|orig|dvc)$|~$")
_FEATURES = re.compile(r"_(?:no)?(?:xnack|sramecc)")
# MIOpen gives an MI308, or a partition, the DB of a whole MI300X.
_SMALL_GFX942 = 80
_WHOLE_GFX942 = 304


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
    def test_parameter(self) -> str:
        """The line by which StaticFDBSync's source lists this DB."""
        return f'std::make_pair("{self.arch}", {self.hip_count or 0})'

    @property
    def machine(self) -> str:
        if self.cu:
            return f"a {self.arch} with {self.cu} CUs"
        return f"a {self.arch}"

    def matches(self, pattern: str) -> bool:
        """A pattern is a glob for the arch, or any whole name of this GPU."""
        named = parse_db_name(pattern)
        return fnmatchcase(self.arch, pattern) or (named is not None and self.is_same_gpu(named))

    def is_same_gpu(self, other: "DbName") -> bool:
        """`gfx1201_32` and `gfx120140` are. A name with no count stands for any of its arch."""
        return self.arch == other.arch and (self.cu == other.cu or None in (self.cu, other.cu))

    def own_name_for(self, text: str) -> str:
        """A file's name as it is now, if `text` is one under another name of this GPU."""
        known = system_file(text)
        if not known or not self.is_same_gpu(known[0]):
            return text
        return self.base + text.removeprefix(known[0].base)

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


def looks_like_a_db(file_name: str) -> bool:
    """True of every DB's file, and of one whose name has a mistake."""
    return bool(_DB_LIKE.fullmatch(file_name)) and not _NO_DB.search(file_name)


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
    """The GPU that a user DB file is for, and the run-time name of the file that it hides.

    Tuning results are also passed around under a system DB's names.
    """
    plain_name = _FEATURES.sub("", file_name)
    match = _USER_FILE.fullmatch(plain_name)
    if not match:
        return system_file(plain_name)
    base, backend, is_find_db = match.groups()
    if is_find_db:
        return system_file(f"{base}.{backend}.fdb.txt")
    return system_file(f"{base}.db.txt")


def nearest_db(gpu: DbName, dbs: Iterable[DbName]) -> DbName | None:
    """The DB that MIOpen loads on a GPU: its own, or that of its arch with the nearest count."""
    cu = gpu.cu or 0
    if gpu.arch == "gfx942" and cu <= _SMALL_GFX942:
        cu = _WHOLE_GFX942

    def distance(db: DbName) -> tuple[bool, bool, int]:
        return db != gpu, not db.is_same_gpu(gpu), abs((db.cu or cu) - cu)

    return min((db for db in dbs if db.arch == gpu.arch), key=distance, default=None)


@frozen
class DbFiles:
    """One DB on disk. `paths` maps run-time names to files."""

    name: DbName
    paths: dict[str, Path]


def db_names(folder: Path) -> set[DbName]:
    return {known[0] for known in map(_stands_for, os.listdir(folder)) if known}


def discover(folder: Path) -> list[DbFiles]:
    found: dict[DbName, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file_name in sorted(os.listdir(folder)):
        known = _stands_for(file_name)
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


def _stands_for(file_name: str) -> tuple[DbName, str] | None:
    """A file that DVC has not fetched is not lost."""
    return system_file(file_name.removesuffix(".dvc"))


def _only(paths: list[Path]) -> Path:
    paths = [path for path in paths if path.suffix != ".dvc"] or paths[:1]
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
