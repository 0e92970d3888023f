"""`apply`: what it writes, what it refuses, and what it leaves alone."""

import pytest

from kit import reference
from kit.machine import ASM_GATE, BYTE_GATE, ELEMENT_GATE
from kit.project import (
    ASM,
    BYTES,
    ELEMENTS,
    REPOSITORY,
    WRW,
    Project,
    find_line,
    key,
    op,
    perf_line,
)


@pytest.mark.real_processes
def test_the_main_flow(gated, machine):
    gated.add_sample("gfx942e4")
    expected = reference.drop(*gated.texts(), ELEMENT_GATE)
    sibling = gated.path(db="gfx942e4").read_bytes()
    assert gated.refusal_kind() == "no-evidence"

    gated.verify(machine)
    status = gated.status()
    assert status["state"] == "verified"
    assert status["evidence"] == "hardware"
    gated("apply", "--arch", "gfx942", code=3)

    assert gated.texts() == expected
    fields = {
        "id": ELEMENTS,
        "state": "applied",
        "entries": 4,
        "evidence": "hardware",
        "carried": False,
        "reason": None,
    }
    assert gated.status().items() >= fields.items()
    assert gated.status(db="gfx942e4")["state"] == "pending"
    assert gated.path(db="gfx942e4").read_bytes() == sibling
    before = gated.snapshot()
    assert gated.outcomes()[0]["result"] == "unchanged"
    assert gated.snapshot() == before


def test_the_repository_itself_refuses_and_holds_no_receipt():
    repository = Project(REPOSITORY)
    (db,) = repository("apply", "--arch", "gfx950", "--json", code=3).json["dbs"]
    assert {outcome["result"] for outcome in db["outcomes"]} == {"refused"}
    assert not (REPOSITORY / "dbs" / "state").exists()


def test_writing_needs_a_selection(gated):
    for command in (["apply"], ["adopt"], ["revert", ELEMENTS], ["verify", "--simulate"]):
        assert "--all" in gated.rejects(*command)


def test_a_file_keeps_its_container_and_mode_and_is_not_rewritten_needlessly(project, machine):
    plain = project.dbs / "gfx942130.HIP.fdb.txt"
    plain.write_text(find_line(key(1), A=1, B=2))
    plain.chmod(0o640)
    project.write(perf=perf_line(key(1), B="x")).migration("0001_a", op(solvers="A"))
    inode = project.path("db").stat().st_ino
    project.land(machine.build({6: "solver == 'A'"}))
    assert plain.read_text() == find_line(key(1), B=2)
    assert plain.stat().st_mode & 0o777 == 0o640
    assert project.path("db").stat().st_ino == inode


def test_a_rule_that_matches_nothing_is_recorded_without_hardware_and_then_stands(project):
    project.write(find_line(key(1), B=1)).migration("0001_a", op(solvers="A"))
    status = project.status()
    assert status["state"] == "clean"
    assert status["evidence"] is None
    assert project.next_command().split()[1] == "apply"
    before = project.path().read_bytes()
    assert [outcome["result"] for outcome in project.outcomes()] == ["clean"]
    assert project.status()["state"] == "clean"
    assert project.path().read_bytes() == before
    project.write(find_line(key(1), A=1))
    project("adopt", "--all")
    assert project.status()["state"] == "regressed"


def test_a_migration_that_was_only_clean_can_still_be_corrected(gated):
    gated.migration("0002_typo", op(solvers="GemmFwdRset"))
    gated("apply", "--all", "0002")
    gated.migration("0002_typo", op(solvers="GemmFwdRest"))
    assert gated.status("0002")["state"] == "pending"


def test_partial_confirmation_tests_the_smaller_result_too(gated, machine):
    gated.add_shipped(ASM)
    gated.migration(
        "0004_after", f'depends_on = "{ASM}"', op(solvers="GemmFwdRest", when="n == 141")
    )
    gated.migration("0005_free", op(solvers="GemmFwdRest", when="n == 140"))
    machine.build({8: ELEMENT_GATE, 6: "solver == 'GemmFwdRest' and n in (140, 141)"})

    gated.verify(machine, code=1)

    folders = [call["environment"]["MIOPEN_SYSTEM_DB_PATH"] for call in machine.calls]
    stages = [folder.rpartition("/")[2] for folder in folders]
    assert stages == ["before", "after", "after-2"]
    outcomes = gated("apply", "--all", "--json", code=3).json["dbs"][0]["outcomes"]
    results = [outcome["result"] for outcome in outcomes]
    assert results == ["applied", "refused", "refused", "applied"]
    assert gated.status("0004")["refusal"] == "prerequisite"
    assert ASM in outcomes[2]["reason"]


def test_apply_of_one_id_brings_its_dependencies_and_nothing_else(gated, machine):
    gated.add_shipped(ASM)
    gated.migration("0004_b", f'depends_on = "{ASM}"', op(solvers="GemmFwdRest", when="n == 141"))
    inapplicable = f"({ASM_GATE}) or (solver == 'GemmFwdRest' and n == 141)"
    machine.build({8: ELEMENT_GATE, 6: inapplicable})
    gated.land(machine, "0004")
    assert gated.status("0001")["state"] == "verified"
    assert gated.status("0003")["state"] == "applied"
    assert gated.status("0004")["state"] == "applied"
    assert gated.status("0001")["carried"] is True


def test_a_wider_gate_can_land_before_the_narrower_one_that_it_was_verified_with(gated, machine):
    gated.add_shipped(BYTES)
    expected = reference.drop(*gated.texts(), BYTE_GATE)
    gated.land(machine.build({8: BYTE_GATE}), BYTES)
    assert gated.texts() == expected
    assert gated.status(ELEMENTS)["state"] == "clean"


def test_a_gate_hidden_behind_a_wider_one_is_not_clean_until_that_lands(gated, machine):
    gated.add_shipped(BYTES).migration("0009_narrow", op(solvers=WRW, when="n == 141"))
    assert gated.status("0009")["state"] == "pending"
    gated.verify(machine.build({8: BYTE_GATE}))
    assert gated.status("0009")["state"] == "verified"
    gated("apply", "--all")
    assert gated.status("0009")["state"] == "clean"


def test_drift_is_refused_until_adopted(gated, machine):
    original = gated.texts()
    gated.land(machine)
    gated.write(*original)
    assert gated("status", "--json").json["dbs"][0]["drift"] is True
    assert gated.next_command().split()[:4] == ["migrate", "adopt", "--db", "gfx942130"]
    assert gated("plan", "--json").json["dbs"][0]["drift"] is True
    assert "adopt" in gated.refusal()
    gated("adopt", "--all")
    adopted = gated.snapshot()
    gated("adopt", "--all")
    assert gated.snapshot() == adopted
    assert (gated.status()["state"], gated.status()["entries"]) == ("regressed", 4)
    gated("apply", "--all")
    assert gated.status()["state"] == "applied"


def widen_the_gate(path):
    path.write_text(path.read_text().replace("> INT_MAX and", ">= INT_MAX and"))


def narrow_the_scope(path):
    path.write_text('archs = "gfx950"\n' + path.read_text())


def delete(path):
    path.unlink()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (widen_the_gate, "edited"),
        (narrow_the_scope, "leaves out"),
        (delete, "deleted"),
    ],
)
def test_an_applied_migration_must_stay_what_it_was(gated, machine, edit, message):
    original = gated.texts()
    gated.land(machine)
    edit(gated.root / "migrations" / f"{ELEMENTS}.toml")
    assert message in gated.rejects("apply", "--all")
    assert message in gated.finding("migration", code=1)["message"]
    gated("revert", ELEMENTS, "--all")
    assert gated.texts() == original


def test_prose_and_scope_of_an_applied_migration_may_change(gated, machine):
    gated.land(machine)
    path = gated.root / "migrations" / f"{ELEMENTS}.toml"
    path.write_text('archs = "gfx94*"\n' + path.read_text().replace("Grouped", "Any"))
    assert gated.findings("--strict") == []


def test_bad_input_in_one_db_leaves_the_others_unwritten(gated, machine):
    gated.verify(machine)
    gated.add_sample("gfx950100")
    gated.path(db="gfx950100").write_bytes(b"BZh9 broken")
    assert "gfx950100.HIP.fdb.txt.bz2" in gated.rejects("apply", "--all", "--jobs", "1")


def test_history_lists_events_and_failed_runs(gated, machine):
    assert gated.history()["events"] == []
    gated.verify(machine.build(mode="skip"), code=1)
    before = gated.digests()
    gated.land(machine.build())
    skipped, good = gated.history()["receipts"]
    assert "skipped" in skipped["error"]
    assert good["verdicts"] == {ELEMENTS: "confirmed"}
    (event,) = gated.history()["events"]
    assert event["evidence"] == [{"receipt": good["id"], "class": "hardware", "carried": False}]
    assert tuple(digest[:16] for digest in event["before"].values()) == before
    assert tuple(digest[:16] for digest in event["after"].values()) == gated.digests()
    assert event["entries"] == 4


@pytest.mark.parametrize(
    "command",
    [["apply"], ["adopt"], ["revert", ELEMENTS], ["verify", "--simulate"]],
    ids=lambda command: command[0],
)
def test_a_link_in_a_later_dbs_state_leaves_the_first_unwritten(gated, tmp_path, command):
    gated.add_sample("gfx950100").accept("simulated")
    gated("verify", "--simulate", "--all")
    if command[0] == "revert":
        gated("apply", "--all")
    state = gated.dbs / "state/gfx950100"
    elsewhere = state.rename(tmp_path / "elsewhere")
    state.symlink_to(elsewhere)
    assert "symbolic" in gated.rejects(*command, "--all")


def test_of_two_migrations_with_the_same_operations_one_can_wait_for_a_third(project, machine):
    project.write(find_line(key(1), A=1, B=2, K=3))
    project.migration("0001_a", op(solvers="A"))
    project.migration("0002_b", op(solvers="B"))
    project.migration("0003_a_again", 'depends_on = "0002_b"', op(solvers="A"))
    machine.build({6: "solver == 'A'"})
    db = project.verify(machine, "--json", code=1).json["dbs"][0]
    confirmed = [migration["confirmed"] for migration in db["migrations"]]
    assert confirmed == [True, False, False]
