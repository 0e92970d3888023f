"""The test of a result covers only the lines that the migrations bear on, and says the same."""

import json

import pytest

from kit import reference
from kit.project import find_line, key, op, perf_line, siblings
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.text import Text

SMALL, LARGE = siblings()
OTHERS = [key(n) for n in range(1, 61)]
FIND = "".join(find_line(k, A=1, B=2) for k in sorted([SMALL, LARGE, *OTHERS]))
PERF = "".join(sorted(perf_line(k, A="x", B="y") for k in [SMALL, *OTHERS]))
GATE = f"solver == 'A' and key == '{LARGE}'"


@pytest.fixture
def stale(project):
    project.write(FIND, PERF).migration("0001_a", op(solvers="A", when=f"key == '{LARGE}'"))
    return project


def receipt_of(project, machine, *flags):
    (db,) = project.verify(machine, "--json", *flags, code=None).json["dbs"]
    return db["migrations"], db["receipts"][-1]


def test_a_changed_line_is_tested_again_with_its_sibling_and_no_other(stale, machine):
    _, receipt = receipt_of(stale, machine.build({6: GATE}))
    assert (receipt["failing"], receipt["retested_lines"]) == ([1, 0], 2)
    stored = json.loads(stale.state("receipts/*/receipt.json")[0].read_text())["predicate"]
    assert stored["trials"][0]["run"]["lines"] == 2
    stale("apply", "--all")
    (status,) = stale("status", "--json").json["dbs"]
    assert (status["test"]["failing"], status["test"]["current"]) == (0, True)


@pytest.mark.parametrize(
    ("build", "failing", "lines"),
    [
        ({"rules": {6: GATE, 12: "n == 7"}}, [3, 2], 2),
        ({"rules": {6: GATE, 8: f"solver == 'A' and key == '{SMALL}'"}}, [2, 1], 2),
        ({"rules": {6: GATE, 8: f"solver == 'B' and key == '{LARGE}'"}}, [2, 1], 2),
        ({"rules": {6: GATE, 8: f"'after' in stage and key == '{SMALL}'"}}, [1], None),
        ({"rules": {6: GATE, 10: "solver == 'B' and n == 7"}}, [2, 1], 2),
        ({"rules": {6: GATE, 10: "solver == 'A' and n == 7"}}, [2, 1], None),
        ({"rules": {6: GATE}, "unknown": ["B"], "mode": "survive"}, [63, 62], None),
    ],
    ids=[
        "failures elsewhere",
        "a sibling that fails",
        "another entry of the line",
        "a sibling that breaks",
        "no key, another solver",
        "no key, the same solver",
        "an unknown solver",
    ],
)
def test_it_gives_the_verdict_and_count_of_a_full_run(stale, machine, build, failing, lines):
    machine.build(**build)
    migrations, partial = receipt_of(stale, machine)
    migrations_in_full, full = receipt_of(stale, machine, "--full")
    assert migrations == migrations_in_full
    assert partial["failing"] == full["failing"] == failing
    assert partial["leftovers"] == full["leftovers"]
    assert (partial["retested_lines"], full["retested_lines"]) == (lines, None)
    assert stale.db_status()["disagreements"] == []


def test_a_repeat_goes_with_the_last_line_that_reads_it(project, machine):
    perf = perf_line(key(1), B="x").replace("\n", ";B:y\n")
    project.write(find_line(key(1), A=1) + find_line(key(2), A=1), perf)
    project.migration("0001_a", op("dedupe"))
    assert receipt_of(project, machine.build({}, repeats=True))[1]["failing"] == [1, 0]


def test_a_result_whose_changed_lines_have_all_gone_is_still_tested(project, machine):
    project.write(find_line(key(1), A=1) + find_line(key(2), A=1))
    project.migration("0001_a", op(solvers="A", when="n == 1"))
    assert receipt_of(project, machine.build({6: "n == 1"}))[1]["retested_lines"] == 1


def test_two_methods_share_the_run_on_the_input(stale, machine):
    retirement = 'evidence = "retirement"\nreason = "Unwanted."\nmax_slowdown = inf'
    stale.migration("0002_b", retirement, op(solvers="B", when="n == 3"))
    stale.land(machine.build({6: GATE}))
    runs = [call["environment"]["MIOPEN_SYSTEM_DB_PATH"].split("/")[-1] for call in machine.calls]
    assert runs == ["before", "after", "after"]
    stale("check", "--strict")


@pytest.mark.parametrize("other_lines", [0, 100], ids=["by a pass", "by a search"])
def test_the_lines_that_share_a_perf_key_are_found_added_ones_too(other_lines):
    held, added = siblings()
    keys = [held, *siblings(2), *map(key, range(1, other_lines + 1))]
    find_db = EditedFile(Text("".join(find_line(each, A=1) for each in keys).encode()))
    find_db.insert([(0, find_line(added, A=1))])
    assert find_db.keys_sharing({reference.describe(held)["perf_key"]}) == {held, added}
