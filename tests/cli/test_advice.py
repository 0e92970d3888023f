"""Drafts hold for every GPU, and advice that is followed leads somewhere."""

import shlex

import pytest

from kit.logs import write_log
from kit.project import ALGORITHM, find_line, key, op, perf_line
from migrator.support.toml_table import tomllib

CK = "ConvHipImplicitGemmGroupFwdXdlops"
GEMM = "GemmFwdRest"
DB, OTHER = "gfx942130", "gfx950100"
SIZES = range(50, 200, 2)
LARGE = f"solver == '{GEMM}' and max_elements > INT_MAX"
FIND = "".join(find_line(key(n), **{CK: 1, GEMM: 2}) for n in SIZES)
PERF = "".join(perf_line(key(n), **{CK: "x"}) for n in SIZES)


def drafted(project):
    (path,) = project.root.glob("migrations/*.toml")
    return tomllib.loads(path.read_text())


def follow(project, command, code=0):
    return project(*shlex.split(command, comments=True)[1:], code=code)


@pytest.fixture
def dbs(project):
    return project.write(FIND, PERF).write(FIND, PERF, db=OTHER)


def test_a_drafted_rule_holds_for_every_db(dbs, machine):
    verified = dbs.verified(machine.build({6: LARGE}), "--draft", "Large")
    assert "archs" not in drafted(dbs)
    assert verified["drafted_matches"] == {OTHER: 29}
    assert (dbs.status(db=OTHER)["state"], dbs.status(db=OTHER)["entries"]) == ("pending", 29)
    assert [job["db"] for job in dbs("fleet", "--json").json["include"]] == [OTHER]


def test_a_list_beside_a_rule_is_tied_to_its_db(dbs, machine):
    dbs.verify(machine.build({6: LARGE, 8: f"solver == '{CK}' and n == 60"}), "--draft", "Both")
    assert [dbs.status(db=db)["entries"] for db in (DB, OTHER)] == [30, 29]


def test_a_rule_is_limited_to_its_db_where_the_log_shows_another_passing(dbs, tmp_path):
    here = write_log(dbs, LARGE).read_text()
    dbs.db = OTHER
    there = write_log(dbs, f"solver == '{GEMM}' and n == 60").read_text()
    (tmp_path / "both.log").write_text(f"{here}\n{there}")
    dbs("new", "Both", "--from-log", tmp_path / "both.log")
    assert [dbs.status(db=db)["entries"] for db in (DB, OTHER)] == [29, 1]


@pytest.mark.parametrize("last_with_config", [140, 190])
def test_missing_perf_entries_become_no_rule_about_shapes(dbs, machine, last_with_config):
    dbs.write(perf="".join(perf_line(key(n), **{CK: "x"}) for n in SIZES if n <= last_with_config))
    dbs.verify(machine.build({7: f"solver == '{CK}' and not config"}), "--draft", "No config")
    dbs("apply", "--db", DB)
    assert dbs.read().count(CK) == dbs.read("db").count(CK)

    dbs.write(FIND, PERF)("adopt", "--all")

    assert [dbs.status(db=db)["state"] for db in (DB, OTHER)] == ["applied", "out-of-scope"]


def test_a_build_without_ck_is_named_and_its_sound_parts_are_drafted(dbs, machine):
    machine.build({6: f"solver == '{CK}' or {LARGE}"})
    (receipt,) = dbs.verified(machine)["receipts"]
    assert receipt["broken_parts"] == ["CK"]

    assert CK in follow(dbs, receipt["draft_command"]).text
    assert [each["solvers"] for each in drafted(dbs)["op"]] == [[GEMM]]

    (receipt,) = dbs.verified(machine)["receipts"]
    dbs("apply", "--db", DB)
    assert dbs.read().count(CK) == len(SIZES)
    assert receipt["draft_command"] is None
    assert "has CK" in dbs.db_status()["test_command"]


def test_a_build_that_accepts_what_a_rule_takes_says_how_to_change_the_rule(dbs, machine):
    dbs.migration("0001_wide", op(solvers=GEMM, when="n > 100"))
    (result,) = dbs.verified(machine.build({6: LARGE}), code=1)["migrations"]
    assert f'except_archs = ["{DB}"]' in result["next_step"]
    assert result["next_step"] == dbs.status()["advice"] == dbs.finding("pending")["next_step"]
    assert "verify" not in dbs.status()["command"]
    assert key(102) in follow(dbs, dbs.status()["command"]).out


def test_a_rule_that_has_regressed_on_good_entries_can_be_reverted_and_scoped(dbs, machine):
    path = dbs.migration("0001_gate", op(solvers=GEMM, when="n > 140"))
    dbs.land(machine.build({6: LARGE}))
    newcomer = find_line(key(300), **{GEMM: 1})
    dbs.write(dbs.read() + newcomer)("adopt", "--all")
    machine.install_rocm("10.2.0", "23")
    dbs.verify(machine.build({}), code=1)

    follow(dbs, dbs.status()["command"])
    path.write_text(f'except_archs = ["{DB}"]\n{path.read_text()}')

    assert dbs.read() == FIND + newcomer
    dbs("check", "--strict", "--db", DB)


def test_a_build_with_no_test_for_a_db_is_told_which_line_to_add(dbs, machine):
    line = 'std::make_pair("gfx942", 304)'
    dbs.migration("0001_gate", op(solvers=GEMM, when="n > 140"))
    assert line in dbs.verify(machine.build({}, mode="skip"), code=1).text
    assert dbs.status()["refusal"] == "no-test"
    assert line in dbs.status()["command"]
    assert line in dbs.finding("pending")["next_step"]
    assert line in dbs.refusal()


@pytest.fixture
def branch(project, machine):
    """It has applied three migrations since the base."""
    project.write(FIND, PERF).commit().git("checkout", "-qb", "topic")
    project.migration("0001_first", op(solvers=GEMM, when="n == 50"))
    project.land(machine.build({6: f"solver == '{GEMM}' and n == 50"}))
    project.migration("0002_wrong", op(solvers=GEMM, when="n > 142"))
    machine.install_rocm("10.2.0", "23")
    project.land(machine.build({6: f"{LARGE} or (solver == '{CK}' and n == 52)"}))
    project.migration("0003_later", op(solvers=CK, when="n == 52"))
    project.land(machine)
    return project.commit()


def test_a_migration_that_is_not_merged_is_redone_with_no_litter(branch, machine):
    (stale,) = branch.history()["events"][1]["evidence"]
    branch.migration("0002_wrong", op(solvers=GEMM, when="n > 140"))
    advice = branch.rejects("status").split("`")[1]

    follow(branch, advice.replace("BASE", "main"))
    branch.land(machine)

    history = branch.history()
    events = [(event["kind"], event["migration"]) for event in history["events"]]
    assert events == [("apply", id) for id in ("0001_first", "0002_wrong", "0003_later")]
    assert len(branch.state("changes/*")) == 3
    assert stale["receipt"] not in {receipt["id"] for receipt in history["receipts"]}
    assert f"{key(142)}={CK}:1,100,{ALGORITHM}\n" in branch.read()
    branch("check", "--base", "main", "--strict")


def test_what_the_base_has_had_cannot_be_erased(branch):
    assert "new migration" in branch.rejects("revert", "2", "--all", "--erase-since", "HEAD")


def test_nothing_is_erased_across_a_refresh(branch):
    branch.write(branch.read() + find_line(key(1), **{GEMM: 1}))("adopt", "--all")
    assert "replaced" in branch.rejects("revert", "2", "--all", "--erase-since", "main")
