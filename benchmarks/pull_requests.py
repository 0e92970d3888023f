"""The CI job of a PR, on all the DBs of a ROCm release, after a year of migrations."""

import shutil
import subprocess
import sys
from pathlib import Path

import workspaces as ws
from measuring import Case, empty_the_cache

UNPACK_ALL = "U: bzip2 -dc of every DB, two at a time"
APPLY_AMONG_FEW = "a PR that applies a gate to one DB, 2 others"
_APPLIED_GATE = "0001_ck_wrw_element_count.toml"
_NEW_GATE = "0002_ck_byte_span.toml"
_FEW = ("gfx90878", "gfx90a68", "gfx942130")
_MIGRATIONS = 40


def cases(scratch: Path) -> list[Case]:
    if not ws.RELEASE_DBS.is_dir():
        sys.exit("Run tests/real/real_miopen/set_up.py.")
    _prepare(scratch)
    archives = sorted((scratch / "year/dbs").glob("*.bz2"), key=lambda path: -path.stat().st_size)
    two_at_a_time = 'printf "%s\\0" "$@" | xargs -0 -n 1 -P 2 bzip2 -dc'
    unpack = Case(UNPACK_ALL, ["sh", "-c", two_at_a_time, "sh", *map(str, archives)])
    return [
        unpack,
        _job("a PR that touches no DB, migration or state", scratch / "unrelated", UNPACK_ALL),
        _job("a PR that adds one gate", scratch / "new-gate", UNPACK_ALL)._replace(exit_code=1),
        unpack,
        _job(APPLY_AMONG_FEW, scratch / "apply-among-few", UNPACK_ALL),
        _job("a PR that applies a gate to one DB, all others", scratch / "apply", APPLY_AMONG_FEW),
    ]


def _job(name: str, root: Path, baseline: str) -> Case:
    report = root.with_suffix(".md")
    command = [*ws.MIGRATE, "-C", str(root), "check", "--base", "HEAD^", "--report", str(report)]

    def size() -> str:
        return f"a report of {report.stat().st_size:,} bytes"

    return Case(name, command, baseline, empty_the_cache, size)


def _prepare(scratch: Path) -> None:
    year = _after_a_year(scratch / "year")
    unrelated = _branch(year, scratch / "unrelated")
    (unrelated / "NOTES.md").write_text("Nothing to do with the DBs.\n")
    new_gate = _branch(year, scratch / "new-gate")
    (new_gate / "migrations" / _NEW_GATE).write_text(ws.shipped()[_NEW_GATE])
    applied = _branch(year, scratch / "apply")
    _as_far_as_confirmed(applied, "verify", "--simulate", "--db", ws.DB.base)
    ws.migrate(applied, "apply", _APPLIED_GATE, "--db", ws.DB.base)

    few = _with_few_dbs(year, scratch / "apply-among-few")
    ws.commit(few)
    shutil.copytree(_with_few_dbs(applied, scratch / "few"), few, dirs_exist_ok=True)
    for root in (unrelated, new_gate, applied, few):
        ws.commit(root)


def _after_a_year(root: Path) -> Path:
    """Shipped gates that are applied on simulated evidence, and made-up ones, some waiting."""
    shipped = ws.shipped()
    early = {name: text for name, text in shipped.items() if name not in (_APPLIED_GATE, _NEW_GATE)}
    shutil.rmtree(root, ignore_errors=True)
    ws.build(root, [], early, _db_names())
    for path in ws.RELEASE_DBS.glob("gfx*db.txt"):
        with (root / "dbs" / f"{path.name}.bz2").open("wb") as archive:
            subprocess.run(["lbzip2", "-9", "-c", path], stdout=archive, check=True)
    _as_far_as_confirmed(root, "verify", "--simulate", "--all")
    later = {_APPLIED_GATE: shipped[_APPLIED_GATE]}
    for number in range(len(early) + 1, _MIGRATIONS):
        when = f"max_bytes > 2**{number // 2 + 28} and groups % 2 == {number % 2}"
        later[f"{number + 2:04}_more.toml"] = ws.drop(solvers="ConvDirectNaiveConvWrw", when=when)
    for name, text in later.items():
        (root / "migrations" / name).write_text(text)
    _as_far_as_confirmed(root, "apply", "--all")
    return root


def _db_names() -> tuple[str, ...]:
    return tuple({path.name.partition(".")[0] for path in ws.RELEASE_DBS.glob("gfx*db.txt")})


def _as_far_as_confirmed(root: Path, *arguments: str) -> None:
    done = subprocess.run([*ws.MIGRATE, "-C", str(root), *arguments], capture_output=True)
    if done.returncode not in (0, 1, 3):
        sys.exit(done.stderr.decode())


def _branch(source: Path, root: Path) -> Path:
    ws.commit(ws.copy(source, root))
    return root


def _with_few_dbs(source: Path, root: Path) -> Path:
    def left_out(folder: str, names: list[str]) -> list[str]:
        others = [name for name in names if name.startswith("gfx") and not name.startswith(_FEW)]
        return [".git", *others]

    shutil.rmtree(root, ignore_errors=True)
    return shutil.copytree(source, root, ignore=left_out)
