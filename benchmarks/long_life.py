"""What grows over the years: receipts, migrations, and the largest clean-up so far."""

import hashlib
import json
import shutil
import subprocess
import sys
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import workspaces as ws
from everyday import IMPORTS, UNPACK, cold, imports, unpacking
from measuring import Case, empty_the_cache

from migrator.sample.generator import generate


def cases(scratch: Path, pair: list[Path]) -> list[Case]:
    return [
        *_receipt_cases(scratch, pair),
        *_clean_up_cases(scratch),
        _ledger_case(scratch, 100, None),
        _ledger_case(scratch, 200, "apply, 100 pending and 100 clean"),
        imports(),
        _oversize_case(scratch),
    ]


def _receipt_cases(scratch: Path, pair: list[Path]) -> list[Case]:
    verified = ws.verified(ws.build(scratch / "verified", pair, ws.shipped()))
    one = ws.applied(verified, scratch / "1-receipt")
    cases = [cold("check, 1 receipt", one, "check", None)]
    for count in (20, 100):
        root = ws.copy(one, scratch / f"{count}-receipts")
        _repeat_the_receipt(root, count)
        cases.append(cold(f"check, {count} receipts", root, "check", cases[0].name))
    return cases


def _repeat_the_receipt(root: Path, count: int) -> None:
    """As if the simulator had run on each night before."""
    (folder,) = root.glob("dbs/state/*/receipts/*")
    statement = json.loads((folder / "receipt.json").read_text())
    time = datetime.now()
    for _ in range(count - 1):
        time -= timedelta(days=1)
        statement["predicate"]["time"] = f"{time:%Y-%m-%dT%H:%M:%S.%fZ}"
        data = json.dumps(statement).encode()
        name = f"{time:%Y%m%dT%H%M%S}-{hashlib.sha256(data).hexdigest()[:12]}"
        shutil.copytree(folder, folder.with_name(name))
        (folder.with_name(name) / "receipt.json").write_bytes(data)
    (history,) = json.loads(ws.migrate(root, "history", "--json"))["dbs"]
    assert [receipt["class"] for receipt in history["receipts"]] == ["simulated"] * count


def _clean_up_cases(scratch: Path) -> list[Case]:
    """Upstream's drop of eleven solvers, on a simulated build that rejects them."""
    pair = sorted(ws.REAL_DBS.glob("cleanups/drop-eleven-solvers/*.bz2"))
    if not pair:
        print("The clean-up is left out: it needs the real DBs.", file=sys.stderr)
        return []
    example = (ws.REPOSITORY / "docs/examples/cleanups/drop-eleven-solvers.toml").read_text()
    migration = f'title = "A clean-up"\n{example[example.index("[[op]]") :]}'
    pending = ws.build(scratch / "pending", pair, {"0001_eleven.toml": migration})
    ws.commit(pending)
    root = scratch / "clean-up"
    command = [*ws.MIGRATE, "-C", str(root)]
    verify = ["env", "MIGRATOR_SIMULATOR_GATES=eleven-solvers", *command, "verify", "--simulate"]

    def stored() -> str:
        return f"{_bytes_in(root / 'dbs/state'):,} bytes of state"

    return [
        unpacking(pair),
        Case("verify, the clean-up", [*verify, "--all"], UNPACK, partial(ws.copy, pending, root)),
        Case("apply, the clean-up", [*command, "apply", "--all"], UNPACK, check=stored),
        unpacking(pair),
        cold("check, the clean-up", root, "check", UNPACK),
        cold("diff, the clean-up", root, "diff", UNPACK),
    ]


def _ledger_case(scratch: Path, count: int, baseline: str | None) -> Case:
    """On a small synthetic DB, `apply` records the clean migrations and refuses the rest."""
    migrations = {}
    for number in range(count):
        when = f"n + {number} > 0"
        migrations[f"{number:04}_pending.toml"] = ws.drop(solvers="GemmFwdRest", when=when)
        migrations[f"{number:04}_clean.toml"] = ws.drop(when=f"n == {10**6 + number}")
    source = ws.build(scratch / f"ledger-{count}", [], migrations)
    for name, text in generate(ws.DB, 300).items():
        (source / "dbs" / name).write_bytes(text)
    root = source.with_name(f"{source.name}-run")
    return Case(
        f"apply, {count} pending and {count} clean",
        [*ws.MIGRATE, "-C", str(root), "apply", "--all"],
        baseline,
        partial(ws.copy, source, root),
        lambda: f"{_bytes_in(root / 'dbs/state' / ws.DB.base / 'ledger'):,} bytes of ledger",
        exit_code=3,
    )


def _oversize_case(scratch: Path) -> Case:
    root = ws.build(scratch / "oversize", [], ws.shipped(1))
    subprocess.run(["truncate", "-s", "3G", root / "dbs" / ws.DB.hip_find_file], check=True)
    command = [*ws.MIGRATE, "-C", str(root), "plan"]
    return Case("plan refuses a 3 GiB file", command, IMPORTS, empty_the_cache, exit_code=2)


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
