"""A stand-in for miopen_gtest and MIOpenDriver, run as `stand_in.py BUILD.json ARGUMENTS...`.

`rules` maps a check's number to a Python expression over an entry; the other settings make it misbehave.
"""

import json
import os
import sys
import time
from pathlib import Path

import reference

MESSAGES = {
    "0": "Something nobody has seen before about {key}",
    "6": "[1] Solver is not applicable fdb-key:{key} Solver: {solver}",
    "7": "[1] PDB entry does not exist for tunable fdb-key:{key}: solver{solver} pdb-select-query: ",
    "8": "[2] Invalid perf config found fdb-key:{key}, Solver: {solver}:{config} pdb-select-query:  Loading {perf_key}",
    "13": "[1] KDB entry not found for  fdb-key:{key}, Solver: {solver} perf config:{config} filename: a.s",
    "12": "[1] Wrong workspace fdb-key:{key}, Solver: {solver} perf config:{config}",
}


def dbsync(build, folder, report):
    find_db, perf_db = folder / f"{build['db']}.HIP.fdb.txt", folder / f"{build['db']}.db.txt"
    mode = (
        build.get("after_mode")
        if folder.name.startswith("after") and "after_mode" in build
        else build.get("mode")
    )
    case = {
        "name": "StaticFDBSync/3",
        "value_param": build["parameter"],
        "status": "RUN",
        "result": "SKIPPED",
    }
    failures = []
    if mode == "hang":
        time.sleep(60)
    if mode not in ("skip", "empty"):
        case["result"] = "COMPLETED"
        print(build.get("print", ""))
        print(f"FDB: {json.dumps(build.get('reads', str(find_db)), ensure_ascii=False)}, PDB: ...")
        rules = {check: compile(rule, "rule", "eval") for check, rule in build["rules"].items()}
        for entry in reference.entries(
            find_db.read_text("utf-8-sig"), perf_db.read_text("utf-8-sig")
        ):
            if entry["solver"] in build.get("unknown", ()):
                print(
                    f"[1] Solver 0/INVALID_SOLVER_ID_0, val.solver_id {entry['solver']}, val.vals 1,0,x"
                )
                if mode != "survive":
                    return 134
                failures.append(
                    f"[1] Solver 0/INVALID_SOLVER_ID_0, val.solver_id {entry['solver']}, val.vals 1"
                )
            names = {"INT_MAX": reference.INT_MAX, "stage": folder.name}
            failures += [
                MESSAGES[check].format(**entry)
                for check, rule in rules.items()
                if eval(rule, names, entry)
            ]
    print("\n".join(failures))
    if mode == "crash":
        return 139
    if mode == "edit":
        find_db.write_text("")
    case |= (
        {"failures": [{"failure": f"db_sync.cpp:862\n{text}"} for text in failures]}
        if failures
        else {}
    )
    report.write_text(
        json.dumps({"testsuites": [] if mode == "empty" else [{"testsuite": [case]}]})
    )
    return 0 if mode == "exit 0" else int(bool(failures))


def driver(build, calls):
    solver = os.environ.get("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "")
    batch = sys.argv[sys.argv.index("-n") + 1]
    verdicts = build["verdicts"].get(f"{solver} n={batch}") or build["verdicts"].get(solver, ["ok"])
    direction = {
        "1": "Forward Convolution",
        "2": "Backward Convolution Data",
        "4": "Backward Convolution Weights",
    }
    what = direction[sys.argv[sys.argv.index("-F") + 1]]
    ran = f"MIOpen Conv. Algorithm: 1, Solution: 85/{solver or 'Searched'}"
    outputs = {
        "ok": f"{ran}\n{what} Verifies OK on GPU reference (1e-05 < 0.01)",
        "wrong": f"{ran}\n{what} FAILED: 0.16 > 0.01",
        "absent": f"MIOpen Error: No suitable algorithm was found\n{what} FAILED: 1.79769e+308 > 0.01",
        "fault": "Memory access fault by GPU node-2 on address 0x7f00",
    }
    verdict = verdicts[(calls - 1) % len(verdicts)]
    print(outputs.get(verdict, verdict))
    return 0


if __name__ == "__main__":
    settings = json.loads(Path(sys.argv[1]).read_text())
    log = Path(sys.argv[1]).with_name("calls.jsonl")
    with log.open("a") as stream:
        print(json.dumps({"arguments": sys.argv[2:], "environment": dict(os.environ)}), file=stream)
    output = [word.partition("json:")[2] for word in sys.argv if word.startswith("--gtest_output=")]
    if output:
        sys.exit(dbsync(settings, Path(os.environ["MIOPEN_SYSTEM_DB_PATH"]), Path(output[0])))
    sys.exit(driver(settings, len(log.read_text().splitlines())))
