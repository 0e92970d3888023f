"""Every next step works: evidence that lapses, sets that linger, pruned lines and renamed DBs."""

import shutil

import pytest

from kit.project import find_line, key, op, perf_line
from kit.world import Lab

ONE = key(1)
TWO = key(2)
FIND = find_line(ONE, A=1, B=2) + find_line(TWO, A=1, B=2) + find_line(key(3), B=1)
PERF = perf_line(ONE, A="x") + perf_line(TWO, A="z")
REJECTS_A = {6: "solver == 'A'"}
BASE = ("--strict", "--base", "main")


@pytest.fixture
def open_pr(project, machine):
    """A drop that has been applied since `main`."""
    project.write(FIND, PERF).commit().migration("0001_a", op(solvers="A"))
    machine.install_rocm("10.1.0", "22")
    project.land(machine.build(REJECTS_A))
    return project


@pytest.fixture(params=["pin", "signers", "lost receipt", "retraction"])
def good_verify(request, open_pr, machine, tmp_path):
    """The PR's evidence has stopped counting. Returns the arguments of a run that would count."""
    (receipt,) = open_pr.state("receipts/*")
    if request.param == "pin":
        open_pr.configure('[evidence]\ntoolchain = { rocm = "10.2.*" }')
        machine.install_rocm("10.2.0", "23")
    elif request.param == "signers":
        lab = Lab(machine, tmp_path)
        (open_pr.root / "keys").write_text(lab.signers)
        open_pr.configure('[evidence]\nsigners = "keys"')
        return ["--sign", lab.key]
    elif request.param == "lost receipt":
        shutil.rmtree(receipt)
    else:
        open_pr("retract", receipt.name, "--reason", "Doubts")
    return []


def test_verify_confirms_an_applied_migration_again(open_pr, machine, good_verify):
    texts = open_pr.texts()
    assert "verify" in open_pr.finding("evidence", *BASE, code=1)["next_step"]
    assert open_pr.status()["needs"] == "verify"
    assert open_pr("fleet", "--json").json["include"][0]["migrations"] == ["0001_a"]

    (again,) = open_pr.verified(machine, *good_verify)["migrations"]
    assert (again["entries"], again["applied"], again["confirmed"]) == (2, True, True)

    assert open_pr.texts() == texts
    assert open_pr.findings(*BASE) == []
    status = open_pr.status()
    assert (status["state"], status["evidence"], status["lapsed"]) == ("applied", "hardware", None)
    assert open_pr.verified(machine, *good_verify)["migrations"] == []


def test_an_undone_event_needs_no_evidence(open_pr, machine, good_verify):
    open_pr("revert", "0001", "--all")
    open_pr.verify(machine, *good_verify)
    open_pr("apply", "--all")
    assert open_pr.findings(*BASE) == []


def test_a_build_that_passes_the_entries_does_not_confirm_them_again(open_pr, machine, good_verify):
    machine.install_rocm("10.2.1", "24")
    result = open_pr.verify(machine.build({}), *good_verify, code=1)
    assert "migrate revert 0001_a --db gfx942130" in result.text
    assert "evidence" in open_pr.finding_kinds(*BASE, code=1)


def retract(project):
    for receipt in project.state("receipts/*"):
        project("retract", receipt.name, "--reason", "Doubts")


@pytest.mark.parametrize("way_out", ["verify", "revert"])
def test_a_rename_can_be_mended_after_a_retune(project, machine, way_out):
    project.write(FIND, PERF).migration("0001_a", op("rename", solvers="A", to="C"))
    project.land(machine.build(REJECTS_A))
    retuned = find_line(ONE, C=7, B=8)
    project.write(
        retuned + project.read().partition("\n")[2], perf_line(ONE, C="new") + perf_line(TWO, C="z")
    )
    project("adopt", "--all")
    retract(project)
    project("check", code=1)

    if way_out == "revert":
        assert "re-tuned" in project("revert", "0001", "--all").text
        assert project.texts() == (
            retuned + FIND.partition("\n")[2],
            perf_line(ONE, C="new") + perf_line(TWO, A="z"),
        )
    project.land(machine)
    project("check", "--strict")
    assert project.read().startswith(retuned)


def test_a_clash_whose_mend_waits_for_evidence_holds_back_nothing_else(project, machine):
    project.write(find_line(key(1), A=1, B=2, C=3) + find_line(key(2), C=1))
    project.migration("0001_other", op(solvers="C", when="n == 1"))
    project.verify(machine.build({6: "solver == 'C' and n == 1"}))
    project.migration("0002_mend", op(solvers="A", when="'B' in line_solvers"))
    project.migration("0003_rename", 'depends_on = "0002_mend"', op("rename", solvers="A", to="B"))
    results = [outcome["result"] for outcome in project.outcomes(code=3)]
    assert results == ["applied", "refused", "refused"]


def test_a_rule_that_has_been_relaxed_since_its_refusal_needs_only_a_test(project, machine):
    project.write("".join(find_line(key(n), A=1, B=2) for n in (1, 2, 3)))
    project.migration("0001_gate", op(solvers="A", when="n < 3"))
    project.verify(machine.build({6: "solver == 'A' and n == 1"}), code=1)
    assert project.next_command().startswith("migrate plan")
    project.migration("0002_relax", op("restore", from_="0001_gate", when="n == 2"))
    assert project.next_command().startswith("migrate verify")


def test_a_set_whose_result_an_import_replaced_was_not_shown_to_be_needed(project, machine):
    for id, time in (("0001_older", 5), ("0003_newer", 6)):
        (project.root / f"migrations/{id}.txt").write_text(find_line(key(1), A=time))
        project.migration(id, op("import", files=f"{id}.txt"))
    project.migration("0002_set", op("set", solvers="A", workspace="workspace + 1"))
    project.write(find_line(key(2), B=1))
    machine.build({12: "solver == 'A' and workspace != 100"}, required="100")
    project.land(machine)
    project.land(machine)
    project("check", "--strict")


def test_with_good_evidence_revert_leaves_a_retuned_line_only_when_told(open_pr):
    retuned = find_line(ONE, A=7, B=8)
    open_pr.write(retuned + open_pr.read().partition("\n")[2], perf_line(ONE, A="new"))
    open_pr("adopt", "--all")
    assert "--keep-retuned`" in open_pr.rejects("revert", "0001", "--all")

    result = open_pr("revert", "0001", "--all", "--keep-retuned")
    assert "re-tuned" in result.out
    assert open_pr.read() == retuned + FIND.partition("\n")[2]
    assert open_pr.read("db") == perf_line(ONE, A="new") + perf_line(TWO, A="z")


def test_a_relaxation_is_confirmed_again(open_pr, machine):
    open_pr.migration("0002_b", op("restore", from_="0001_a", when="n == 1"))
    machine.install_rocm("10.1.0", "23")
    open_pr.land(machine.build({6: "solver == 'A' and n != 1"}))
    retract(open_pr)
    assert [finding["kind"] for finding in open_pr.findings(code=1)].count("evidence") == 2
    open_pr.verify(machine)
    assert open_pr.findings(*BASE) == []


@pytest.mark.parametrize("way_back", ["revert", "restore"])
def test_a_line_that_a_refresh_pruned_does_not_come_back(open_pr, machine, way_back):
    open_pr.write(open_pr.read().partition("\n")[2])
    open_pr("adopt", "--all")
    if way_back == "revert":
        assert "pruned" in open_pr("revert", "0001", "--all").text
    else:
        open_pr.migration("0002_b", op("restore", from_="0001_a"))
        machine.install_rocm("10.1.0", "23")
        assert "pruned" in open_pr.land(machine.build({})).text
    assert open_pr.texts() == (FIND.partition("\n")[2], perf_line(TWO, A="z"))


RELATIVE = op("set", solvers="A", workspace="workspace + 765")
NEEDS_865 = {12: "solver == 'A' and workspace != 865"}


def with_workspaces(*workspaces):
    lines = [find_line(key(n), A=1).replace(",100,", f",{w},") for n, w in enumerate(workspaces, 1)]
    return "".join(lines)


@pytest.mark.parametrize(("found", "state"), [((865, 865), "clean"), ((100, 865), "applied")])
def test_a_relative_set_leaves_the_values_that_are_new_already(project, machine, found, state):
    project.write(with_workspaces(*found)).migration("0001_a", RELATIVE)
    project.land(machine.build(NEEDS_865))
    assert project.read() == with_workspaces(865, 865)
    assert project.status()["state"] == state
    project("check", "--strict")


def test_a_build_that_checks_no_workspace_does_not_excuse_a_set(project, machine):
    project.write(with_workspaces(100)).migration("0001_a", RELATIVE)
    project.verify(machine.build({}), code=1)
    assert project.status()["state"] == "pending"


def test_what_an_old_build_found_right_a_new_one_can_still_change(project, machine):
    project.write(with_workspaces(100)).migration("0001_a", RELATIVE)
    project.land(machine.build({12: "workspace != 100"}))
    machine.install_rocm("10.2.0", "23")
    project.land(machine.build(NEEDS_865))
    assert project.read() == with_workspaces(865)


def test_a_set_that_was_only_ever_clean_runs_on_what_a_refresh_brings(project, machine):
    project.write(find_line(ONE, B=1)).migration("0001_a", RELATIVE)
    project("apply", "--all")
    project.write(with_workspaces(100))
    assert "regressed" in project("adopt", "--all").out
    project.land(machine.build(NEEDS_865))
    assert project.read() == with_workspaces(865)


@pytest.mark.parametrize("second", ["865", "workspace + 860"])
def test_a_standing_set_does_not_fight_a_later_one(project, machine, second):
    project.write(with_workspaces(100)).migration("0001_a", op("set", solvers="A", workspace=5))
    project.migration("0002_b", op("set", solvers="A", workspace=second))
    project.land(machine.build(NEEDS_865))
    assert project.read() == with_workspaces(865)
    project("check", "--strict")


def test_two_sets_leave_a_db_that_has_their_result(project, machine):
    project.write(with_workspaces(865)).migration("0001_a", op("set", solvers="A", workspace=5))
    project.migration("0002_b", op("set", solvers="A", workspace=865))
    project.land(machine.build(NEEDS_865))
    assert project.read() == with_workspaces(865)
    project("check", "--strict")


@pytest.mark.parametrize("moves_state", [False, True])
def test_history_scopes_and_settings_follow_a_renamed_db(project, machine, tmp_path, moves_state):
    lab = Lab(machine.become("gfx1201_32"), tmp_path)
    (project.root / "keys").write_text(lab.signers)
    project.configure('[db.gfx1201_32]\nmemory_bytes = 1\nsigners = "keys"')
    project.db = "gfx1201_32"
    project.write(FIND, PERF)
    gate = op(solvers="A", when="workspace > memory_bytes")
    project.migration("0001_a", 'archs = "gfx1201_32"', gate)
    project.verify(machine.build(REJECTS_A), "--sign", lab.key)
    project("apply", "--all")
    project.commit()
    for path in list(project.dbs.glob("**/gfx*" if moves_state else "gfx*")):
        path.rename(path.with_name(path.name.replace("gfx1201_32", "gfx120140")))
    project.db = "gfx120140"

    assert project.findings(*BASE) == []
    assert project.diff()["dbs"] == []
    assert (project.status()["state"], project.status()["evidence"]) == ("applied", "hardware")
    assert project.why(ONE)["changes"][0]["migration"] == "0001_a"
    project("revert", "0001", "--db", "gfx120140")
    assert project.texts() == (FIND, PERF)
    assert [(each["result"], each["entries"]) for each in project.outcomes()] == [("applied", 2)]
    assert project.findings(*BASE) == []


def test_two_names_of_one_gpu_that_lie_side_by_side_share_no_history(project, machine):
    project.db = "gfx1201_32"
    project.write(FIND, PERF).migration("0001_a", op(solvers="A"))
    project.land(machine.become("gfx1201_32").build(REJECTS_A))
    project.write(FIND, PERF, db="gfx120140")
    assert project.status(db="gfx120140")["state"] == "pending"
    assert project.status(db="gfx1201_32")["state"] == "applied"


def test_a_restore_that_spares_all_of_its_gates_entries_asks_for_a_run(project):
    project.write(FIND, PERF).migration("0001_a", op(solvers="A"))
    project.migration("0002_relax", op("restore", from_="0001_a", when="n > 0"))
    assert project.status("0002")["needs"] == "verify"
    assert project.next_command().split()[1] == "verify"


def test_a_receipt_that_a_message_names_is_found_from_any_folder(project, machine):
    project.write(FIND, PERF).verify(machine.build(REJECTS_A))
    (receipt,) = project.state("receipts/*")
    project("new", "Mend", "--from-log", receipt.relative_to(project.root))
    assert "A:" not in project.planned_texts()[0]
