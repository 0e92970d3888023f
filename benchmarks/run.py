"""Time the product beside its baselines: `python benchmarks/run.py`. Needs Linux, git and bzip2; lbzip2 is optional.

Every round runs each case in turn, with its baseline close before it, so that a busy machine slows both alike.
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

ROUND_TRIP, PARALLEL_ROUND_TRIP = "bzip2 round trip", "lbzip2 round trip"
UNPACK, IMPORTS = "bzip2 -dc", "Python and its imports"
# A child's peak memory starts at its parent's, so a small process starts each case.
_METER = (
    "import os, sys, time; start = time.perf_counter(); "
    "_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0); "
    "print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, file=sys.stderr); sys.exit(status != 0)"
)


class Case(NamedTuple):
    name: str
    command: list[str]
    baseline: str | None = None
    prepare: Callable[[], object] = lambda: None
    check: Callable[[], None] = lambda: None
    repeats: int = 1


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
        cases += [] if options.skip_large else large_cases(Path(scratch), pair)
        samples = measure(cases, options.rounds)
    print(
        f"Medians of {options.rounds} rounds on {description}, {len(os.sched_getaffinity(0))} cores.\n"
    )
    report(cases, samples)


def baselines(scratch: Path, pair: list[Path]) -> list[Case]:
    output = scratch / "baseline"
    output.mkdir()
    expected = digests(pair)

    def round_trip(name: str, tool: str, baseline: str | None) -> Case:
        steps = (
            f"{tool} -dc {shlex.quote(str(p))} | {tool} -9 > {shlex.quote(str(output / p.name))}"
            for p in pair
        )
        return Case(
            name, ["sh", "-ec", "; ".join(steps)], baseline, check=lambda: agree(output, expected)
        )

    return [
        round_trip(ROUND_TRIP, "bzip2", None),
        *(
            [round_trip(PARALLEL_ROUND_TRIP, "lbzip2", ROUND_TRIP)]
            if shutil.which("lbzip2")
            else []
        ),
    ]


def one_db_cases(scratch: Path, pair: list[Path]) -> list[Case]:
    one = ws.verified(ws.build(scratch / "one", pair, ws.shipped(1)))
    two_entries = ws.verified(ws.build(scratch / "two-entries", pair, ws.two_entries(one)))
    every = ws.verified(ws.build(scratch / "every", pair, ws.shipped()))
    one_applied, every_applied = (
        ws.applied(one, scratch / "one-applied"),
        ws.applied(every, scratch / "every-applied"),
    )
    two, twenty = (
        ws.build(scratch / "two", pair, ws.shipped(2)),
        ws.build(scratch / "twenty", pair, ws.twenty()),
    )
    unpack = Case(UNPACK, ["bzip2", "-dc", *map(str, pair)])
    readings = [
        cold("cold plan, element-count gate", one, "plan", UNPACK),
        cold("cold plan, all shipped migrations", every, "plan", UNPACK),
        cold("check, element-count gate applied", one_applied, "check", UNPACK),
        cold("check, all shipped migrations applied", every_applied, "check", UNPACK),
        cold("check, all shipped migrations pending", every, "check", UNPACK),
        cold("diff after the element-count gate", one_applied, "diff", UNPACK),
        cold("diff after all shipped migrations", every_applied, "diff", UNPACK),
        cold("cold plan, 2 migrations", two, "plan", UNPACK),
    ]
    return [
        *apply_cases("apply, element-count gate", one),
        *apply_cases("apply, two entries", two_entries),
        *apply_cases("apply, all shipped migrations", every),
        *(case for reading in readings for case in (unpack, reading)),
        cold("cold plan, 20 migrations", twenty, "plan", "cold plan, 2 migrations"),
    ]


def large_cases(scratch: Path, pair: list[Path]) -> list[Case]:
    fleet = ws.build(scratch / "fleet", pair, ws.twenty(), ws.SIXTEEN_DBS)
    tenfold = ws.build(
        scratch / "tenfold", ws.ten_times(pair, scratch / "tenfold-pair"), ws.shipped(1)
    )
    warm = ["env", f"MIGRATOR_CACHE_DIR={scratch}/warm", *ws.MIGRATE, "-C", str(fleet), "status"]
    time.sleep(2)
    subprocess.run(warm, check=True, capture_output=True)
    return [
        Case(
            IMPORTS,
            ["env", sys.executable, "-c", "import click, attrs, tomllib, hashlib, json"],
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

    command = [*ws.MIGRATE, "-C", str(root), "apply", "--all"]
    commands = {name: ["env", "PATH=/nowhere", *command]}
    commands |= {f"{name}, lbzip2 installed": command} if shutil.which("lbzip2") else {}
    return [
        Case(n, c, ROUND_TRIP, prepare, lambda: agree(root / "dbs", expected))
        for n, c in commands.items()
    ]


def cold(name: str, root: Path, verb: str, baseline: str) -> Case:
    command = [*ws.MIGRATE, "-C", str(root), verb]
    return Case(
        name,
        command,
        baseline,
        lambda: shutil.rmtree(os.environ["MIGRATOR_CACHE_DIR"], ignore_errors=True),
    )


def digests(archives: list[Path]) -> dict[str, str]:
    tool = shutil.which("lbzip2") or "bzip2"
    return {
        path.stem: hashlib.sha256(subprocess.check_output([tool, "-dc", path])).hexdigest()
        for path in archives
    }


def agree(folder: Path, expected: dict[str, str]) -> None:
    if digests(sorted(folder.glob("*.bz2"))) != expected:
        sys.exit(f"The archives in {folder} do not hold the expected text.")


def measure(cases: list[Case], rounds: int) -> dict[str, list[tuple[float, ...]]]:
    samples = defaultdict(list)
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr)
        for case in cases:
            for _ in range(case.repeats):
                case.prepare()
                meter = [sys.executable, "-S", "-c", _METER, *case.command]
                done = subprocess.run(
                    meter, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
                )
                samples[case.name].append(tuple(map(float, done.stderr.split()[-2:])))
            case.check()
    return samples


def report(cases: list[Case], samples: dict[str, list[tuple[float, ...]]]) -> None:
    seconds = {name: median(sample[0] for sample in own) for name, own in samples.items()}
    print("| Work | Seconds | Range | Ratio | Against | Peak MB |\n|---|---|---|---|---|---|")
    for case in {case.name: case for case in cases}.values():
        times = sorted(sample[0] for sample in samples[case.name])
        timing = f"{seconds[case.name]:.2f} | {times[0]:.2f} to {times[-1]:.2f}"
        ratio = f"{seconds[case.name] / seconds[case.baseline]:.2f}" if case.baseline else ""
        megabytes = median(sample[1] for sample in samples[case.name])
        print(f"| {case.name} | {timing} | {ratio} | {case.baseline or ''} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
