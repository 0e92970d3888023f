"""A stand-in for miopen_gtest and MIOpenDriver, started with `FOLDER ARGUMENTS...`.

The folder holds the build's settings. `rules` maps a check's number to a Python expression over an
entry, and the others make it misbehave.

It does without `json` and `pathlib`, which take longer to load than it takes to run.
"""

import os
import sys
import time

if __package__:
    from kit import reference
else:
    import reference

MARK = "# The stand-in."
MESSAGES = {
    0: "Something nobody has seen before about {key}",
    6: "[1] Solver is not applicable fdb-key:{key} Solver: {solver}",
    7: (
        "[1] PDB entry does not exist for tunable fdb-key:{key}: solver{solver} pdb-select-query: "
    ),
    8: (
        "[2] Invalid perf config found fdb-key:{key}, Solver: {solver}:{config} "
        "pdb-select-query:  Loading {perf_key}"
    ),
    10: "[1] Non-Tunable solver found in PDB{solver}",
    13: (
        "[1] KDB entry not found for  fdb-key:{key}, Solver: {solver} perf config:{config} "
        "filename: a.s"
    ),
    12: "[1] Wrong workspace fdb-key:{key}, Solver: {solver} perf config:{config}",
}


UNKNOWN_SOLVER = "[1] Solver 0/INVALID_SOLVER_ID_0, val.solver_id {solver}, val.vals 1"
DIRECTIONS = {
    "1": "Forward Convolution",
    "2": "Backward Convolution Data",
    "4": "Backward Convolution Weights",
}


ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | {ord('"'): '\\"', ord("\\"): "\\\\"}


def as_json(value):
    if isinstance(value, dict):
        members = [f"{as_json(name)}: {as_json(item)}" for name, item in value.items()]
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    return f'"{value.translate(ESCAPES)}"'


def read(path):
    with open(path, encoding="utf-8") as file:
        return file.read().removeprefix("\ufeff")


def write(path, text, mode="w"):
    with open(path, mode, encoding="utf-8") as file:
        file.write(text)


def dbsync(build, folder, report):
    """Play StaticFDBSync on the DB in `folder`, and return its exit code."""
    arch = os.environ.get("MIGRATOR_DEVICE_ARCH")
    if arch:
        build = on_the_stand_in_device(build, folder, arch)
    find_db = f"{folder}/{build['db']}.HIP.fdb.txt"
    perf_db = f"{folder}/{build['db']}.db.txt"
    stage = os.path.basename(folder)
    mode = build.get("mode")
    if stage.startswith("after"):
        mode = build.get("after_mode", mode)
    if mode == "hang":
        time.sleep(60)

    case = {
        "name": "StaticFDBSync/3",
        "value_param": build["parameter"],
        "status": "RUN",
        "result": "SKIPPED",
    }
    failures = []
    if mode not in ("skip", "empty"):
        case["result"] = "COMPLETED"
        print(build.get("print", ""))
        quoted_path = as_json(build.get("reads", find_db))
        print(f"FDB: {quoted_path}, PDB: ...")
        rules = build["rules"]
        may_fail = reference.solvers_for(*rules.values(), f"solver in {build.get('unknown', ())}")
        names = {"INT_MAX": reference.INT_MAX, "stage": stage, "gpu": arch}
        for entry in reference.entries(read(find_db), read(perf_db), may_fail):
            if entry["solver"] in build.get("unknown", ()):
                message = UNKNOWN_SOLVER.format(**entry)
                print(f"{message},0,x")
                if mode != "survive":
                    return 134
                failures.append(message)
            for check, rule in rules.items():
                if eval(reference.compiled(rule), names, entry):
                    failures.append(message_of(check, entry, build))
        if build.get("repeats"):
            failures += repeated_solvers(read(perf_db))
    print("\n".join(failures))

    if mode == "crash":
        return 139
    if mode == "edit":
        write(find_db, "")
    if failures:
        case["failures"] = [{"failure": f"db_sync.cpp:862\n{text}"} for text in failures]
    suites = [] if mode == "empty" else [{"testsuite": [case]}]
    write(report, as_json({"testsuites": suites}))
    if failures and mode != "exit 0":
        return 1
    return 0


def on_the_stand_in_device(build, folder, arch):
    """As `forecast` runs it. The build has no test for the archs that it `skips`."""
    print(f"The stand-in device is a {arch}")
    (db,) = {name.partition(".")[0] for name in os.listdir(folder) if name.endswith(".txt")}
    count = os.environ["MIGRATOR_DEVICE_MULTIPROCESSORS"]
    mode = "skip" if arch in build.get("skips", ()) else build.get("modes", {}).get(arch)
    return build | {
        "db": db,
        "parameter": f'("{arch}", {count})',
        "mode": mode or build.get("mode"),
    }


def message_of(check, entry, build):
    """`required` is an expression for the workspace that an entry needs."""
    message = MESSAGES[check].format(**entry)
    if check != 12 or "required" not in build:
        return message
    required = eval(build["required"], {}, entry)
    values = f"  recorded\n    Which is: {entry['workspace']}\n  required\n    Which is: {required}"
    return f"Expected equality of these values:\n{values}\n{message}"


def repeated_solvers(perf_text):
    for line in perf_text.splitlines():
        key, _, body = line.partition("=")
        solvers = [item.partition(":")[0] for item in body.split(";")]
        for solver in sorted(set(solvers)):
            if solvers.count(solver) > 1:
                yield f"Duplicate ID in perf DB: {solver}; key: {key}"


def driver(build, calls):
    """Play MIOpenDriver, which exits 0 whatever it finds. Successive calls cycle the verdicts."""
    solver = os.environ.get("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "")
    batch = value_of("-n")
    verdicts = build["verdicts"].get(f"{solver} n={batch}") or build["verdicts"].get(solver, ["ok"])
    what = DIRECTIONS[value_of("-F")]
    ran = f"MIOpen Conv. Algorithm: 1, Solution: 85/{solver or 'Searched'}"
    not_found = "MIOpen Error: No suitable algorithm was found"
    outputs = {
        "ok": f"{ran}\n{what} Verifies OK on GPU reference (1e-05 < 0.01)",
        "wrong": f"{ran}\n{what} FAILED: 0.16 > 0.01",
        "absent": f"{not_found}\n{what} FAILED: 1.79769e+308 > 0.01",
        "fault": "Memory access fault by GPU node-2 on address 0x7f00",
    }
    verdict = verdicts[(calls - 1) % len(verdicts)]
    print(outputs.get(verdict, verdict))
    return 0


def value_of(flag):
    return sys.argv[sys.argv.index(flag) + 1]


def settings(folder):
    return eval(read(f"{folder}/build.txt"))


def main():
    build = settings(sys.argv[1])
    log = f"{sys.argv[1]}/calls.txt"
    call = {"arguments": sys.argv[2:], "environment": dict(os.environ), "pid": os.getpid()}
    write(log, f"{call!a}\n", "a")

    for word in sys.argv:
        if word.startswith("--gtest_output="):
            report = word.partition("json:")[2]
            return dbsync(build, os.environ["MIOPEN_SYSTEM_DB_PATH"], report)
    calls = len(read(log).splitlines())
    return driver(build, calls)
