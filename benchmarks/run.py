"""Time the product beside its baselines: `python benchmarks/run.py [GROUP...]`.

It needs Linux, git and bzip2; lbzip2 is optional, except for `pull-requests`. Every round runs each
case in turn, with its baseline close before it, so that a busy machine slows both alike.
"""

import argparse
import compileall
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import everyday
import forecast
import long_life
import pull_requests
import real_miopen
import workspaces as ws
from measuring import measure

import migrator

GROUPS = {
    "everyday": everyday,
    "long-life": long_life,
    "real-miopen": real_miopen,
}
ON_A_RELEASE = {"forecast": forecast, "pull-requests": pull_requests}


def main() -> None:
    names = [*GROUPS, *ON_A_RELEASE]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["everyday"], help=", ".join(names))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--lines", type=int, default=170_000, help="find lines of the synthetic pair"
    )
    options = parser.parse_args()
    if not set(options.groups) <= set(names):
        parser.error(f"the groups are {', '.join(names)}")
    # As `pip install` leaves it, even where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(Path(migrator.__file__).parent, quiet=1)
    cores = len(os.sched_getaffinity(0))
    for group in options.groups:
        with TemporaryDirectory(prefix="migrate-benchmark-") as scratch:
            os.environ["MIGRATOR_CACHE_DIR"] = f"{scratch}/cache"
            print(f"Preparing {group}", file=sys.stderr)
            if group in ON_A_RELEASE:
                description = "the DBs of a ROCm release"
                cases = ON_A_RELEASE[group].cases(Path(scratch))
            else:
                pair, description = ws.source_pair(Path(scratch), options.lines)
                cases = GROUPS[group].cases(Path(scratch), pair)
            print(f"{group}: medians of {options.rounds} rounds on {description}, {cores} cores.\n")
            measure(cases, options.rounds)


if __name__ == "__main__":
    main()
