"""Debian's MIOpen on a stub device, as its `set_up.py` leaves it, and lines for it."""

import bz2
import os
import re
import sqlite3
import subprocess
import zlib
from contextlib import closing
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from kit import reference
from kit.needs import need
from kit.project import REPOSITORY, Result

GEMM = "GemmFwdRest"
CK = "ConvHipImplicitGemmGroupFwdXdlops"
WINOGRAD = "ConvBinWinogradRxSf3x2"
FOLDER = REPOSITORY / os.environ.get("MIGRATOR_REAL_MIOPEN", "build/real-miopen")
NEWEST_GTEST = FOLDER / "gtest"
NEWEST_DBS = FOLDER / "newest/usr/share/miopen/db"
CK_PREFIX = "ConvHipImplicitGemm"
KERNEL_TABLE = """CREATE TABLE kern_db (id INTEGER PRIMARY KEY, kernel_name TEXT, kernel_args TEXT,
    kernel_blob BLOB, kernel_hash TEXT, uncompressed_size INT)"""


def need_real_miopen():
    is_ready = (FOLDER / "package.txt").exists()
    need(is_ready, "Debian's MIOpen; run tests/real/real_miopen/set_up.py")


class RealMiopen:
    """The real test and driver. They start on a whole MI300X, with an assembler."""

    def __init__(self, monkeypatch):
        need_real_miopen()
        self.launcher = FOLDER / "launch"
        self.gtest = FOLDER / "miopen_gtest"
        self.driver = FOLDER / "MIOpenDriver"
        self._monkeypatch = monkeypatch
        for name in list(os.environ):
            if name.startswith("STUB_"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("MIOPEN_EXPERIMENTAL_GCN_ASM_PATH", str(FOLDER / "bin" / "assembler"))
        monkeypatch.setenv("MIOPEN_DRIVER_USE_GPU_REFERENCE", "0")

    def stub(self, **settings):
        """`stub(memory_mib=1024)` sets STUB_MEMORY_MIB."""
        for name, value in settings.items():
            self._monkeypatch.setenv(f"STUB_{name.upper()}", str(value))

    def verify(self, project, *arguments, code=0):
        return self._verify(project, "--gtest", self.gtest, *arguments, code=code)

    def verify_numerics(self, project, *arguments, code=0):
        return self._verify(project, "--driver", self.driver, *arguments, code=code)

    def _verify(self, project, *arguments, code):
        return project("verify", "--launcher", self.launcher, *arguments, code=code)

    def run_test(self, project, kernels=()):
        """StaticFDBSync on the project's gfx942130, with no help from migrator."""
        return self._run(project, kernels, {})[0]

    def cleaned_find_db(self, project):
        """What upstream's cleaner makes of it."""
        return self._run(project, (), {"MIOPEN_DBSYNC_CLEAN": "1"})[1]

    def _run(self, project, kernels, variables):
        with TemporaryDirectory() as system, TemporaryDirectory() as user:
            for kind in ("HIP.fdb", "db"):
                Path(system, f"gfx942130.{kind}.txt").write_text(project.read(kind))
            write_kdb(Path(system, "gfx942.kdb"), kernels)
            folders = {"MIOPEN_SYSTEM_DB_PATH": system, "MIOPEN_USER_DB_PATH": user}
            done = subprocess.run(
                [self.launcher, self.gtest, "--gtest_filter=*StaticFDBSync*"],
                env=os.environ | folders | variables,
                capture_output=True,
                text=True,
            )
            find = Path(system, "gfx942130.HIP.fdb.txt").read_text()
        return Result(done.returncode, done.stdout, done.stderr), find

    def wanted_kernels(self, project):
        """The file name and compiler arguments of each kernel that the test looks for."""
        log = self.run_test(project).out
        return set(re.findall(r'filename: "(.*?)" compile args: (.*)', log))


def write_kdb(path, kernels):
    """A kernel db that names these kernels, and holds no code."""
    with closing(sqlite3.connect(path)) as kdb, kdb:
        kdb.execute(KERNEL_TABLE)
        kdb.executemany("INSERT INTO kern_db VALUES (NULL, ?, ?, x'00', '', 1)", kernels)


class RealLines:
    """The lines of a real pair of files, to take samples from."""

    def __init__(self, folder, db="gfx942130"):
        self.texts = tuple(_unpack(*folder.glob(f"{db}.{kind}.txt*")) for kind in ("HIP.fdb", "db"))
        self.find = self.texts[0].splitlines()
        self._perf = {}
        for line in self.texts[1].splitlines():
            self._perf.setdefault(key_of(line), line)

    @cached_property
    def excerpt(self):
        """The texts with every shape that is near a size gate, and a few of the others."""
        return self.pair(filter(_is_in_excerpt, self.find), with_ck=True)

    def with_solver(self, solver):
        return [line for line in self.find if f"{solver}:" in line]

    def pair(self, find_lines, with_ck=False):
        """The texts of a find-db of these lines and of its perf-db."""
        find_lines = sorted(set(find_lines))
        perf_keys = {reference.describe(key_of(line))["perf_key"] for line in find_lines}
        perf_lines = [self._perf[key] for key in sorted(perf_keys & self._perf.keys())]
        return _text(find_lines, with_ck), _text(perf_lines, with_ck)


def key_of(line):
    return line.partition("=")[0]


def items_of(line):
    return line.partition("=")[2].split(";")


def _is_in_excerpt(line):
    """It goes by the key alone, so that two revisions of a DB give the same shapes."""
    key = key_of(line)
    return zlib.crc32(key.encode()) % 50 == 0 or reference.describe(key)["max_bytes"] >= 2**31


def _unpack(path):
    data = path.read_bytes()
    return (bz2.decompress(data) if path.suffix == ".bz2" else data).decode()


def _text(lines, with_ck):
    text = ""
    for line in lines:
        items = [item for item in items_of(line) if with_ck or not item.startswith(CK_PREFIX)]
        if items:
            text += f"{key_of(line)}={';'.join(items)}\n"
    return text


def receipt_logs(project):
    return project.logs("*.log")


def receipt_classes(project):
    (history,) = project("history", "--json", "--db", project.db).json["dbs"]
    return {receipt["class"] for receipt in history["receipts"]}
