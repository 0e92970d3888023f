"""Time the product beside its baselines: `python benchmarks/run.py`.

It needs Linux, git and bzip2; lbzip2 is optional. Every round runs each case in turn, with its
baseline close before it, so that a busy machine slows both alike.
"""

import argparse
import compileall
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import workspaces as ws

import migrator

ROUND_TRIP = "bzip2 round trip"
UNPACK = "bzip2 -dc"
IMPORTS = "Python and its imports"
# A child's peak memory starts at its parent's, so a small process starts each case.
_METER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, file=sys.stderr)
sys.exit(status != 0)
"""


class Case(NamedTuple):
    """One command to time. `prepare` runs before each sample, and `check` after the last."""

    name: str
    command: list[str]
    baseline: str | None = None
    prepare: Callable[[], object] = lambda: None
    check: Callable[[], None] = lambda: None
    repeats: int = 1


class Sample(NamedTuple):
    """What one run of a case took."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--lines", type=int, default=170_000, help="find lines of the synthetic pair"
    )
    parser.add_argument(
        "--skip-large", action="store_true", help="leave out the sixteen DBs and the tenfold DB"
    )
    options = parser.parse_args()
    with TemporaryDirectory(prefix="migrate-benchmark-") as scratch:
        os.environ["MIGRATOR_CACHE_DIR"] = f"{scratch}/cache"
        # As `pip install` leaves it, even where PYTHONDONTWRITEBYTECODE is set.
        compileall.compile_dir(Path(migrator.__file__).parent, quiet=1)
        pair, description = ws.source_pair(Path(scratch), options.lines)
        print(f"Preparing workspaces on {description}", file=sys.stderr)
        cases = [*baselines(Path(scratch), pair), *one_db_cases(Path(scratch), pair)]
        if not options.skip_large:
            cases += large_cases(Path(scratch), pair)
        samples = measure(cases, options.rounds)
    cores = len(os.sched_getaffinity(0))
    print(f"Medians of {options.rounds} rounds on {description}, {cores} cores.\n")
    report(cases, samples)


def baselines(scratch: Path, pair: list[Path]) -> list[Case]:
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


def one_db_cases(scratch: Path, pair: list[Path]) -> list[Case]:
    one = ws.verified(ws.build(scratch / "one", pair, ws.shipped(1)))
    two_entries = ws.verified(ws.build(scratch / "two-entries", pair, ws.two_entries(one)))
    every = ws.verified(ws.build(scratch / "every", pair, ws.shipped()))
    one_applied = ws.applied(one, scratch / "one-applied")
    every_applied = ws.applied(every, scratch / "every-applied")
    two = ws.build(scratch / "two", pair, ws.shipped(2))
    twenty = ws.build(scratch / "twenty", pair, ws.twenty())
    unpack = Case(UNPACK, ["bzip2", "-dc", *map(str, pair)])
    readings = [
        cold("cold plan, element-count gate", one, "plan", UNPACK),
        cold("cold plan, all shipped migrations", every, "plan", UNPACK),
        cold("check, element-count gate applied", one_applied, "check", UNPACK),
        cold("check, all shipped migrations applied", every_applied, "check", UNPACK),
        cold("check, all shipped migrations pending", every, "check", UNPACK),
        cold("diff after the element-count gate", one_applied, "diff", UNPACK),
        cold("diff after all shipped migrations", every_applied, "diff", UNPACK),
        *question_cases(ws.build(scratch / "bare", pair, {})),
        cold("cold plan, 2 migrations", two, "plan", UNPACK),
    ]
    return [
        *apply_cases("apply, element-count gate", one),
        *apply_cases("apply, two entries", two_entries),
        *apply_cases("apply, all shipped migrations", every),
        *(case for reading in readings for case in (unpack, reading)),
        cold("cold plan, 20 migrations", twenty, "plan", "cold plan, 2 migrations"),
    ]


def question_cases(root: Path) -> list[Case]:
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


def large_cases(scratch: Path, pair: list[Path]) -> list[Case]:
    fleet = ws.build(scratch / "fleet", pair, ws.twenty(), ws.SIXTEEN_DBS)
    tenfold_pair = ws.ten_times(pair, scratch / "tenfold-pair")
    tenfold = ws.build(scratch / "tenfold", tenfold_pair, ws.shipped(1))
    warm = ["env", f"MIGRATOR_CACHE_DIR={scratch}/warm", *ws.MIGRATE, "-C", str(fleet), "status"]
    time.sleep(2)
    subprocess.run(warm, check=True, capture_output=True)
    return [
        Case(
            IMPORTS,
            ["env", sys.executable, "-c", "import click, attrs, hashlib, json"],
            repeats=10,
        ),
        Case("warm status, 16 DBs by 20 migrations", warm, IMPORTS, repeats=10),
        cold("cold plan, ten times the lines", tenfold, "plan", "cold plan, element-count gate"),
    ]


def apply_cases(name: str, source: Path) -> list[Case]:
    root = source.with_name(f"{source.name}-run")
    expected = {file["file"]: file["after"] for file in ws.planned(source)["files"]}

    def prepare() -> None:
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(source, root)

    def check() -> None:
        agree(root / "dbs", expected)

    command = [*ws.MIGRATE, "-C", str(root), "apply", "--all"]
    cases = [Case(name, ["env", "PATH=/nowhere", *command], ROUND_TRIP, prepare, check)]
    if shutil.which("lbzip2"):
        cases.append(Case(f"{name}, lbzip2 installed", command, ROUND_TRIP, prepare, check))
    return cases


def cold(name: str, root: Path, verb: str, baseline: str) -> Case:
    def empty_the_cache() -> None:
        shutil.rmtree(os.environ["MIGRATOR_CACHE_DIR"], ignore_errors=True)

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


def measure(cases: list[Case], rounds: int) -> dict[str, list[Sample]]:
    samples = defaultdict(list)
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr)
        for case in cases:
            for _ in range(case.repeats):
                case.prepare()
                samples[case.name].append(metered(case.command))
            case.check()
    return samples


def metered(command: list[str]) -> Sample:
    meter = [sys.executable, "-S", "-c", _METER, *command]
    done = subprocess.run(meter, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return Sample(*map(float, done.stderr.split()[-3:]))


def report(cases: list[Case], samples: dict[str, list[Sample]]) -> None:
    medians = {}
    for name, own in samples.items():
        medians[name] = Sample(*map(median, zip(*own, strict=True)))
    print("| Work | Seconds | Range | Ratio | Against | CPU seconds | Peak MB |")
    print("|---" * 7 + "|")
    for case in {case.name: case for case in cases}.values():
        middle = medians[case.name]
        times = sorted(sample.seconds for sample in samples[case.name])
        cells = [case.name, f"{middle.seconds:.2f}", f"{times[0]:.2f} to {times[-1]:.2f}"]
        if case.baseline:
            cells += [f"{middle.seconds / medians[case.baseline].seconds:.2f}", case.baseline]
        else:
            cells += ["", ""]
        cells += [f"{middle.cpu_seconds:.2f}", f"{middle.megabytes:.0f}"]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
