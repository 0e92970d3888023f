"""Drafts that find the gate themselves."""

import os
import re
from random import Random

import pytest

from kit import reference
from kit.logs import write_log
from kit.project import ALGORITHM, find_line, key, op, perf_line
from migrator.support.toml_table import tomllib

ROUNDS = int(os.environ.get("PLANTED_GATES", "40"))
BWD = "ConvHipImplicitGemmGroupBwdXdlops"


def draft(project, rule, *flags, code=0):
    """From a log in which the entries fail for which a Python expression holds."""
    return project("new", "Found", "--from-log", write_log(project, rule), *flags, code=code)


def operations(project):
    (path,) = project.root.glob("migrations/*found.toml")
    return tomllib.loads(path.read_text())["op"]


def random_pair(random, lines):
    """Synthetic. Each line has its own perf key."""
    find = {}
    perf = {}
    while len(find) < lines:
        c, k = (random.choice([3, 16, 48, 64, 200, 256, 1024]) for _ in "ck")
        side = random.choice([7, 14, 28, 56, 112, 300])
        n = random.choice([1, 2, 8, 32, 128, random.randrange(1, 600)])
        end = f"{random.choice(['FP32', 'FP16', 'BF16'])}-{random.choice('FBW')}"
        shape = f"{c}-{side}-{side}-3x3-{k}-{side}-{side}-{n}-1x1-1x1-1x1-0-NCHW-{end}"
        items = []
        configs = {}
        for solver in "AB":
            items.append(f"{solver}:1,{random.randrange(10**7)},{ALGORITHM}")
            kernel = random.choice(["Xdl", "Xdl_Large_Tensor", "Wmma"])
            configs[solver] = f"Kernel_{kernel}<64>+{random.choice([1, 1, 2, 4, 8])}"
        find[shape] = f"{shape}={';'.join(items)};C:9,0,{ALGORITHM}\n"
        perf[shape] = perf_line(shape, **configs)
    return "".join(sorted(find.values())), "".join(sorted(perf.values()))


def random_gate(random, entries):
    """One to three conditions. A threshold is any value that occurs, and so seldom a round one."""
    entry = random.choice(entries)
    choices = [
        f"dtype {random.choice(['==', '!='])} {entry['dtype']!r}",
        f"direction {random.choice(['==', '!='])} {entry['direction']!r}",
        f"{random.choice(['Large_Tensor', 'Wmma'])!r} {random.choice(['in', 'not in'])} config",
        f"int(config.rpartition('+')[2]) > {random.choice([1, 2, 4])}",
    ]
    for name in ("n", "max_elements", "max_bytes", "workspace"):
        choices.append(f"{name} {random.choice(['>', '<'])} {random.choice(entries)[name]}")
    solvers = random.choice([("A",), ("B",), ("A", "B")])
    return " and ".join([f"solver in {solvers}", *random.sample(choices, random.randint(1, 3))])


@pytest.fixture
def entries(project):
    project.write(*random_pair(Random(0), 800))
    return list(reference.entries(*project.texts()))


@pytest.mark.slow
@pytest.mark.parametrize("causes", [1, 2])
def test_planted_gates_are_drafted_exactly_and_nearly_always_with_no_list(project, entries, causes):
    has_list = []
    for seed in range(ROUNDS):
        random = Random(f"{causes} {seed}")
        gates = [random_gate(random, entries) for _ in range(causes)]
        matches = [[e for e in entries if reference.evaluate(gate, e)] for gate in gates]
        if not any(matches):
            continue
        rule = " or ".join(gates)
        draft(project, rule, "--sweeping")
        assert project.planned_texts() == reference.drop(*project.texts(), rule), rule
        if min(map(len, matches)) >= 20:
            has_list.append(any("entries" in table for table in operations(project)))
            print(rule, operations(project)[:-1] if has_list[-1] else "is found")
        (project.root / "migrations/0001_found.toml").unlink()
    print(f"{sum(has_list)} of {len(has_list)} have a list")
    assert len(has_list) > ROUNDS / 2
    assert sum(has_list) <= 0.05 * len(has_list)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 8, 20, 60, 400])
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_failures_scattered_at_random_give_a_list(project, entries, count, seed):
    tunable = [(e["key"], e["solver"]) for e in entries if e["config"]]
    scattered = Random(f"{count} {seed}").sample(tunable, count)
    draft(project, f"(key, solver) in {set(scattered)}", "--sweeping")
    (table,) = operations(project)
    assert len(table["entries"]) == count


def test_a_stray_failure_is_listed_beside_the_rule(project, entries):
    stray = next(entry["key"] for entry in entries if entry["n"] == 8)
    draft(project, f"solver == 'A' and (n > 128 or key == {stray!r})")
    rule, rest = operations(project)
    assert rule == {"kind": "drop", "solvers": ["A"], "when": "n > 128"}
    assert [entry["key"] for entry in rest["entries"]] == [stray]


def test_the_comment_gives_the_counts_the_gap_and_a_rule_that_fits_as_well(project):
    project.write("".join(find_line(key(n), A=1, B=2) for n in range(100, 180, 2)), "")
    draft(project, "solver == 'A' and n > 140")
    text = (project.root / "migrations/0001_found.toml").read_text()
    assert operations(project)[0]["when"] == "max_elements > INT_MAX"
    comments = " ".join(row for row in text.splitlines() if row.startswith("#"))
    assert {"19", "21", "2,136,637,440", "2,167,160,832", "x_elements"} <= set(comments.split())


def test_list_asks_for_no_rule(project, entries):
    draft(project, "solver == 'A' and n > 550", "--list")
    assert "when" not in operations(project)[0]


@pytest.mark.parametrize("rule", ["solver == 'A'", "solver == 'A' and 'Wmma' in config"])
def test_much_of_a_solver_for_no_reason_in_the_problem_needs_sweeping(project, entries, rule):
    assert "--sweeping" in draft(project, rule, code=2).text
    draft(project, rule, "--sweeping")
    assert "entries" not in operations(project)[0]


def test_a_limit_on_the_workspace_is_a_reason(project):
    lines = [find_line(key(n), A=1).replace(",100,", f",{n * 7 % 400},") for n in range(1, 400)]
    project.write("".join(lines), "")
    draft(project, "workspace > 256")
    assert operations(project)[0]["when"] == "workspace > 256"


def test_upstreams_two_causes_on_gfx1201_are_told_apart(project):
    project.db = "gfx120140"
    project.add_sample("gfx120140", "gfx950100")
    large = "max_bytes > INT_MAX and 'Large_Tensor' not in config"
    split = "not config.endswith('1')"
    result = draft(project, f"solver == {BWD!r} and ({large} or {split})")

    whens = [table["when"] for table in operations(project)]
    assert sorted(when.split()[0] for when in whens) == ["max_bytes", "split_k"]
    own = [entry for entry in reference.entries(*project.texts()) if entry["solver"] == BWD]
    for cause in (large, split):
        count = sum(eval(cause, {"INT_MAX": reference.INT_MAX}, entry) for entry in own)
        assert str(count) in result.text.split()
    other = reference.entries(*project.texts("gfx950100"))
    count = sum(e["solver"] == BWD and not e["config"].endswith("1") for e in other)
    assert re.search(rf"\b{count}\D+gfx950100", result.text)


def test_a_migration_that_explains_all_but_drops_too_much_says_so(project, entries):
    project.migration("0001_guess", op(solvers="A", when="n > 32"))
    passing = sum(entry["solver"] == "A" and 32 < entry["n"] <= 128 for entry in entries)
    result = draft(project, "solver == 'A' and n > 128")
    assert result.text.split().count(str(passing)) == 2
    assert len(list(project.root.glob("migrations/*"))) == 1


def test_verify_drafts_the_rule_and_confirms_it(project, machine, entries):
    machine.build({6: "solver == 'A' and n > 128 and dtype == 'FP16'"})
    project.verify(machine, "--draft", "Found", "--strict")
    assert operations(project)[0]["when"] == "dtype == 'FP16' and n > 128"
    project("apply", "--all")


def test_a_draft_above_the_size_limit_is_not_written(project, entries, monkeypatch):
    monkeypatch.setattr("migrator.drafting.writer.TOML_BYTES", 2000)
    log = write_log(project, "solver == 'A' and n > 128")
    assert "rule" in project.rejects("new", "A", "--from-log", log, "--list", "--sweeping")
