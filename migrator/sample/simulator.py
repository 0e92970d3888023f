"""A stand-in for `miopen_gtest` and MIOpenDriver. Its banner makes its receipts `simulated`."""

import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from migrator.dbfiles.keys import parse_key
from migrator.dbfiles.names import DbName, discover
from migrator.dbfiles.records import entries_of, entries_on, solvers_on
from migrator.evidence.host.environment import SIMULATOR_BANNER, SIMULATOR_GATES_VARIABLE
from migrator.evidence.methods.numerics.driver import driver_arguments
from migrator.sample.simulated_gates import GATES, Gate, Query, gates_of

_TEST = "Smoke/CPU_DBSync_NONE.StaticFDBSync/0"
_DIRECTIONS = {
    "1": "Forward Convolution",
    "2": "Backward Convolution Data",
    "4": "Backward Convolution Weights",
}


def main() -> int:
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--arch", required=True)
    parser.add_argument("--cu", required=True, type=int)
    parser.add_argument("--gtest_output")
    options, rest = parser.parse_known_args()
    print(SIMULATOR_BANNER)
    try:
        gates = gates_of(os.environ.get(SIMULATOR_GATES_VARIABLE, "default"))
    except KeyError as unknown:
        parser.error(f"{SIMULATOR_GATES_VARIABLE}: no gate {unknown}; there are {', '.join(GATES)}")
    folder = Path(os.environ["MIOPEN_SYSTEM_DB_PATH"])
    names = [files.name for files in discover(folder)]
    (db,) = [name for name in names if name.is_owned_by(options.arch, options.cu)]
    rejections = _rejections(db, folder, gates)
    if options.gtest_output:
        report = Path(options.gtest_output.removeprefix("json:"))
        return _play_dbsync(db, folder, rejections, report)
    return _play_driver(rest, rejections)


def _first_lines(path: Path) -> dict[str, str]:
    first: dict[str, str] = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as lines:
        for line in lines:
            key, _, items = line.partition("=")
            if items.strip("\r\n"):
                first.setdefault(key, line)
    return first


def _rejections(db: DbName, folder: Path, gates: list[Gate]) -> Iterator[tuple[Query, Gate]]:
    @cache
    def gates_on(solver: str) -> list[Gate]:
        return [gate for gate in gates if gate.covers(solver)]

    perf_lines = _first_lines(folder / db.perf_file)
    for key, line in _first_lines(folder / db.hip_find_file).items():
        gated = list(filter(gates_on, solvers_on(line)))
        if not gated or not (problem := parse_key(key)) or not (sizes := problem.sizes()):
            continue
        configs = entries_on(perf_lines.get(problem.perf_key(), ""))
        for solver in dict.fromkeys(gated):
            config = configs[solver].value if solver in configs else ""
            query = Query(db, key, problem, sizes, entries_of([solver], line)[0], config)
            for gate in gates_on(solver):
                if gate.rejects(query):
                    yield query, gate
                    break


def _play_dbsync(
    db: DbName, folder: Path, rejections: Iterable[tuple[Query, Gate]], report: Path
) -> int:
    failures = [_message(query, gate) for query, gate in rejections]
    parameter = f'("{db.arch}", {db.hip_count or 0})'
    print(f"[ RUN      ] {_TEST}")
    print(f"FDB: {_quoted(folder / db.hip_find_file)}, PDB: {_quoted(folder / db.perf_file)}")
    for failure in failures:
        print(f"db_sync.cpp: Failure\n{failure}")
    case: dict[str, object] = {
        "name": "StaticFDBSync/0",
        "value_param": parameter,
        "status": "RUN",
        "result": "COMPLETED",
    }
    if failures:
        print(f"[  FAILED  ] {_TEST}, where GetParam() = {parameter}")
        case["failures"] = [{"failure": failure} for failure in failures]
    else:
        print(f"[       OK ] {_TEST}")
    report.write_text(json.dumps({"testsuites": [{"testsuite": [case]}]}, separators=(",\n", ": ")))
    return 1 if failures else 0


def _message(query: Query, gate: Gate) -> str:
    solver = query.entry.solver
    if not gate.is_about_config:
        return f"[1] Solver is not applicable fdb-key:{query.key} Solver: {solver}"
    return (
        f"[1] Invalid perf config found fdb-key:{query.key}, "
        f"Solver: {solver}:{query.config} pdb-select-query: "
    )


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def _play_driver(arguments: list[str], rejections: Iterable[tuple[Query, Gate]]) -> int:
    solver = os.environ.get("MIOPEN_DEBUG_FIND_ONLY_SOLVER")
    verdict = "Verifies OK (0 < 0.01)"
    for query, _ in rejections:
        shape = query.entry.solver == solver and driver_arguments(query.key)
        if shape and arguments[: len(shape)] == shape:
            verdict = "FAILED: 1 > 0.01"
    print(f"Algorithm: 0, Solution: 0/{solver or 'ConvDirectNaiveConvFwd'}")
    print(_DIRECTIONS[arguments[arguments.index("-F") + 1]], verdict)
    return 0


if __name__ == "__main__":
    sys.exit(main())
