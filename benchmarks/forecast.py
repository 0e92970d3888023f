"""`forecast` beside its bare tests: Debian's newest MIOpen on that release's own DBs."""

import os
import shlex
import sys
from functools import partial
from pathlib import Path

import workspaces as ws
from measuring import Case

from migrator.dbfiles.names import parse_db_name
from migrator.forecasting import device

GTEST = ws.REAL_MIOPEN / "gtest"
DBS = ("gfx942130", "gfx90a68", "gfx90878")
BARE = "the bare tests of 3 DBs, one after another"
ONE = "forecast, gfx942130 alone"


def cases(scratch: Path) -> list[Case]:
    if not ws.RELEASE_DBS.is_dir():
        sys.exit("Run tests/real/real_miopen/set_up.py.")
    root = ws.build(scratch / "work", [], {}, ())
    for db in DBS:
        for file in (f"{db}.HIP.fdb.txt", f"{db}.db.txt"):
            (root / "dbs" / file).symlink_to(ws.RELEASE_DBS / file)
    gated = scratch / "gated"
    gated.write_text(f'#!/bin/sh\nMIGRATOR_DEVICE_MEMORY={2**30} exec {GTEST} "$@"\n')
    gated.chmod(0o755)
    forecast = [*ws.MIGRATE, "-C", str(root), "forecast", "--gtest"]
    copy = scratch / "copy"
    draft = [*ws.MIGRATE, "-C", str(copy), "forecast", "--gtest", str(gated), "--draft", "Gate"]
    return [
        Case(BARE, ["sh", "-c", "; ".join(_bare_test(db, scratch) for db in DBS)], exit_code=1),
        Case("forecast, 3 DBs", [*forecast, str(GTEST)], BARE),
        Case(ONE, [*forecast, str(GTEST), "--db", DBS[0]]),
        Case("forecast --draft, 3 DBs", draft, BARE, partial(ws.copy, root, copy)),
    ]


def _bare_test(db: str, scratch: Path) -> str:
    """It fails, since the kernel db is empty."""
    name = parse_db_name(db)
    assert name
    folder = scratch / db
    folder.mkdir()
    for path in (scratch / "work/dbs").glob(f"{db}.*"):
        (folder / path.name).symlink_to(path)
    ws.write_empty_kdb(folder / f"{name.arch}.kdb")
    variables = device.variables(device.library(), name, 64 * 2**30)
    variables |= {"MIOPEN_SYSTEM_DB_PATH": str(folder), "MIOPEN_USER_DB_PATH": f"{folder}/user"}
    settings = [f"{key}={value}" for key, value in variables.items() if value is not None]
    test = ["env", *settings, os.fspath(GTEST), "--gtest_filter=*StaticFDBSync*"]
    return f"{shlex.join(test)} > {folder}/log 2>&1"
