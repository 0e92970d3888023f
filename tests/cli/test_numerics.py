"""Evidence from MIOpenDriver."""

import pytest

from kit.project import find_line, key, op

SOLVER = "ConvMlirIgemmWrW"


@pytest.fixture
def suspect(project):
    project.write(find_line(key(1, "W"), **{SOLVER: 1}, Slow=9, Next=2))
    project.migration("0001_a", 'evidence = "numerics"', op(solvers=SOLVER))
    return project


def drive(project, machine, verdicts, code=0):
    return project("verify", "--driver", machine.build(verdicts=verdicts).driver, code=code)


def test_a_solver_that_always_fails_beside_a_good_successor_is_removed(suspect, machine):
    assert suspect("fleet", "--json").json["include"][0]["needs_driver"] is True
    drive(suspect, machine, {SOLVER: ["wrong"]})
    forced = [call["environment"]["MIOPEN_DEBUG_FIND_ONLY_SOLVER"] for call in machine.calls]
    assert forced == [SOLVER, SOLVER, SOLVER, "Next"]
    assert "-F 4 -t 1 -V 1" in " ".join(machine.calls[0]["arguments"])
    assert suspect.verified(machine)["migrations"][0]["confirmed"] is True
    suspect("apply", "--all")
    assert SOLVER not in suspect.read()
    suspect("check", "--strict")


@pytest.mark.parametrize(
    ("verdicts", "kind", "word"),
    [
        ({}, "not-needed", "verified"),
        ({SOLVER: ["wrong", "ok"]}, "conflict", "reproduce"),
        ({SOLVER: ["wrong"], "Next": ["wrong"]}, "fails-afterwards", "Next"),
        ({SOLVER: ["wrong"], "Next": ["absent"]}, "fails-afterwards", "Next"),
        ({SOLVER: ["absent"]}, "unsound-build", "suitable"),
        ({SOLVER: ["fault", "ok"]}, "conflict", "reproduce"),
        ({SOLVER: ["Backward Convolution Weights FAILED: 0.2 > 0.01"]}, "bad-run", "verdict"),
        ({SOLVER: ["Solution: 2/ConvMlirIgemmWrW\nRunBackwardGPU() FAILED"]}, "bad-run", "verdict"),
        ({SOLVER: ["Segmentation fault"]}, "bad-run", "verdict"),
        ({SOLVER: ["Forward Convolution FAILED: 1 > 0"]}, "bad-run", "verdict"),
        (
            {SOLVER: ["Solution: 2/Other\nBackward Convolution Weights FAILED: 1 > 0"]},
            "bad-run",
            "another",
        ),
    ],
)
def test_anything_less_is_refused_although_the_driver_exits_0(
    suspect, machine, verdicts, kind, word
):
    drive(suspect, machine, verdicts, code=1)
    assert suspect.refusal_kind() == kind
    assert word in suspect.reason()


def test_a_solver_that_faults_the_gpu_is_removed(suspect, machine):
    drive(suspect, machine, {SOLVER: ["fault"]})
    suspect("apply", "--all")
    assert SOLVER not in suspect.read()


@pytest.mark.parametrize(("elsewhere", "code"), [("ok", 0), ("absent", 1), ("wrong", 1)])
def test_a_solver_that_never_ran_counts_only_if_it_verifies_on_another_shape(
    project, machine, elsewhere, code
):
    project.write("".join(find_line(key(n), A=1, Next=2) for n in range(1, 8)))
    project.migration("0001_a", 'evidence = "numerics"', op(solvers="A", when="n <= 2"))
    drive(project, machine, {"A n=1": ["absent"], "A n=2": ["absent"], "A": [elsewhere]}, code)
    project("apply", "--all", code=3 if code else 0)
    batches = [call["arguments"][call["arguments"].index("-n") + 1] for call in machine.calls]
    assert [n for n in batches if int(n) > 2] == (["3", "4", "5"] if code else ["3"])


def test_strict_counts_what_the_driver_confirms_too(project, machine):
    project.write(find_line(key(1), A=1, Next=2))
    project.migration("0001_a", 'evidence = "numerics"', op(solvers="A"))
    machine.build({6: "solver == 'A'"}, verdicts={"A": ["wrong"]})
    assert "--gtest" in project.rejects("verify", "--driver", machine.driver, "--strict")
    project.verify(machine, "--driver", machine.driver, "--strict")


def test_a_later_run_that_passes_is_a_conflict(suspect, machine):
    drive(suspect, machine, {SOLVER: ["wrong"]})
    drive(suspect, machine, {}, code=1)
    assert suspect.refusal_kind() == "conflict"


def test_one_kind_of_evidence_does_not_stand_for_the_other(project, machine):
    project.write(find_line(key(1), A=1, B=2)).migration("0001_a", op(solvers="A"))
    project.verify(machine.build({6: "solver == 'A'"}))
    project.migration("0001_a", 'evidence = "numerics"', op(solvers="A"))
    assert project.refusal_kind() == "not-covered"
    assert "--driver" in project.verify(machine, code=1).out


def test_a_shape_that_the_driver_cannot_reproduce_is_unverifiable(suspect):
    suspect.write(find_line(f"{key(1)}_det", **{SOLVER: 1}))
    assert suspect.status()["state"] == "unverifiable"


def test_the_simulator_plays_the_driver_too(gated):
    gated.add_shipped("0002").accept("simulated")
    gated.migration(
        "0003_a", 'evidence = "numerics"', op(solvers="GemmFwdRest", when="workspace > 2**38")
    )
    gated("verify", "--simulate", "--all")
    gated("apply", "--all")
    assert gated.status("0003")["state"] == "applied"
