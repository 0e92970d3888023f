"""SYNTHETIC DBs from a seeded generator. No time or config in them was measured.

`python -m migrator.sample.generator DIR` writes the sample that is committed in `dbs/`.
"""

import bz2
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import prod
from pathlib import Path
from random import Random
from typing import NamedTuple

from migrator.dbfiles.keys import Problem, parse_key
from migrator.dbfiles.names import DbName, parse_db_name
from migrator.dbfiles.records import Record
from migrator.sample.shapes import GFX950_KEYS, boundary_keys, large_tensor_keys, ordinary_keys

SAMPLE_LINES = 720
INSTINCT_DBS = ("gfx90a68", "gfx942130", "gfx942e4", "gfx950100")
_RADEON_DBS = ("gfx110060", "gfx115128", "gfx120020", "gfx120140")
_WORDS = {"F": ("Fwd", "Fwd"), "B": ("Bwd", "BwdData"), "W": ("Wrw", "BwdWeights")}
_CK_KERNELS = {"F": "FwdMultipleABD", "B": "BwdDataMultipleD", "W": "BwdWeight"}
_OLD_IMPLICIT_GEMM = {
    "F": ("V4R1Fwd", "V4R4Fwd"),
    "B": ("BwdDataV1R1", "BwdDataV4R1", "BwdDataV4R1Xdlops"),
    "W": ("V4R1WrW", "V4R4WrW"),
}


class _Solution(NamedTuple):
    """A solver's entry, before it has a time. `slowness` is relative to CK's."""

    solver: str
    family: str
    slowness: float
    workspace: int = 0
    config: str = ""


def write_sample(folder: Path, dbs: Iterable[str] = INSTINCT_DBS + _RADEON_DBS) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in filter(None, map(parse_db_name, dbs)):
        for file, text in generate(name).items():
            (folder / f"{file}.bz2").write_bytes(bz2.compress(text))


def generate(db: DbName, lines: int = SAMPLE_LINES, seed: int = 1) -> dict[str, bytes]:
    """The find-db and the perf-db, by run-time name."""
    random = Random(f"{seed} {db.base}")
    large = large_tensor_keys()
    keys = {*ordinary_keys(random, lines), *boundary_keys(), *large}
    if db.arch == "gfx950":
        keys.update(GFX950_KEYS)
    find_lines = []
    configs: dict[str, dict[str, str]] = defaultdict(dict)
    for key in sorted(keys):
        problem = parse_key(key)
        assert problem
        algorithm = f"miopenConvolution{_WORDS[problem.settings.direction][1]}Algo"
        items = []
        for time, solution in _timed(
            problem, _solutions(db, problem, random, key in large), random
        ):
            solver = solution.solver
            items.append(f"{solver}:{time:.6g},{solution.workspace},{algorithm}{solution.family}")
            config = solution.config
            if key in GFX950_KEYS and "+" in config:
                config = f"{config.partition('+')[0]}+-1"  # As upstream's two were.
            if config:
                configs[problem.perf_key()][solver] = config
        find_lines.append(Record(key, tuple(items)).line)
    perf_lines = []
    for key in sorted(configs):
        items = [f"{solver}:{config}" for solver, config in sorted(configs[key].items())]
        perf_lines.append(Record(key, tuple(items)).line)
    return {
        db.hip_find_file: "".join(find_lines).encode(),
        db.perf_file: "".join(perf_lines).encode(),
    }


def _timed(
    problem: Problem, solutions: Iterator[_Solution], random: Random
) -> list[tuple[float, _Solution]]:
    """Fastest first."""
    usual_time = 0.01 + problem.multiplications / 4e10
    timed = []
    for solution in solutions:
        noise = 0.6 + random.random()
        timed.append((usual_time * solution.slowness * noise, solution))
    return sorted(timed)


def _solutions(db: DbName, problem: Problem, random: Random, is_large: bool) -> Iterator[_Solution]:
    settings = problem.settings
    word = _WORDS[settings.direction][0]
    is_2d = problem.rank == 2
    is_instinct = db.arch.startswith("gfx9")
    is_pointwise = max(problem.shape.filter) == 1
    ck = f"ConvHipImplicitGemm{'' if is_2d else '3D'}Group{word}Xdlops"
    yield _Solution(ck, "ImplicitGEMM", 1, config=_ck_config(problem, random, is_large))
    yield _Solution(f"ConvDirectNaiveConv{word}", "Direct", 25)
    if is_2d and is_instinct:
        solver = f"ConvAsmImplicitGemmGTCDynamic{word}XdlopsNHWC"
        tile = ",".join(str(random.choice((32, 64, 128, 256))) for _ in range(3))
        config = f"{word.lower()},nhwc,{settings.dtype.lower()},0,1,{tile},32,32,8,1,1,2,2,0,0,0,0"
        yield _Solution(solver, "ImplicitGEMM", 1.2, config=config)
    if problem.is_forward and not is_pointwise:
        unfolded_input = problem.c * prod(problem.shape.filter) * prod(problem.y_size)
        yield _Solution("GemmFwdRest", "GEMM", 4, unfolded_input * settings.type_bytes[0])
    if is_2d and is_instinct and random.random() < 0.03:
        solver = "ConvHipImplicitGemm" + random.choice(_OLD_IMPLICIT_GEMM[settings.direction])
        yield _Solution(solver, "ImplicitGEMM", 3, config="256,128,128,8,4,4")
    if is_2d and is_pointwise and settings.direction != "W" and random.random() < 0.05:
        yield _Solution("ConvOclDirectFwd1x1", "Direct", 3, config="1,64,1,1,0,4,16,256,0")


def _ck_config(problem: Problem, random: Random, is_large: bool) -> str:
    direction = problem.settings.direction
    tile = ", ".join(str(random.choice((64, 128, 256))) for _ in range(3))
    instance = f"DeviceGroupedConv{_CK_KERNELS[direction]}_Xdl_CShuffle"
    if is_large:
        instance += "_Large_Tensor"
    split_k = ""
    if direction == "W":
        split_k = f"+{random.choice((1, 2, 8, 32, -1))}"
    elif direction == "B" and problem.rank == 2:
        choices = (2, 4, 8) if random.random() < 0.02 else (1, 1, 1, -1)
        split_k = f"+{random.choice(choices)}"
    return f"{instance}<{tile}, 32, Default, 8, 8, 1, 1>{split_k}"


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]))
