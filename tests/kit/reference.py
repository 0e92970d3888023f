"""MIOpen's formats and the operations, done the slow, obvious way.

It shares no code with the package, so it can check it. An operation is a dict, as in a migration's
TOML, and its expressions are evaluated as Python. The stand-in imports this at every start, so it
uses no module that is slow to load.
"""

from functools import cache
from math import prod

INT_MAX = 2**31 - 1
WIDTHS = {"FP32": 4, "FP16": 2, "BF16": 2, "INT8": 1}


# Reading


@cache
def describe(key):
    """What a find key says of its problem, and the perf key that goes with it."""
    is_tf32 = key.endswith("_cxTF32")
    head, _, suffix = key.removesuffix("_cxTF32").partition("_")
    fields = head.split("-")
    rank = 2 if "x" in fields[3] else 3
    first = fields[: rank + 1]
    window = fields[rank + 1].split("x")
    last = fields[rank + 2 : 2 * rank + 3]
    n, pad, stride, dilation, bias, layout = fields[2 * rank + 3 : 2 * rank + 9]
    dtype, direction = fields[-2:]
    groups = suffix[1:] or "1"

    weights = int(first[0]) * int(last[0]) * prod(map(int, window)) // int(groups)
    elements = max(int(n) * prod(map(int, first)), int(n) * prod(map(int, last)), weights)

    def depth_last(values, default):
        if rank == 2:
            return [*values, default]
        return [*values[1:], values[0]]

    perf = [str(rank), first[0], *depth_last(first[1:], "1"), *depth_last(window, "1"), last[0], n]
    for values in (pad, stride, dilation):
        perf += depth_last(values.split("x"), "0")
    perf += [bias, groups, layout, dtype, direction]
    if is_tf32:
        perf.append("TF32")
    return {
        "n": int(n),
        "direction": direction,
        "dtype": dtype,
        "max_elements": elements,
        "max_bytes": elements * WIDTHS[dtype],
        "perf_key": "x".join(perf),
    }


def solver_and_value(item):
    """A legacy item is named for its algorithm, and has the solver at the start of its value."""
    name, _, value = item.partition(":")
    if name.startswith("miopenConvolution"):
        name, _, value = value.partition(",")
    return name, value


def read(text):
    """Key to solver to value. The first line of a key wins, and the first item of a solver."""
    table = {}
    for line in text.split("\n"):
        key, _, body = line.rstrip("\r").partition("=")
        if not key[:1].isdigit() or not body or key in table:
            continue
        table[key] = {}
        for item in body.split(";"):
            if ":" in item:
                solver, value = solver_and_value(item)
                table[key].setdefault(solver, value)
    return table


def entries(find_text, perf_text, may_match=bool):
    """The find entries of the solvers that `may_match`, with the names that a rule can use."""
    return Db(find_text, perf_text).entries(may_match)


class Db:
    """A DB as MIOpen sees it: a table for the perf-db, and one for each backend's find-db."""

    def __init__(self, find_text, perf_text, *more_find_texts):
        self.finds = [read(text) for text in (find_text, *more_find_texts)]
        self.perf = read(perf_text)

    def tables(self):
        """In the order of the texts, and without the keys that hold nothing."""
        tables = []
        for table in (self.finds[0], self.perf, *self.finds[1:]):
            tables.append({key: items for key, items in table.items() if items})
        return tables

    def entries(self, may_match=bool):
        found = []
        for backend, table in enumerate(self.finds):
            for key, items in table.items():
                for solver in filter(may_match, items):
                    problem = describe(key)
                    time, workspace = items[solver].split(",")[:2]
                    entry = {
                        "backend": backend,
                        "key": key,
                        "line_solvers": tuple(items),
                        "solver": solver,
                        "value": items[solver],
                        "time": float(time),
                        "workspace": int(workspace),
                        "config": self.perf.get(problem["perf_key"], {}).get(solver, ""),
                    }
                    found.append(problem | entry)
        return found

    def line_of(self, entry):
        """The solvers and values on the entry's find line."""
        return self.finds[entry["backend"]].setdefault(entry["key"], {})

    def configs_of(self, entry):
        """The solvers and configs on the entry's perf line."""
        return self.perf.setdefault(entry["perf_key"], {})

    def remove_unused_configs(self, former_users):
        solvers = {entry["solver"] for entry in former_users}
        users = self.entries(solvers.__contains__)
        used = {(entry["perf_key"], entry["solver"]) for entry in users}
        for entry in former_users:
            if (entry["perf_key"], entry["solver"]) not in used:
                self.configs_of(entry).pop(entry["solver"], None)


# Selecting


@cache
def compiled(expression):
    return compile(expression, "rule", "eval")


def evaluate(expression, entry):
    return eval(compiled(expression), {"INT_MAX": INT_MAX}, entry)


def solvers_for(*rules):
    """A test that is false of a solver whose name alone shows that none of the rules holds."""

    @cache
    def may_match(solver):
        try:
            return any(evaluate(rule, {"solver": solver}) for rule in rules)
        except NameError:
            return True

    return may_match


def selects(operation, entry):
    if "solvers" in operation and entry["solver"] not in operation["solvers"]:
        return False
    if "entries" in operation and not _is_listed(operation["entries"], entry):
        return False
    return evaluate(operation.get("when", "True"), entry)


def _is_listed(rows, entry):
    """A row names some of an entry's fields."""
    return any(row.items() <= entry.items() for row in rows)


# The operations, on entries


class ClashError(Exception):
    """A rename would give one line two entries of a solver."""


class Removal:
    """A find entry that a migration dropped, and the times that its line held until then."""

    def __init__(self, migration, entry, times):
        self.migration = migration
        self.entry = entry
        self.times = times


class Migrator:
    """Runs migrations on one DB, and remembers what they did.

    `migrations` maps each id to its operations, in order. More may be added between runs.
    """

    def __init__(self, db, migrations):
        self.db = db
        self.migrations = migrations
        self.removals = []
        self.emptied_lines = set()
        self.written_values = set()
        self.written_in_earlier_runs = set()

    def run(self):
        """Every migration, those that have run before included: a gate is a standing rule."""
        self.written_in_earlier_runs = set(self.written_values)
        for id in self.migrations:
            self.run_one(id)
        return self.db

    def run_one(self, id):
        actions = {
            "drop": self._drop,
            "drop-config": self._drop_config,
            "dedupe": self._dedupe,
            "rename": self._rename,
            "set": self._set,
            "restore": self._restore,
        }
        for operation in self.migrations[id]:
            actions[operation["kind"]](id, operation)

    def _matches(self, id, operation, entry):
        if operation["kind"] == "rename" and entry["solver"] == operation["to"]:
            return False
        if operation["kind"] == "drop" and self._is_spared(id, entry):
            return False
        return selects(operation, entry)

    def _matching(self, id, operation):
        """All are judged before any is changed."""
        return [entry for entry in self.db.entries() if self._matches(id, operation, entry)]

    def _is_spared(self, gate, entry):
        for operations in self.migrations.values():
            for operation in operations:
                if operation.get("from") == gate and selects(operation, entry):
                    return True
        return False

    def _is_gated(self, entry):
        for id, operations in self.migrations.items():
            for operation in operations:
                if operation["kind"] in ("drop", "rename") and self._matches(id, operation, entry):
                    return True
        return False

    def _drop(self, id, operation):
        dropped = self._matching(id, operation)
        for entry in dropped:
            self.removals.append(Removal(id, entry, _times(self.db.line_of(entry))))
        for entry in dropped:
            line = self.db.line_of(entry)
            del line[entry["solver"]]
            if not line:
                self.emptied_lines.add((entry["backend"], entry["key"]))
        if operation.get("perf") != "keep":
            self.db.remove_unused_configs(dropped)

    def _drop_config(self, id, operation):
        """For a rule that reads only the solver and the config."""
        for configs in self.db.perf.values():
            for solver, config in list(configs.items()):
                if selects(operation, {"solver": solver, "config": config}):
                    del configs[solver]

    def _dedupe(self, id, operation):
        """Nothing that MIOpen reads changes."""

    def _rename(self, id, operation):
        new_name = operation["to"]
        moved = self._matching(id, operation)
        for entry in moved:
            line = self.db.line_of(entry)
            if new_name in line:
                raise ClashError(entry["key"])
            line[new_name] = line.pop(entry["solver"])
            if entry["config"]:
                configs = self.db.configs_of(entry)
                if configs.setdefault(new_name, entry["config"]) != entry["config"]:
                    raise ClashError(entry["perf_key"])
        self.db.remove_unused_configs(moved)

    def _set(self, id, operation):
        for entry in self._matching(id, operation):
            place = (id, entry["backend"], entry["key"], entry["solver"])
            has_run = (place, entry["workspace"]) in self.written_in_earlier_runs
            if has_run and "workspace" in operation["workspace"]:
                continue
            workspace = evaluate(operation["workspace"], entry)
            fields = entry["value"].split(",")
            fields[1] = str(workspace)
            self.db.line_of(entry)[entry["solver"]] = ",".join(fields)
            self.written_values.add((place, workspace))

    def _restore(self, id, operation):
        returning = []
        for removal in self.removals:
            if removal.migration != operation["from"] or not selects(operation, removal.entry):
                continue
            if self._was_retuned(removal) or self._was_pruned(removal.entry):
                continue
            if not self._is_gated(removal.entry):
                returning.append(removal.entry)
        for entry in returning:
            self.db.line_of(entry)[entry["solver"]] = entry["value"]
            if entry["config"]:
                self.db.configs_of(entry)[entry["solver"]] = entry["config"]

    def _was_pruned(self, entry):
        """Whether its line is gone, and no migration emptied it."""
        was_emptied = (entry["backend"], entry["key"]) in self.emptied_lines
        return not self.db.line_of(entry) and not was_emptied

    def _was_retuned(self, removal):
        """Whether the solver is back, its line has a new time, or it has a new config."""
        entry = removal.entry
        line = self.db.line_of(entry)
        if entry["solver"] in line or not _times(line) <= removal.times:
            return True
        return self.db.configs_of(entry).get(entry["solver"], entry["config"]) != entry["config"]


def _times(line):
    return {float(value.partition(",")[0]) for value in line.values()}


# Dropping, byte for byte


def drop(find_text, perf_text, rule):
    """Both texts without the entries for which `rule`, a Python expression, holds."""
    return drop_from((find_text, perf_text), {"kind": "drop", "when": rule})


def drop_from(texts, operation):
    db = Migrator(Db(*texts), {"gate": [operation]}).run()
    results = []
    for text, table in zip(texts, db.tables(), strict=True):
        results.append(without(text, _places(read(text)) - _places(table)))
    return tuple(results)


def _places(table):
    places = set()
    for key, items in table.items():
        places.update((key, solver) for solver in items)
    return places


def without(text, places):
    """The text without any item of these (key, solver) pairs.

    An emptied line goes. If it was its key's first, so do the later ones that it hid from MIOpen.
    """
    lines = []
    seen_keys = set()
    deleted_keys = set()
    for line in text.splitlines(keepends=True):
        content = line.rstrip("\r\n")
        ending = line[len(content) :]
        key, equals, body = content.partition("=")
        items = body.split(";")
        kept = [item for item in items if (key, solver_and_value(item)[0]) not in places]
        is_emptied = kept != items and not any(kept)
        if is_emptied and key not in seen_keys:
            deleted_keys.add(key)
        seen_keys.add(key)
        if not is_emptied and key not in deleted_keys:
            lines.append(key + equals + ";".join(kept) + ending)
    return "".join(lines)
