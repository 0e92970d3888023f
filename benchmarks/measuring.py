"""Timing whole processes, and printing the table."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process starts each case.
_METER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Case(NamedTuple):
    """One command to time.

    `prepare` runs before each sample. `check` runs after each round, and may return a remark.
    """

    name: str
    command: list[str]
    baseline: str | None = None
    prepare: Callable[[], object] = lambda: None
    check: Callable[[], str | None] = lambda: None
    repeats: int = 1
    exit_code: int = 0


class Sample(NamedTuple):
    """What one run of a case took."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def empty_the_cache() -> None:
    shutil.rmtree(os.environ["MIGRATOR_CACHE_DIR"], ignore_errors=True)


def measure(cases: list[Case], rounds: int) -> None:
    samples = defaultdict(list)
    remarks = {}
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr)
        for case in cases:
            for _ in range(case.repeats):
                case.prepare()
                samples[case.name].append(_metered(case))
            remarks[case.name] = case.check()
    _report(cases, samples)
    for name, remark in remarks.items():
        if remark:
            print(f"- {name}: {remark}")
    print(flush=True)


def _metered(case: Case) -> Sample:
    meter = [sys.executable, "-S", "-c", _METER, *case.command]
    done = subprocess.run(meter, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode != case.exit_code:
        sys.exit(f"{case.name} exited {done.returncode}:\n{done.stderr[-2000:]}")
    return Sample(*map(float, done.stderr.split()[-3:]))


def _report(cases: list[Case], samples: dict[str, list[Sample]]) -> None:
    medians = {}
    for name, own in samples.items():
        medians[name] = Sample(*map(median, zip(*own, strict=True)))
    print("| Work | Seconds | Range | Ratio | Against | CPU seconds | CPU ratio | Peak MB |")
    print("|---" * 8 + "|")
    for case in {case.name: case for case in cases}.values():
        middle = medians[case.name]
        times = sorted(sample.seconds for sample in samples[case.name])
        cells = [case.name, f"{middle.seconds:.2f}", f"{times[0]:.2f} to {times[-1]:.2f}"]
        ratio = cpu_ratio = ""
        if case.baseline:
            baseline = medians[case.baseline]
            ratio = f"{middle.seconds / baseline.seconds:.2f}"
            cpu_ratio = f"{middle.cpu_seconds / baseline.cpu_seconds:.2f}"
        cells += [ratio, case.baseline or "", f"{middle.cpu_seconds:.2f}", cpu_ratio]
        cells.append(f"{middle.megabytes:.0f}")
        print(f"| {' | '.join(cells)} |")
    print()
