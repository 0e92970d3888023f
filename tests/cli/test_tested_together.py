"""Changes count only as they were tested: with their targets, their partners and their gates."""

import json

import pytest

from kit import reference
from kit.machine import ASM_GATE
from kit.project import ASM, find_line, key, op

RELAXATION = "0009_relax_asm_gtc_fwd_bwd"
RELAXED_ASM_GATE = f"{ASM_GATE} and direction == 'W'"


def states(project, *ids):
    return [project.status(id)["state"] for id in ids]


def test_a_rename_to_a_solver_that_the_test_skips_is_unverifiable(project, machine):
    project.write(find_line(key(1), A=1, K=2))
    project.migration("0001_a", op("rename", solvers="A", to="ConvMlirIgemmFwd"))
    assert "MLIR" in project.verify(machine.build({6: "solver == 'A'"})).text
    assert project.refusal_kind() == "unverifiable"
    assert project.status()["state"] == "unverifiable"


def test_migrations_of_which_only_the_net_effect_was_tested_land_together(project, machine):
    project.write(find_line(key(1), A=1, K=2))
    project.migration("0001_a", op("rename", solvers="A", to="B"))
    project.migration("0002_b", op("rename", solvers="B", to="C"))
    assert project.status("0002")["state"] == "pending"
    project.verify(machine.build({6: "solver in 'AB'"}))
    (outcome,) = project.outcomes("0001", code=3)
    assert outcome["result"] == "refused"
    assert "0002_b" in outcome["reason"]
    project("apply", "--all")
    assert project.read() == find_line(key(1), C=1, K=2)
    project("check", "--strict")


@pytest.fixture
def renamed_then_dropped(project, machine):
    project.write(find_line(key(1), A=1, K=2) + find_line(key(2), A=1, K=2))
    project.migration("0001_a", op("rename", solvers="A", to="B"))
    project.migration("0002_b", op(solvers="B"))
    project.land(machine.build({6: "solver == 'A'"}))
    return project


@pytest.mark.parametrize("second_line", [{}, {"A": 1}], ids=["alone", "beside a tested chain"])
def test_a_refresh_that_brings_the_middle_of_a_chain_needs_its_own_test(
    renamed_then_dropped, machine, second_line
):
    project = renamed_then_dropped
    project.write(find_line(key(1), B=1, K=2) + find_line(key(2), **second_line, K=2))
    project("adopt", "--all")
    assert project.refusal_kind("0002") == "not-covered"
    assert "0001_a" in project.reason("0002")
    assert project.status("0002")["needs"] == "verify"
    assert key(1) in project.verify(machine, code=1).text

    machine.build({6: "solver in 'AB'"}).install_rocm("10.2.0", "23")
    project.land(machine)
    project("check", "--strict")


def test_a_refresh_that_brings_the_whole_chain_is_cleaned_on_carried_evidence(renamed_then_dropped):
    project = renamed_then_dropped
    project.write(find_line(key(1), A=1.5, K=2))("adopt", "--all")
    assert [outcome["carried"] for outcome in project.outcomes()] == [True, True]
    assert project.read() == find_line(key(1), K=2)
    project("check", "--strict")


def test_check_finds_half_a_chain_in_the_ledger(renamed_then_dropped):
    renamed_then_dropped.state("ledger/*0001_a*")[0].unlink()
    assert "0001_a" in renamed_then_dropped.finding("evidence", code=1)["message"]


@pytest.fixture
def refreshed(project, machine):
    """The ASM gate was applied, and a refresh has brought its entries back."""
    project.original = project.add_short_sample().add_shipped(ASM).texts()
    project.land(machine.build({6: ASM_GATE}))
    project.commit().write(*project.original)("adopt", "--all")
    return project


@pytest.mark.parametrize("when", [{}, {"when": "1 // (n - n) > 0"}], ids=["all", "undecided"])
def test_a_restore_with_no_receipt_does_not_turn_a_failing_refresh_green(refreshed, machine, when):
    refreshed.migration("0009_waiver", op("restore", from_=ASM, **when))
    assert refreshed.finding("regressed", "--base", "HEAD", code=1)["migration"] == ASM
    refreshed.verify(machine, code=None)
    assert refreshed.finding("regressed", code=1)["migration"] == ASM
    refreshed("apply", "--all", code=None)
    assert refreshed.texts() == reference.drop(*refreshed.original, ASM_GATE)


def test_a_restore_that_was_recorded_as_clean_is_no_waiver_later(project):
    project.write(find_line(key(1), K=2)).migration("0001_a", op(solvers="A"))
    project.migration("0002_b", op("restore", from_="0001_a"))
    project("apply", "--all")
    project.write(find_line(key(1), A=1, K=2))("adopt", "--all")
    assert states(project, "0001", "0002") == ["regressed", "pending"]
    assert project.status("0002")["spared"] == 1


def test_a_build_with_the_relaxation_clears_the_refresh_for_good(refreshed, machine):
    refreshed.add_shipped(RELAXATION)
    assert refreshed.next_command().split()[1] == "apply"
    machine.build({6: RELAXED_ASM_GATE}).install_rocm("10.2.0", "23")
    assert refreshed.verified(machine)["migrations"][-1]["spared"] > 0
    refreshed("apply", "--all")
    assert refreshed.texts() == reference.drop(*refreshed.original, RELAXED_ASM_GATE)
    refreshed("check", "--base", "HEAD", "--strict")

    spared = find_line(key(900), ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC=1)
    refreshed.write(refreshed.read() + spared)("adopt", "--all")
    assert states(refreshed, ASM, RELAXATION) == ["applied", "applied"]


def test_a_build_without_the_relaxation_still_confirms_the_whole_gate(refreshed, machine):
    gated = find_line(key(900), ConvAsmImplicitGemmGTCDynamicFwdXdlopsNHWC=1)
    refreshed.add_shipped(RELAXATION).write(refreshed.read() + gated)("adopt", "--all")
    refreshed.verify(machine, code=1)
    assert refreshed.status(RELAXATION)["refusal"] == "fails-afterwards"
    refreshed("apply", "--all", code=3)
    assert refreshed.texts() == reference.drop(*refreshed.original, ASM_GATE)
    assert states(refreshed, ASM, RELAXATION) == ["applied", "pending"]


def test_a_restore_that_only_spares_costs_no_second_run(project, machine):
    project.write(find_line(key(1), K=2)).migration("0001_a", op(solvers="A"))
    project("apply", "--all")
    project.write(find_line(key(1), A=1, K=2))("adopt", "--all")
    project.migration("0002_b", op("restore", from_="0001_a"))
    project.land(machine.build({}))
    assert len(machine.calls) == 1
    project("check", "--strict")
    project("revert", "0002", "--all")
    assert states(project, "0001", "0002") == ["clean", "verified"]


def test_on_a_db_that_had_neither_the_two_land_together(project, machine):
    original = project.add_short_sample().add_shipped(ASM).texts()
    project.verify(machine.build({6: ASM_GATE}))
    project.add_shipped(RELAXATION)
    assert project.refusal_kind(ASM) == "no-evidence"
    assert RELAXATION in project.reason(ASM)
    assert project.status(ASM)["needs"] == "verify"
    project.verify(machine, code=1)
    assert project.refusal_kind(RELAXATION) == "fails-afterwards"

    machine.build({6: RELAXED_ASM_GATE}).install_rocm("10.2.0", "23")
    project.land(machine, ASM)
    assert project.texts() == reference.drop(*original, RELAXED_ASM_GATE)
    assert states(project, ASM, RELAXATION) == ["applied", "applied"]
    project("check", "--strict")
    project("revert", ASM, "--all")
    assert project.texts() == original


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"relaxed": {"0001_a": 1}}, "record"),
        ({"relaxed": {"0001_a": 1}, "kind": "apply"}, "evidence"),
    ],
)
def test_a_ledger_cannot_put_a_relaxation_in_force_by_itself(project, fields, kind):
    project.write(find_line(key(1), K=2)).migration("0001_a", op(solvers="A"))
    project.migration("0002_b", op("restore", from_="0001_a"))
    project("apply", "--all")
    (event,) = project.state("ledger/*clean*")
    as_one_event(event, "0002_b", **fields)
    assert project.finding(kind, code=1)["migration"] == "0002_b"


def test_a_restore_that_format_1_recorded_stays_in_force_unless_a_pr_adds_it(project):
    project.write(find_line(key(1), K=2)).migration("0001_a", op(solvers="A"))
    project("apply", "--all")
    project.commit().migration("0002_b", op("restore", from_="0001_a"))
    project("apply", "--all")
    (event,) = [path for path in project.state("ledger/*") if "0002_b" in path.read_text()]
    as_one_event(event, "0002_b", format=1)
    project.write(find_line(key(1), A=1, K=2))("adopt", "--all")
    project("check", "--strict")
    assert project.finding("regressed", "--base", "HEAD", code=1)["migration"] == "0001_a"


def as_one_event(path, id, **fields):
    """Forge the event of one migration from the file of several clean ones."""
    stored = json.loads(path.read_text())
    checksum = stored.pop("migrations")[id]
    path.write_text(json.dumps(stored | {"migration": id, "checksum": checksum} | fields))
