"""Each command with the shipped gates, beside bzip2."""

import hashlib
import shlex
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import workspaces as ws
from measuring import Case, empty_the_cache

ROUND_TRIP = "bzip2 round trip"
UNPACK = "bzip2 -dc"
IMPORTS = "Python and its imports"


def cases(scratch: Path, pair: list[Path]) -> list[Case]:
    one = ws.verified(ws.build(scratch / "one", pair, ws.shipped(1)))
    two_entries = ws.verified(ws.build(scratch / "two-entries", pair, ws.two_entries(one)))
    every = ws.verified(ws.build(scratch / "every", pair, ws.shipped()))
    one_applied = ws.applied(one, scratch / "one-applied")
    every_applied = ws.applied(every, scratch / "every-applied")
    two = ws.build(scratch / "two", pair, ws.shipped(2))
    twenty = ws.build(scratch / "twenty", pair, ws.twenty())
    readings = [
        cold("cold plan, element-count gate", one, "plan", UNPACK),
        cold("cold plan, all shipped migrations", every, "plan", UNPACK),
        cold("check, element-count gate applied", one_applied, "check", UNPACK),
        cold("check, all shipped migrations applied", every_applied, "check", UNPACK),
        cold("check, all shipped migrations pending", every, "check", UNPACK),
        cold("check, 2 migrations and no test yet", two, "check", UNPACK),
        cold("diff after the element-count gate", one_applied, "diff", UNPACK),
        cold("diff after all shipped migrations", every_applied, "diff", UNPACK),
        *_question_cases(ws.build(scratch / "bare", pair, {})),
        cold("cold plan, 2 migrations", two, "plan", UNPACK),
    ]
    return [
        *_round_trips(scratch, pair),
        *_apply_cases("apply, element-count gate", one),
        *_apply_cases("apply, two entries", two_entries),
        *_apply_cases("apply, all shipped migrations", every),
        *(case for reading in readings for case in (unpacking(pair), reading)),
        cold("cold plan, 20 migrations", twenty, "plan", "cold plan, 2 migrations"),
        *_large_cases(scratch, pair),
    ]


def _round_trips(scratch: Path, pair: list[Path]) -> list[Case]:
    output = scratch / "baseline"
    output.mkdir()
    expected = digests(pair)

    def round_trip(tool: str, baseline: str | None) -> Case:
        steps = []
        for path in pair:
            source = shlex.quote(str(path))
            target = shlex.quote(str(output / path.name))
            steps.append(f"{tool} -dc {source} | {tool} -9 > {target}")
        command = ["sh", "-ec", "; ".join(steps)]
        return Case(f"{tool} round trip", command, baseline, check=lambda: agree(output, expected))

    cases = [round_trip("bzip2", None)]
    if shutil.which("lbzip2"):
        cases.append(round_trip("lbzip2", ROUND_TRIP))
    return cases


def _question_cases(root: Path) -> list[Case]:
    command = [*ws.MIGRATE, "-C", str(root)]

    def forget_the_draft() -> None:
        for path in (root / "migrations").iterdir():
            path.unlink()

    def require_only_rules() -> None:
        (draft,) = (root / "migrations").iterdir()
        if "entries = [" in draft.read_text():
            sys.exit(f"{draft} holds a list.")

    def drafting(name: str, gates: str) -> Case:
        new = [*command, "new", "A gate", "--from-log", str(ws.failing_log(root, gates))]
        return Case(name, new, UNPACK, forget_the_draft, require_only_rules)

    solver = "ConvHipImplicitGemmGroupWrwXdlops"
    return [
        Case("query, one solver", [*command, "query", "--solver", solver], UNPACK),
        drafting("draft the element-count gate", "ck-elements"),
        drafting("draft the ASM-GTC gate", "asm-gtc-bytes"),
    ]


def _large_cases(scratch: Path, pair: list[Path]) -> list[Case]:
    fleet = ws.build(scratch / "fleet", pair, ws.twenty(), ws.SIXTEEN_DBS)
    tenfold_pair = ws.ten_times(pair, scratch / "tenfold-pair")
    tenfold = ws.build(scratch / "tenfold", tenfold_pair, ws.shipped(1))
    warm = ["env", f"MIGRATOR_CACHE_DIR={scratch}/warm", *ws.MIGRATE, "-C", str(fleet), "status"]
    time.sleep(2)
    subprocess.run(warm, check=True, capture_output=True)
    return [
        imports(),
        Case("warm status, 16 DBs by 20 migrations", warm, IMPORTS, repeats=10),
        cold("cold plan, ten times the lines", tenfold, "plan", "cold plan, element-count gate"),
    ]


def _apply_cases(name: str, source: Path) -> list[Case]:
    root = source.with_name(f"{source.name}-run")
    expected = {file["file"]: file["after"] for file in ws.planned(source)["files"]}

    prepare = partial(ws.copy, source, root)

    def check() -> None:
        agree(root / "dbs", expected)

    command = [*ws.MIGRATE, "-C", str(root), "apply", "--all"]
    cases = [Case(name, ["env", "PATH=/nowhere", *command], ROUND_TRIP, prepare, check)]
    if shutil.which("lbzip2"):
        cases.append(Case(f"{name}, lbzip2 installed", command, ROUND_TRIP, prepare, check))
    return cases


def imports() -> Case:
    command = ["env", sys.executable, "-c", "import click, attrs, hashlib, json"]
    return Case(IMPORTS, command, repeats=10)


def unpacking(pair: list[Path]) -> Case:
    return Case(UNPACK, ["bzip2", "-dc", *map(str, pair)])


def cold(name: str, root: Path, verb: str, baseline: str | None) -> Case:
    return Case(name, [*ws.MIGRATE, "-C", str(root), verb], baseline, empty_the_cache)


def digests(archives: list[Path]) -> dict[str, str]:
    tool = shutil.which("lbzip2") or "bzip2"
    return {
        path.stem: hashlib.sha256(subprocess.check_output([tool, "-dc", path])).hexdigest()
        for path in archives
    }


def agree(folder: Path, expected: dict[str, str]) -> None:
    if digests(sorted(folder.glob("*.bz2"))) != expected:
        sys.exit(f"The archives in {folder} do not hold the expected text.")
