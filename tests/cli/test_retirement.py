"""Valid entries that go by choice."""

import pytest

from kit.project import find_line, key, op, perf_line

FIND = find_line(key(1), A=1, B=1.5) + find_line(key(2), A=1, B=3) + find_line(key(3), B=1, A=2)
PERF = perf_line(key(1), A="x") + perf_line(key(2), A="x") + perf_line(key(3), A="x")
RETIRED = 'evidence = "retirement"\nreason = "No longer maintained"'


def retire(project, max_slowdown, find=FIND):
    project.write(find, PERF).commit()
    project.migration("0001_a", RETIRED, f"max_slowdown = {max_slowdown}", op(solvers="A"))


def test_a_retirement_goes_from_plan_to_revert_and_is_shown_as_a_choice(project, machine):
    retire(project, 3)
    assert project.refusal_kind() == "no-evidence"
    shown = [project.verify(machine.build({})), project("apply", "--all")]
    assert "A:" not in project.read()

    shown += [project("history"), project("why", key(1)), project("status")]
    shown += [project("diff"), project("diff", "--format", "markdown")]
    for result in shown:
        assert "retired" in result.text
    project("check", "--strict", "--base", "HEAD")
    project("revert", "0001_a", "--all")
    assert project.texts() == (FIND, PERF)


def test_a_line_that_slows_by_more_is_named(project, machine):
    retire(project, 2.9)
    assert key(2) in project("plan").text
    project.verify(machine.build({}), code=1)
    assert project.refusal_kind() == "too-slow"
    assert key(2) in project.reason()


def test_a_new_winner_that_fails_the_test_blocks_it(project, machine):
    retire(project, 3)
    project.verify(machine.build({6: "solver == 'B' and n == 1"}), code=1)
    assert project.refusal_kind() == "fails-afterwards"
    assert key(1) in project.reason()


@pytest.mark.parametrize(("max_slowdown", "code"), [(1000, 1), ("inf", 0)])
def test_only_inf_allows_an_emptied_line(project, machine, max_slowdown, code):
    retire(project, max_slowdown, FIND + find_line(key(4), A=1))
    project.verify(machine.build({}), code=code)
    assert project.status()["refusal"] == ("too-slow" if code else None)


@pytest.mark.parametrize(("mode", "kind"), [("skip", "no-test"), ("crash", "bad-run")])
def test_it_still_needs_a_run_that_finished(project, machine, mode, kind):
    retire(project, 3)
    project.verify(machine.build({}, mode=mode), code=1)
    assert project.refusal_kind() == kind


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        (['evidence = "retirement"', "max_slowdown = 2", op(solvers="A")], "reason"),
        ([RETIRED, op(solvers="A")], "max_slowdown"),
        ([RETIRED, "max_slowdown = 2", op("rename", solvers="A", to="C")], "drop"),
    ],
)
def test_what_a_retirement_must_have(project, parts, problem):
    project.write(FIND, PERF).migration("0001_a", *parts)
    assert problem in project.rejects("plan")
