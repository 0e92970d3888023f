"""MIOpen's formats done the slow, obvious way. It shares no code with the package, so it can check it."""

from math import prod

INT_MAX = 2**31 - 1
WIDTHS = {"FP32": 4, "FP16": 2, "BF16": 2, "INT8": 1}


def describe(key):
    head, _, suffix = key.partition("_")
    fields = head.split("-")
    rank = 2 if "x" in fields[3] else 3
    first, window, last = fields[: rank + 1], fields[rank + 1].split("x"), fields[rank + 2 : 2 * rank + 3]
    n, pad, stride, dilation, bias, layout = fields[2 * rank + 3 : 2 * rank + 9]
    groups = suffix[1:] or "1"
    weights = int(first[0]) * int(last[0]) * prod(map(int, window)) // int(groups)
    elements = max(int(n) * prod(map(int, first)), int(n) * prod(map(int, last)), weights)

    def depth_last(values, default):
        return [*values, default] if rank == 2 else [*values[1:], values[0]]

    perf = [str(rank), first[0], *depth_last(first[1:], "1"), *depth_last(window, "1"), last[0], n]
    for values in (pad, stride, dilation):
        perf += depth_last(values.split("x"), "0")
    return {
        "n": int(n),
        "direction": fields[-1],
        "dtype": fields[-2],
        "max_elements": elements,
        "max_bytes": elements * WIDTHS[fields[-2]],
        "perf_key": "x".join([*perf, bias, groups, layout, fields[-2], fields[-1]]),
    }


def read(text):
    """Key to solver to value. The first line of a key wins, and so does the first item of a solver."""
    table = {}
    for line in text.split("\n"):
        key, _, body = line.rstrip("\r").partition("=")
        if key[:1].isdigit() and body and key not in table:
            table[key] = {}
            for solver, colon, value in (item.partition(":") for item in body.split(";")):
                if colon:
                    table[key].setdefault(solver, value)
    return table


def entries(find_text, perf_text):
    """Every find entry, with the names that a rule can use."""
    perf = read(perf_text)
    for key, items in read(find_text).items():
        problem = describe(key) | {"key": key, "line_solvers": tuple(items)}
        configs = perf.get(problem["perf_key"], {})
        for solver, value in items.items():
            workspace = int(value.split(",")[1])
            yield problem | {"solver": solver, "workspace": workspace, "config": configs.get(solver, "")}


def drop(find_text, perf_text, rule):
    """Both texts without the entries for which `rule`, a Python expression, holds."""
    everything = list(entries(find_text, perf_text))
    verdicts = [(entry, eval(rule, {"INT_MAX": INT_MAX}, entry)) for entry in everything]
    gone = {(entry["key"], entry["solver"]) for entry, matches in verdicts if matches}
    unused = {(entry["perf_key"], entry["solver"]) for entry, matches in verdicts if matches and entry["config"]}
    unused -= {(entry["perf_key"], entry["solver"]) for entry, matches in verdicts if not matches}
    return _without(find_text, gone), _without(perf_text, unused)


def _without(text, gone):
    lines, deleted, seen = [], set(), set()
    for line in text.splitlines(keepends=True):
        content = line.rstrip("\r\n")
        key, _, body = content.partition("=")
        items = [item for item in body.split(";") if (key, item.partition(":")[0]) not in gone]
        is_emptied = items != body.split(";") and not any(items)
        if is_emptied and key not in seen:
            deleted.add(key)
        seen.add(key)
        if key not in deleted and not is_emptied:
            lines.append(f"{key}={';'.join(items)}{line[len(content) :]}" if body else line)
    return "".join(lines)
