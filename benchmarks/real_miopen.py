"""Beside MIOpen's own test and cleaner: Debian's build, on the stub device."""

import bz2
import json
import os
import re
import shlex
import sys
from functools import partial
from pathlib import Path

import workspaces as ws
from everyday import cold
from measuring import Case

from migrator.dbfiles.keys import perf_key_of

FOLDER = ws.REAL_MIOPEN
BUILD = ["--launcher", str(FOLDER / "launch"), "--gtest", str(FOLDER / "miopen_gtest")]
BARE = "one run of the test"
PEER = "the cleaner, its confirming run and bzip2"
SPOILED = 300
WINOGRAD = "ConvBinWinogradRxSf3x2"


def cases(scratch: Path, pair: list[Path]) -> list[Case]:
    if not (ws.REAL_PAIR.is_dir() and (FOLDER / "package.txt").exists()):
        sys.exit("Set MIGRATOR_REAL_DBS, and run tests/real/real_miopen/set_up.py.")
    os.environ["MIOPEN_EXPERIMENTAL_GCN_ASM_PATH"] = str(FOLDER / "bin/assembler")
    return [*_red_cases(scratch, pair), *_repair_cases(scratch, pair)]


def _red_cases(scratch: Path, pair: list[Path]) -> list[Case]:
    """This build has no CK, so it fails every CK entry, whichever gate is verified."""
    gate = ws.drop(solvers="GemmFwdRest", when=f"workspace > {2**30 * 85 // 100}")
    red = ws.build(scratch / "red", pair, {"0001_gemm.toml": gate})
    os.environ["STUB_MEMORY_MIB"] = "1024"
    ws.migrate(red, "verify", *BUILD)
    del os.environ["STUB_MEMORY_MIB"]
    ws.migrate(red, "apply", "--all")
    quiet = ws.verified(ws.build(scratch / "quiet", pair, ws.shipped(1)))
    ws.migrate(quiet, "apply", "--all")
    red_case = cold("check, a receipt full of failures", red, "check", "check, a quiet receipt")
    return [
        cold("check, a quiet receipt", quiet, "check", None),
        red_case._replace(check=lambda: f"{_receipt(red)['before'][0]['failing']:,} failures"),
    ]


def _repair_cases(scratch: Path, pair: list[Path]) -> list[Case]:
    find, perf = map(_without_ck, pair)
    texts = scratch / "texts"
    texts.mkdir()
    for path, text in zip(pair, (find, _spoiled(perf, find)), strict=True):
        (texts / path.stem).write_text(text)
        (texts / path.name).write_bytes(bz2.compress(text.encode()))
    ws.write_empty_kdb(texts / "gfx942.kdb")
    spoiled = [texts / path.name for path in pair]
    gate = ws.drop(solvers=WINOGRAD, when="config == '0'")
    gated = ws.build(scratch / "gated", spoiled, {"0001_config.toml": gate})
    bare = ws.build(scratch / "bare", spoiled, {})
    ours = scratch / "ours"
    theirs = scratch / "theirs"
    migrate = [*ws.MIGRATE, "-C", str(ours)]

    def tests_of_each_line() -> str:
        lines = find.count("\n")
        again = sum(trial["run"].get("lines", lines) for trial in _receipt(ours)["trials"])
        return f"{lines:,} lines, of which {again:,} were tested again"

    def compare_the_results() -> str:
        left = _entries(ours / "dbs" / pair[0].name)
        if left != _entries(theirs / pair[0].name):
            sys.exit("The cleaner and migrator leave different find entries.")
        return f"both removed the same {len(_entries(spoiled[0]) - left):,} find entries"

    test = _test_in(theirs)
    peer = f"bzip2 -df *.bz2; MIOPEN_DBSYNC_CLEAN=1 {test}; {test}; bzip2 -9 gfx*.txt"
    verify = shlex.join([*migrate, "verify", *BUILD])
    apply = shlex.join([*migrate, "apply", "--all"])
    fresh = partial(ws.copy, texts, theirs)
    return [
        Case(BARE, ["env", "-C", str(theirs), "sh", "-c", test], None, fresh, exit_code=1),
        Case(
            "verify",
            [*migrate, "verify", *BUILD],
            BARE,
            partial(ws.copy, gated, ours),
            tests_of_each_line,
        ),
        Case(PEER, ["env", "-C", str(theirs), "sh", "-c", peer], None, fresh),
        Case(
            "verify, then apply",
            ["sh", "-c", f"{verify} && {apply}"],
            PEER,
            partial(ws.copy, gated, ours),
            compare_the_results,
        ),
        Case(
            "verify --draft, then apply",
            ["sh", "-c", f"{verify} --draft Repair && {apply}"],
            PEER,
            partial(ws.copy, bare, ours),
            compare_the_results,
        ),
    ]


def _test_in(folder: Path) -> str:
    """It always fails here, since the kernel db is empty."""
    folders = [f"MIOPEN_SYSTEM_DB_PATH={folder}", f"MIOPEN_USER_DB_PATH={folder}/user"]
    test = [f"{FOLDER}/launch", f"{FOLDER}/miopen_gtest", "--gtest_filter=*StaticFDBSync*"]
    return f"{shlex.join(['env', *folders, *test])} > log 2>&1"


def _without_ck(archive: Path) -> str:
    lines = []
    for line in bz2.decompress(archive.read_bytes()).decode().splitlines():
        key, _, items = line.partition("=")
        kept = [item for item in items.split(";") if not item.startswith("ConvHipImplicitGemm")]
        if kept:
            lines.append(f"{key}={';'.join(kept)}\n")
    return "".join(lines)


def _spoiled(perf: str, find: str) -> str:
    """With invalid configs, evenly spread among those that a find entry uses."""
    users = [line.partition("=")[0] for line in find.splitlines() if f"{WINOGRAD}:" in line]
    victims = set(map(perf_key_of, users[:: len(users) // SPOILED][:SPOILED]))
    lines = []
    for line in perf.splitlines(keepends=True):
        if line.partition("=")[0] in victims:
            line = re.sub(rf"{WINOGRAD}:\d+", f"{WINOGRAD}:0", line)
        lines.append(line)
    return "".join(lines)


def _entries(archive: Path) -> set[tuple[str, str]]:
    entries = set()
    for line in bz2.decompress(archive.read_bytes()).decode().splitlines():
        key, _, items = line.partition("=")
        entries.update((key, item) for item in items.split(";"))
    return entries


def _receipt(root: Path) -> dict:
    (path,) = root.glob("dbs/state/*/receipts/*/receipt.json")
    return json.loads(path.read_text())["predicate"]
