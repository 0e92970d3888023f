"""What StaticFDBSync said of a DB is never forgotten: failures that are left, and disagreements."""

import sqlite3
from contextlib import closing

import pytest

from kit.machine import ELEMENT_GATE
from kit.project import ELEMENTS, find_line, key, op, perf_line

WIDER = {8: ELEMENT_GATE, 6: "solver == 'GemmFwdRest' and n == 141"}


def last_test(project):
    test = project("status", "--json").json["dbs"][0]["test"]
    return test and (test["failing"], test["current"])


def test_a_rule_that_misses_entries_lands_and_leaves_the_test_red_everywhere(gated, machine):
    assert last_test(gated.commit()) is None
    verified = gated.verify(machine.build(WIDER), "--strict", code=1).text
    assert "5 failures, then 1" in verified
    assert last_test(gated) == (5, True)
    gated("apply", "--all")

    assert last_test(gated) == (1, True)
    for command in (["history"], ["diff"], ["diff", "--format", "markdown"]):
        assert "5 failures, then 1" in gated(*command).text
    for command in (["status"], ["check"], ["diff"], ["diff", "--format", "markdown"]):
        assert "1 entry still failing StaticFDBSync" in gated(*command).text
    assert "fails StaticFDBSync (not applicable)" in gated("why", key(141)).text
    assert f"GemmFwdRest on {key(141)}" in gated("check", "--strict", code=1).text


def test_the_next_step_for_a_red_test_leads_to_a_green_one(gated, machine, monkeypatch):
    gated.land(machine.build(WIDER))
    monkeypatch.chdir(gated.root)
    _, command = gated("status").out.splitlines()[-1].split("Next: migrate ")
    gated(*command.split())
    gated.verify(machine, "--strict")
    gated("apply", "--all")
    assert last_test(gated) == (0, True)
    gated("check", "--strict")


@pytest.mark.parametrize(
    ("build", "shown", "code"),
    [
        ({"rules": {}}, "StaticFDBSync: 0 failures", 0),
        ({"rules": WIDER}, "StaticFDBSync: 5 failures", 1),
        ({"rules": {13: "n == 70"}}, "StaticFDBSync: 0 failures", 0),
        ({"mode": "skip"}, "not tested: the run before the change skipped every test", 1),
        ({"rules": {}, "unknown": ["GemmFwdRest"]}, "GemmFwdRest (unknown solver)", 1),
    ],
)
def test_verify_tests_the_db_with_nothing_pending(project, machine, build, shown, code):
    project.add_sample("gfx942130")
    assert shown in project.verify(machine.build(**build)).text
    assert len(project.state("receipts/*")) == 1
    project.verify(machine, "--strict", code=code)


def test_an_unknown_solver_counts_as_all_its_entries(project, machine):
    project.write(find_line(key(1), A=1, K=2) + find_line(key(2), A=1, K=2))
    assert "2 failures" in project.verify(machine.build({}, unknown=["A"])).text
    assert last_test(project) == (2, True)


@pytest.mark.parametrize(
    ("check", "find", "perf", "failing"),
    [
        (8, {"A": 5}, {"A": "x"}, 1),
        (8, {"A": 1}, {"A": "re-tuned"}, 0),
        (8, {}, {"A": "x"}, 0),
        (6, {"A": 1}, {"A": "re-tuned"}, 1),
        (7, {"A": 5}, {"A": "x"}, 0),
        (7, {"A": 5}, {"B": "x"}, 1),
        (12, {"A": 5}, {"A": "x"}, 1),
    ],
)
def test_after_a_refresh_a_failure_stands_while_its_entry_does(
    project, machine, check, find, perf, failing
):
    project.write(find_line(key(1), A=1, K=2), perf_line(key(1), A="x"))
    project.verify(machine.build({check: "solver == 'A'"}))
    project.write(find_line(key(1), **find, K=2), perf_line(key(1), **perf))
    assert last_test(project) == (failing, False)
    project("check", "--strict", code=failing)


def test_a_workspace_that_was_set_does_not_count_as_failing_after_a_refresh(project, machine):
    project.write(find_line(key(1), A=1)).migration("0001_a", op("set", solvers="A", workspace=7))
    project.land(machine.build({12: "workspace == 100"}))
    project.write(project.read() + find_line(key(2), K=1))
    assert last_test(project) == (0, False)


@pytest.mark.parametrize("rule", ["False", "solver == 'A'"], ids=["mended", "still wrong"])
def test_the_next_step_for_a_red_test_of_other_files_is_to_test_again(project, machine, rule):
    project.write(find_line(key(1), A=1, K=2))
    project.verify(machine.build({12: "solver == 'A'"}))
    project.write(find_line(key(1), A=3, K=2))("adopt", "--all")
    assert last_test(project) == (1, False)

    for advice in (project("status"), project("check", "--strict", code=1)):
        assert 'migrate verify --gtest PATH/TO/miopen_gtest --draft "TITLE"' in advice.text
    project.verify(machine.build({6: rule}), "--draft", "TITLE")
    project("apply", "--all")
    project("check", "--strict")


def test_only_the_last_accepted_run_counts(gated, machine):
    gated.verify(machine.build(WIDER))
    gated.verify(machine.build({}), "--emulator", code=1)
    gated.verify(machine.build(mode="crash"), code=1)
    assert last_test(gated) == (5, True)
    receipt = gated("status", "--json").json["dbs"][0]["test"]["receipt"]
    gated("retract", receipt, "--reason", "wrong build")
    assert last_test(gated) is None


def test_runs_on_different_toolchains_that_disagree_are_named_until_one_is_pinned(gated, machine):
    machine.install_rocm("10.1.0", "22.0.0git")
    gated.commit().verify(machine)
    machine.build({8: f"{ELEMENT_GATE} and n != 141"}).install_rocm("10.1.0", "23.0.0git")
    verified = gated.verify(machine, code=1).text
    gated("apply", "--all")

    commands = [["status"], ["check", "--strict"], ["diff"], ["diff", "--format", "markdown"]]
    for text in [verified, *(gated(*command).text for command in commands)]:
        for sign in ("disagree", key(141, "W"), "22.0.0git", "23.0.0git"):
            assert sign in text
    gated.configure('[evidence]\ntoolchain = { compiler = "22.*" }')
    assert gated("check", "--strict").out == "Passed: 1 DB checked.\n"


def test_a_run_from_before_the_gate_existed_is_no_lasting_disagreement(project, machine):
    project.add_sample("gfx942130").verify(machine.build({}))
    machine.build().install_rocm("10.2.0", "23")
    project.add_shipped(ELEMENTS).land(machine)
    assert project("check", "--strict").out == "Passed: 1 DB checked.\n"


def test_a_flaky_test_with_nothing_pending_is_named(project, machine):
    project.add_sample("gfx942130").verify(machine.build({}))
    project.verify(machine.build())
    assert "disagree on the same input and toolchain" in project("status").text


def test_the_kernel_db_neither_confirms_nor_blocks(gated, machine):
    gated.verify(machine.build({13: ELEMENT_GATE}), code=1)
    assert "none failed" in gated.refusal()
    machine.build({8: ELEMENT_GATE, 13: "stage == 'after'"}).install_rocm("10.2.0", "23")
    gated.verify(machine, "--strict")
    gated("apply", "--all")


def kernel_db(path, kernel):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE kern_db (kernel_name)")
        connection.execute("INSERT INTO kern_db VALUES (?)", [kernel])
    return path


def test_the_kernel_db_is_the_one_named_or_the_builds_own_or_empty(gated, machine, tmp_path):
    seen = tmp_path / "seen.kdb"
    copy = f'cp "$MIOPEN_SYSTEM_DB_PATH/gfx942.kdb" {seen}'
    gtest = machine.script("bin/miopen_gtest", f'{copy}; exec {machine.gtest} "$@"')

    def kernels(*arguments):
        gated("verify", "--gtest", gtest, *arguments)
        with closing(sqlite3.connect(seen)) as connection:
            return connection.execute("SELECT kernel_name FROM kern_db").fetchall()

    assert kernels() == []
    kernel_db(machine.folder / "share/miopen/db/gfx942.kdb", "own")
    assert kernels() == [("own",)]
    named = kernel_db(tmp_path / "other.kdb", "named")
    assert kernels("--kdb", named) == [("named",)]
    assert named.exists()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (
            "echo 'x: error while loading shared libraries: libMIOpen.so.1: cannot open'; exit 127",
            "did not start (exit code 127) and left no report: libMIOpen.so.1: cannot open",
        ),
        ("echo 'exec: no such launcher step'; exit 2", "no such launcher step"),
        ("yes", "its output passed max_unpacked_bytes"),
    ],
)
def test_a_run_that_fails_to_start_shows_its_cause(gated, machine, script, cause):
    gated.configure("max_unpacked_bytes = 2_000_000")
    assert cause in gated("verify", "--gtest", machine.script("broken", script), code=1).text
    assert cause in gated.refusal()
    assert len(gated.logs()[0]) < 100_000
