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
    verified = gated.verified(machine.build(WIDER), "--strict", code=1)
    assert verified["receipts"][0]["failing"] == [5, 1]
    assert last_test(gated) == (5, True)
    gated("apply", "--all")

    assert last_test(gated) == (1, True)
    assert gated.history()["receipts"][0]["failing"] == [5, 1]
    assert gated.delta()["receipts"][0]["failing"] == [5, 1]
    assert gated.diff()["troubled"][0]["test"]["failing"] == 1
    for command in (["status"], ["check"], ["diff"], ["diff", "--format", "markdown"]):
        assert "failing" in gated(*command).text
    assert [e["solver"] for e in gated.why(key(141))["entries"] if e["fails"]] == ["GemmFwdRest"]
    assert key(141) in gated.finding("failing", "--strict", code=1)["items"][0]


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
    ("build", "is_red"),
    [
        ({"rules": {}}, False),
        ({"rules": WIDER}, True),
        ({"rules": {13: "n == 70"}}, False),
        ({"mode": "skip"}, None),
        ({"rules": {}, "unknown": ["GemmFwdRest"]}, True),
    ],
)
def test_verify_tests_the_db_with_nothing_pending(project, machine, build, is_red):
    project.add_short_sample()
    project.verify(machine.build(**build))
    test = project.db_status()["test"]
    assert (test and test["failing"] > 0) == is_red
    assert len(project.state("receipts/*")) == 1
    project.verify(machine, "--strict", code=0 if is_red is False else 1)


def test_an_unknown_solver_counts_as_all_its_entries(project, machine):
    project.write(find_line(key(1), A=1, K=2) + find_line(key(2), A=1, K=2))
    assert project.verified(machine.build({}, unknown=["A"]))["receipts"][0]["failing"] == [2]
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
        assert "--draft" in advice.text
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
    assert gated.findings("--strict") == []


def test_a_run_from_before_the_gate_existed_is_no_lasting_disagreement(project, machine):
    project.add_short_sample().verify(machine.build({}))
    machine.build().install_rocm("10.2.0", "23")
    project.add_shipped(ELEMENTS).land(machine)
    assert project.findings("--strict") == []


def test_a_flaky_test_with_nothing_pending_is_named(project, machine):
    project.add_short_sample().verify(machine.build({}))
    project.verify(machine.build())
    (disagreement,) = project.db_status()["disagreements"]
    assert (len(disagreement["receipts"]), len(disagreement["entries"])) == (2, 4)


def test_the_kernel_db_neither_confirms_nor_blocks(gated, machine):
    gated.verify(machine.build({13: ELEMENT_GATE}), code=1)
    assert gated.refusal_kind() == "not-needed"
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
            "libMIOpen.so.1",
        ),
        ("echo 'exec: no such launcher step'; exit 2", "no such launcher step"),
        ("yes", "max_unpacked_bytes"),
    ],
)
def test_a_run_that_fails_to_start_shows_its_cause(gated, machine, script, cause):
    gated.configure("max_unpacked_bytes = 2_000_000")
    assert cause in gated("verify", "--gtest", machine.script("broken", script), code=1).text
    assert gated.refusal_kind() == "bad-run"
    assert cause in gated.reason()
    assert len(gated.logs()[0]) < 100_000
