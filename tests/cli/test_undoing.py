"""`revert`, `restore` and `set`: the operations that depend on what a DB has had."""

import pytest

from kit import reference
from kit.machine import ASM_GATE, BYTE_GATE, ELEMENT_GATE
from kit.project import ASM, ELEMENTS, REPOSITORY, Project, find_line, key, op, perf_line, siblings
from migrator.state import attachments

ONE, TWO = key(1), key(2)
FIND = find_line(ONE, A=1, B=2) + find_line(TWO, A=1) + find_line(key(3), B=1)
PERF = perf_line(ONE, A="x", B="y") + perf_line(TWO, A="z")
RELAXED_ASM_GATE = f"{ASM_GATE} and direction == 'W'"


@pytest.fixture
def dropped(project, machine):
    project.write(FIND, PERF)
    project.migration("0001_a", op(solvers="A"))
    project.land(machine.build({6: "solver == 'A'"}))
    return project


@pytest.mark.parametrize(
    ("operation", "rules"),
    [
        (op(solvers="A"), {6: "solver == 'A'"}),
        (op(solvers="A", perf="keep"), {6: "solver == 'A'"}),
        (op() + f'entries = [{{key = "{ONE}", solver = "A", config = "x"}}]', {8: "config == 'x'"}),
        (op("rename", solvers="A", to="Z"), {6: "solver == 'A'"}),
        (
            op("set", solvers="A", workspace="workspace + 765"),
            {12: "solver == 'A' and workspace == 100"},
        ),
    ],
    ids=["drop", "keep", "list", "rename", "set"],
)
def test_each_operation_goes_through_plan_verify_apply_diff_check_and_revert(
    project, machine, operation, rules
):
    project.write(FIND, PERF)
    project.migration("0001_a", operation)
    project.commit()
    planned = project.planned_texts()

    project.land(machine.build(rules))
    assert project.texts() == planned != (FIND, PERF)
    (delta,) = project("diff", "--format", "json").json["dbs"]
    assert {change["migration"] for change in delta["changes"]} == {"0001_a"}
    project("check", "--base", "HEAD", "--strict")

    project.commit()
    project("revert", "0001", "--all")

    assert project.texts() == (FIND, PERF)
    assert [cause["kind"] for cause in project.delta()["causes"]] == ["revert"]
    findings = project.findings("--base", "HEAD", code=1)
    assert [each["kind"] for each in findings if each["severity"] == "error"] == ["left-behind"]
    reverted = project.snapshot()
    project("revert", "0001_a", "--all")
    assert project.snapshot() == reverted


def test_revert_out_of_order_brings_back_a_perf_entry_that_was_shared(project, machine):
    left, right = siblings()
    texts = find_line(left, A=1, B=2) + find_line(right, A=1), perf_line(left, A="x")
    project.write(*texts)
    project.migration("0001_left", op(solvers="A", when="x_size[0] == 3"))
    project.migration("0002_right", op(solvers="A", when="x_size[0] == 4"))
    project.land(machine.build({6: "solver == 'A'"}))

    project("revert", "0001", "--all")
    assert project.texts() == (find_line(left, A=1, B=2), texts[1])

    project("revert", "0002", "--all")
    assert project.texts() == texts
    project("check")


def test_revert_survives_an_unrelated_refresh_but_needs_adopt(dropped):
    dropped.write(dropped.read() + find_line(key(4), B=1))
    assert "adopt" in dropped.rejects("revert", "0001", "--all")

    dropped("adopt", "--all")
    dropped("revert", "0001", "--all")
    assert dropped.texts() == (FIND + find_line(key(4), B=1), PERF)


def test_revert_after_a_second_cleaning_returns_the_newer_values(dropped):
    refreshed = FIND.replace("A:1,", "A:1.5,")
    dropped.write(refreshed, PERF)
    dropped("adopt", "--all")
    dropped("apply", "--all")
    dropped("revert", "0001", "--all")
    assert dropped.texts() == (refreshed, PERF)


@pytest.mark.parametrize(
    "retuned", [{"find": find_line(ONE, A=7, B=2)}, {"perf": perf_line(ONE, A="new", B="y")}]
)
def test_revert_refuses_entries_that_were_retuned(dropped, retuned):
    dropped.write(**retuned)
    dropped("adopt", "--all")
    assert "re-tuned" in dropped.rejects("revert", "0001", "--all")


def test_revert_refuses_while_a_later_migration_depends_on_it(dropped):
    dropped.migration("0002_b", 'depends_on = "0001_a"', op(solvers="None"))
    dropped("apply", "--all")
    assert "0002_b" in dropped.rejects("revert", "0001", "--all")

    dropped("revert", "0002", "--all")
    dropped("revert", "0001", "--all")
    assert dropped.texts() == (FIND, PERF)


def test_revert_names_the_later_migration_that_changed_its_entries(project, machine):
    project.write(find_line(ONE, A=1))
    project.migration("0001_a", op("set", solvers="A", workspace=5))
    project.land(machine.build({12: "workspace == 100"}))
    project.migration("0002_b", op("set", solvers="A", workspace=6))
    machine.build({12: "workspace == 5"})
    machine.install_rocm("10.2.0", "23")
    project.land(machine)
    assert "0002_b" in project.rejects("revert", "0001", "--all")


def test_large_records_and_logs_are_compressed_and_still_serve(project, machine, monkeypatch):
    monkeypatch.setattr(attachments, "LARGEST_PLAIN_FILE", 10)
    project.write(FIND, PERF)
    project.migration("0001_a", op(solvers="A"))
    project.land(machine.build({6: "solver == 'A'"}))
    project("check", "--strict")
    project("revert", "0001", "--all")
    assert project.texts() == (FIND, PERF)

    project.state("changes/*apply*.diff.gz")[0].write_bytes(b"\x1f\x8b cut")
    assert "record" in project.finding_kinds(code=1)


def test_set_never_runs_twice_on_a_value(project, machine):
    original = find_line(ONE, A=1) + find_line(TWO, A=1).replace(",100,", ",0,")
    project.write(original)
    project.migration("0001_a", op("set", when="workspace != 0", workspace="workspace + 765"))
    project.land(machine.build({12: "workspace == 100"}))
    once = original.replace(",100,", ",865,")

    for refreshed in (once, once.replace("A:1,", "A:2,") + find_line(key(3), A=1)):
        project.write(refreshed)
        project("adopt", "--all")
        project("apply", "--all")
        assert project.read() == refreshed
        assert project.status()["state"] == "applied"

    project.write(original)
    project("adopt", "--all")
    assert project.status()["state"] == "regressed"
    project("apply", "--all")
    assert project.read() == once


def test_relaxing_the_asm_gate_restores_only_forward_and_backward_on_its_own_evidence(
    project, machine
):
    project.add_short_sample().add_shipped(ASM)
    original = project.texts()
    project.land(machine.build({6: ASM_GATE}))
    gated = project.texts()
    project.add_shipped("0009")
    project.commit()
    assert project.status(ASM)["state"] == "applied"
    assert project.status("0009")["state"] == "pending"
    assert project.refusal_kind("0009") == "no-evidence"
    project.verify(machine, code=1)
    assert project.status("0009")["refusal"] == "failing-additions"

    machine.build({6: RELAXED_ASM_GATE})
    machine.install_rocm("10.2.0", "23")
    project.land(machine)

    assert project.texts() == reference.drop(*original, RELAXED_ASM_GATE)
    assert {change["action"] for change in project.delta()["changes"]} == {"added"}
    project("check", "--strict", "--base", "HEAD")
    assert "0009_relax_asm_gtc_fwd_bwd" in project.rejects("revert", ASM, "--all")
    project("revert", "0009", "--all")
    assert project.texts() == gated


def test_restore_leaves_what_another_migration_gates(project, machine):
    project.add_short_sample().add_shipped("0002")
    original = project.texts()
    project.land(machine.build({8: BYTE_GATE}))

    project.add_shipped(ELEMENTS, "0010")

    still_gated = f"({ELEMENT_GATE}) or ({BYTE_GATE} and '-121-' in key)"
    assert project.planned_texts() == reference.drop(*original, still_gated)


@pytest.mark.parametrize(
    "retuned",
    [
        {"find": find_line(ONE, B=2.5)},
        {"perf": perf_line(ONE, A="new")},
        {"find": find_line(ONE, A=3, B=2)},
    ],
)
def test_restore_leaves_what_was_retuned_since(dropped, retuned):
    dropped.write(**retuned)
    dropped.migration("0002_b", op("restore", from_="0001_a"))
    restored = reference.read(dropped.planned_texts()[0])
    assert restored[ONE] == reference.read(dropped.read())[ONE]
    assert "A" in restored[TWO]


def test_the_known_gates_come_with_their_relaxations(tmp_path, monkeypatch):
    project = Project(tmp_path / "miopen").add_sample("gfx950100")
    (project.root / "migrate.toml").unlink()
    project("init", "--dbs", "dbs", "--with-known-gates")
    assert len(list(project.root.glob("migrations/*.toml"))) == 10
    assert "migrate.toml" in project.rejects("init", "--dbs", "dbs")

    memory = f"[db.gfx950100]\nmemory_bytes = {288 << 30}"
    project.configure(f'[evidence]\naccept = "simulated"\n{memory}')
    monkeypatch.setenv("MIGRATOR_SIMULATOR_GATES", "relaxed")
    project("verify", "--simulate", "--all")
    project("apply", "--all")
    project("check", "--strict")
    assert not list(REPOSITORY.glob("migrations/*relax*"))


@pytest.mark.parametrize("is_refreshed", [False, True], ids=["exact", "after a refresh"])
def test_a_hand_removal_after_a_revert_is_seen(dropped, is_refreshed):
    if is_refreshed:
        dropped.write(dropped.read() + find_line(key(4), B=1))
        dropped("adopt", "--all")
    cleaned = dropped.texts()
    dropped("revert", "0001", "--all")

    dropped.write(*cleaned)
    dropped("adopt", "--all")
    assert dropped.status()["removed_outside"] == 2
