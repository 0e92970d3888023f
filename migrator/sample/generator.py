"""SYNTHETIC DBs from a seeded generator. No time or config in them was measured.

`python -m migrator.sample.generator DIR` writes the sample that is committed in `dbs/`.
"""

import bz2
import sys
from collections import defaultdict
from collections.abc import Iterator
from math import prod
from pathlib import Path
from random import Random
from typing import NamedTuple

from migrator.dbfiles.keys import Problem, parse_key
from migrator.dbfiles.names import DbName, parse_db_name
from migrator.sample.devices import MEMORY_BYTES
from migrator.sample.shapes import GFX950_KEYS, boundary_keys, large_tensor_keys, ordinary_keys

SAMPLE_LINES = 720
_WORDS = {"F": ("Fwd", "Fwd"), "B": ("Bwd", "BwdData"), "W": ("Wrw", "BwdWeights")}
_CK_KERNELS = {"F": "FwdMultipleABD", "B": "BwdDataMultipleD", "W": "BwdWeight"}
_OLD_IMPLICIT_GEMM = {
    "F": ("V4R1Fwd", "V4R4Fwd"),
    "B": ("BwdDataV1R1", "BwdDataV4R1", "BwdDataV4R1Xdlops"),
    "W": ("V4R1WrW", "V4R4WrW"),
}


class _Solution(NamedTuple):
    solver: str
    family: str
    slowness: float
    workspace: int = 0
    config: str = ""


def write_sample(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in filter(None, map(parse_db_name, MEMORY_BYTES)):
        for file, text in generate(name).items():
            (folder / f"{file}.bz2").write_bytes(bz2.compress(text))


def generate(db: DbName, lines: int = SAMPLE_LINES, seed: int = 1) -> dict[str, bytes]:
    """The find-db and the perf-db, by run-time name."""
    random, large = Random(f"{seed} {db.base}"), large_tensor_keys()
    keys = {
        *ordinary_keys(random, lines),
        *boundary_keys(),
        *large,
        *(GFX950_KEYS if db.arch == "gfx950" else ()),
    }
    find_lines, configs = [], defaultdict[str, dict[str, str]](dict)
    for key in sorted(keys):
        problem = parse_key(key)
        assert problem
        work = (
            problem.n
            * problem.shape.ungrouped_weights
            // problem.settings.groups
            * prod(problem.y_size)
        )
        timed = sorted(
            ((0.01 + work / 4e10) * solution.slowness * (0.6 + random.random()), solution)
            for solution in _solutions(db, problem, random, key in large)
        )
        algorithm = f"miopenConvolution{_WORDS[problem.settings.direction][1]}Algo"
        items = (f"{s.solver}:{time:.6g},{s.workspace},{algorithm}{s.family}" for time, s in timed)
        find_lines.append(f"{key}={';'.join(items)}\n")
        configs[problem.perf_key()] |= {s.solver: s.config for _, s in timed if s.config}
    perf_lines = (
        f"{key}={';'.join(f'{solver}:{config}' for solver, config in sorted(configs[key].items()))}\n"
        for key in sorted(configs)
    )
    return {
        db.hip_find_file: "".join(find_lines).encode(),
        db.perf_file: "".join(perf_lines).encode(),
    }


def _solutions(db: DbName, problem: Problem, random: Random, is_large: bool) -> Iterator[_Solution]:
    settings, is_2d, is_instinct = problem.settings, problem.rank == 2, db.arch.startswith("gfx9")
    word, is_pointwise = _WORDS[settings.direction][0], max(problem.shape.filter) == 1
    ck = f"ConvHipImplicitGemm{'' if is_2d else '3D'}Group{word}Xdlops"
    yield _Solution(ck, "ImplicitGEMM", 1, config=_ck_config(problem, random, is_large))
    yield _Solution(f"ConvDirectNaiveConv{word}", "Direct", 25)
    if is_2d and is_instinct:
        tile = ",".join(str(random.choice((32, 64, 128, 256))) for _ in range(3))
        config = f"{word.lower()},nhwc,{settings.dtype.lower()},0,1,{tile},32,32,8,1,1,2,2,0,0,0,0"
        yield _Solution(
            f"ConvAsmImplicitGemmGTCDynamic{word}XdlopsNHWC", "ImplicitGEMM", 1.2, config=config
        )
    if problem.is_forward and not is_pointwise:
        workspace = (
            problem.c * prod(problem.shape.filter) * prod(problem.y_size) * settings.type_bytes[0]
        )
        yield _Solution("GemmFwdRest", "GEMM", 4, workspace)
    if is_2d and is_instinct and random.random() < 0.03:
        solver = "ConvHipImplicitGemm" + random.choice(_OLD_IMPLICIT_GEMM[settings.direction])
        yield _Solution(solver, "ImplicitGEMM", 3, config="256,128,128,8,4,4")
    if is_2d and is_pointwise and settings.direction != "W" and random.random() < 0.05:
        yield _Solution("ConvOclDirectFwd1x1", "Direct", 3, config="1,64,1,1,0,4,16,256,0")


def _ck_config(problem: Problem, random: Random, is_large: bool) -> str:
    direction = problem.settings.direction
    tile = ", ".join(str(random.choice((64, 128, 256))) for _ in range(3))
    instance = f"DeviceGroupedConv{_CK_KERNELS[direction]}_Xdl_CShuffle{'_Large_Tensor' if is_large else ''}"
    split_k = ""
    if direction == "W":
        split_k = f"+{random.choice((1, 2, 8, 32, -1))}"
    elif direction == "B" and problem.rank == 2:
        split_k = f"+{random.choice((2, 4, 8) if random.random() < 0.02 else (1, 1, 1, -1))}"
    return f"{instance}<{tile}, 32, Default, 8, 8, 1, 1>{split_k}"


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]))
