"""Small random DBs and migrations, over so few names that they meet often."""

from itertools import product

from hypothesis import strategies as st

from kit import reference
from kit.project import ALGORITHM, key, siblings

KEYS = [key(70), key(71), key(141, "W"), key(71, "B", "FP32"), *siblings(), *siblings(2)]
PERF_KEYS = sorted({reference.describe(find_key)["perf_key"] for find_key in KEYS})
SOLVERS = ["S1", "S2", "S12", "T"]
CONFIGS = ["a", "b:\\1"]
RULES = [
    "solver == 'S1'",
    "solver in ('S2', 'T') and max_bytes > INT_MAX",
    "max_elements > INT_MAX or (solver == 'S12' and n == 2)",
    "max_elements == 128 and 'b' in config",
    "not direction == 'F' and workspace > 0",
    "workspace > 0 and solver != 'S2'",
    "config == '' and dtype == 'FP32'",
    "config == 'a'",
    "config != 'a'",
]
# These depend on the rest of the line, so the order of migrations matters to them.
NEIGHBOUR_RULES = ["'S1' in line_solvers and solver != 'S1'", "'T' not in line_solvers and n < 71"]

CURRENT_ITEM = "{solver}:{time},{workspace}," + ALGORITHM
LEGACY_ITEM = ALGORITHM + ":{solver},{time},{workspace},rocBlas,<unused>"
ODD_ENDINGS = ["\n", "\r\n", ";\n", "\n\n", ";junk\n"]

rules = st.sampled_from(RULES)
any_rules = st.sampled_from(RULES + NEIGHBOUR_RULES)
# Beside `solvers`, a rule that names another solver would be an error.
rules_for_any_solver = st.sampled_from([rule for rule in RULES if "solver" not in rule])
solver_lists = st.lists(st.sampled_from(SOLVERS), min_size=1, unique=True)


def _find_items():
    forms = [CURRENT_ITEM, CURRENT_ITEM, LEGACY_ITEM]
    items = []
    for form, time, workspace, solver in product(forms, range(1, 30), [0, 64], SOLVERS):
        items.append(form.format(solver=solver, time=time, workspace=workspace))
    return items


def _perf_items():
    return [f"{solver}:{config}" for config, solver in product(CONFIGS, SOLVERS)]


def _solver_of(item):
    return reference.solver_and_value(item)[0]


def _joined(lines, has_last_newline=True):
    text = "".join(f"{line_key}={';'.join(items)}{ending}" for line_key, items, ending in lines)
    if has_last_newline:
        return text
    return text.rstrip("\r\n")


def _texts(keys, items, is_odd):
    keys = st.sampled_from(keys)
    items = st.sampled_from(items)
    if is_odd:
        line_items = st.lists(items, min_size=1, max_size=4)
        line = st.tuples(keys, line_items, st.sampled_from(ODD_ENDINGS))
        return st.builds(_joined, st.lists(line, min_size=1, max_size=10), st.booleans())
    line_items = st.lists(items, min_size=1, max_size=4, unique_by=_solver_of)
    line = st.tuples(keys, line_items, st.just("\n"))
    return st.lists(line, max_size=len(PERF_KEYS), unique_by=lambda line: line[0]).map(_joined)


def dbs(is_odd=True):
    """A find-db, a perf-db and sometimes a second backend's find-db.

    Odd ones repeat keys and solvers, and have blank items and lines, CRLF and no last newline.
    """
    find = _texts(KEYS, _find_items(), is_odd)
    perf = _texts(PERF_KEYS, _perf_items(), is_odd)
    return st.tuples(find, perf) | st.tuples(find, perf, find)


def _selectors(when, solvers=solver_lists):
    return st.one_of(
        st.fixed_dictionaries({"when": when}),
        st.fixed_dictionaries({"solvers": solvers}, optional={"when": rules_for_any_solver}),
    )


@st.composite
def _listed_entries(draw):
    places = st.tuples(st.sampled_from(KEYS), st.sampled_from(SOLVERS))
    rows = []
    for find_key, solver in draw(st.lists(places, min_size=1, max_size=12, unique=True)):
        row = {"key": find_key, "solver": solver}
        if draw(st.booleans()):
            row["config"] = draw(st.sampled_from(CONFIGS))
        rows.append(row)
    return {"entries": rows}


@st.composite
def drops(draw, when=any_rules):
    selector = draw(_selectors(when) | _listed_entries())
    perf = draw(st.sampled_from([{}, {"perf": "follow"}, {"perf": "keep"}]))
    return {"kind": "drop"} | selector | perf


@st.composite
def renames(draw, when=any_rules):
    """To a new name, or to `T`, which the DB may hold."""
    one_solver = st.sampled_from([["S1"], ["S2"], ["S12"]])
    to = draw(st.sampled_from(["Y", "Z", "T"]))
    return {"kind": "rename", "to": to} | draw(_selectors(when, one_solver))


@st.composite
def sets(draw, when=any_rules):
    workspace = draw(st.sampled_from(["workspace + 765", "workspace * 2", "0", "n * 64"]))
    return {"kind": "set", "workspace": workspace} | draw(_selectors(when))


def operations(when=any_rules):
    return drops(when) | renames(when) | sets(when)


@st.composite
def restores(draw, gate):
    return {"kind": "restore", "from": gate} | draw(st.just({}) | _selectors(rules))


def numbered(operation_lists):
    """Migrations `m0`, `m1` and so on."""
    return {f"m{number}": operations for number, operations in enumerate(operation_lists)}


def migrations(operation, min_size=1):
    one_migration = st.lists(operation, min_size=1, max_size=2)
    return st.lists(one_migration, min_size=min_size, max_size=3).map(numbered)
