"""The workspaces that the benchmark measures."""

import bz2
import gzip
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import product
from pathlib import Path

import tomli_w

from migrator.dbfiles.names import DbName
from migrator.rules.known import known_gates
from migrator.sample.generator import generate

MIGRATE = [sys.executable, "-m", "migrator"]
REPOSITORY = Path(__file__).resolve().parents[1]
REAL_DBS = REPOSITORY / os.environ.get("MIGRATOR_REAL_DBS", "../shared/data")
REAL_PAIR = REAL_DBS / "gfx942"
REAL_MIOPEN = REPOSITORY / os.environ.get("MIGRATOR_REAL_MIOPEN", "build/real-miopen")
RELEASE_DBS = REAL_MIOPEN / "newest/usr/share/miopen/db"
DB = DbName("gfx942130", "gfx942", 304)
SIXTEEN_DBS = (
    "gfx900_56",
    "gfx906_60",
    "gfx90878",
    "gfx90a68",
    "gfx90a6e",
    "gfx942130",
    "gfx942e4",
    "gfx950100",
    "gfx1030_36",
    "gfx110060",
    "gfx110136",
    "gfx110220",
    "gfx115128",
    "gfx120020",
    "gfx120140",
    "gfx1250100",
)
_MORE_SOLVERS = (
    "ConvBinWinogradRxSf3x2",
    "ConvDirectNaiveConvWrw",
    "GemmFwdRest",
    "ConvHipImplicitGemmGroupFwdXdlops",
)
_MORE_RULES = (
    "max_bytes > 2**35",
    "dtype == 'BF16' and x_elements > 2**33",
    "groups > 1 and y_bytes > 2**34",
)


def source_pair(scratch: Path, generated_lines: int) -> tuple[list[Path], str]:
    """The real gfx942 pair if it is at hand, or else a synthetic one. The find-db comes first."""
    if REAL_PAIR.is_dir():
        return sorted(REAL_PAIR.glob("*.bz2")), "the real gfx942 pair"
    for name, text in generate(DB, generated_lines).items():
        (scratch / f"{name}.bz2").write_bytes(bz2.compress(text))
    description = f"a synthetic pair of about {generated_lines:,} find lines"
    return sorted(scratch.glob("*.bz2")), description


def shipped(count: int | None = None) -> dict[str, str]:
    return {path.name: path.read_text() for path in known_gates()[:count]}


def twenty() -> dict[str, str]:
    migrations = shipped()
    for number, (solver, when) in enumerate(product(_MORE_SOLVERS, _MORE_RULES), 9):
        migrations[f"{number:04}_more.toml"] = drop(solvers=solver, when=when)
    return migrations


def two_entries(element_gate: Path) -> dict[str, str]:
    """The first and the last entry that the element-count gate removes."""
    entries = []
    for change in planned(element_gate)["changes"]:
        if change["file"] == DB.hip_find_file:
            entries.append({"key": change["key"], "solver": change["solver"]})
    return {"0001_two.toml": drop(entries=[entries[0], entries[-1]])}


def build(
    root: Path, pair: list[Path], migrations: dict[str, str], dbs: tuple[str, ...] = (DB.base,)
) -> Path:
    (root / "dbs").mkdir(parents=True)
    (root / "migrations").mkdir()
    for base in dbs:
        for path in pair:
            shutil.copyfile(path, root / "dbs" / path.name.replace(DB.base, base))
    for name, text in migrations.items():
        (root / "migrations" / name).write_text(text)
    memory = "".join(f"[db.{base}]\nmemory_bytes = {192 << 30}\n" for base in dbs)
    (root / "migrate.toml").write_text(f'format = 1\n[evidence]\naccept = ["simulated"]\n{memory}')
    return root


def verified(root: Path) -> Path:
    migrate(root, "verify", "--simulate", "--all")
    return root


def failing_log(root: Path, gates: str) -> Path:
    """The test's output on a simulated build that has these gates."""
    subprocess.run(
        [*MIGRATE, "-C", str(root), "verify", "--simulate", "--all"],
        env=os.environ | {"MIGRATOR_SIMULATOR_GATES": gates},
        check=True,
        capture_output=True,
    )
    (receipt,) = root.glob("dbs/state/*/receipts/*")
    kept = root / f"{gates}.log"
    parts = [receipt / "before.log.gz", *sorted(receipt.glob("before.log.*.gz"))]
    kept.write_bytes(b"".join(gzip.decompress(part.read_bytes()) for part in parts))
    shutil.rmtree(root / "dbs/state")
    return kept


def copy(source: Path, root: Path) -> Path:
    shutil.rmtree(root, ignore_errors=True)
    return shutil.copytree(source, root)


def applied(source: Path, root: Path) -> Path:
    """In a git repository whose HEAD is the state before the apply."""
    commit(copy(source, root))
    migrate(root, "apply", "--all")
    return root


def commit(root: Path) -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for arguments in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Base"]):
        subprocess.run(["git", *arguments], cwd=root, check=True)


def ten_times(pair: list[Path], folder: Path) -> list[Path]:
    """Ten copies of each line, told apart by the key's bias field."""
    folder.mkdir()
    bias = re.compile(rb"(?m)^([^=\n]*[-x])0(?=-N|x[0-9]+xN)")
    for path in pair:
        pieces = bias.sub(b"\\1\0", bz2.decompress(path.read_bytes()))
        with (folder / path.name).open("wb") as output:
            packer = subprocess.Popen(
                [shutil.which("lbzip2") or "bzip2", "-9"], stdin=subprocess.PIPE, stdout=output
            )
            assert packer.stdin
            packer.stdin.writelines(pieces.replace(b"\0", b"%d" % copy) for copy in range(10))
            packer.communicate()
    return sorted(folder.iterdir())


def write_empty_kdb(path: Path) -> None:
    with closing(sqlite3.connect(path)) as kdb:
        kdb.execute(
            "CREATE TABLE kern_db (id INTEGER PRIMARY KEY, kernel_name TEXT, kernel_args TEXT,"
            " kernel_blob BLOB, kernel_hash TEXT, uncompressed_size INT)"
        )


def planned(root: Path) -> dict:
    return json.loads(migrate(root, "plan", "--json"))["dbs"][0]["delta"]


def migrate(root: Path, *arguments: str) -> bytes:
    return subprocess.run(
        [*MIGRATE, "-C", str(root), *arguments], check=True, capture_output=True
    ).stdout


def drop(**selector: object) -> str:
    return tomli_w.dumps({"title": "A gate", "op": [{"kind": "drop", **selector}]})
