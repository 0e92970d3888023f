"""What MIOPEN_DBSYNC_CLEAN repairs, and more: as migrations, and as drafts."""

from typing import NamedTuple

import pytest

from kit.project import find_line, key, op, perf_line
from migrator.support.toml_table import tomllib

ONE, TWO, UNUSED = key(1), key(2), key(3)
FIND = find_line(ONE, A=1, B=2) + find_line(TWO, A=1, C=3)
PERF = perf_line(ONE, A="x") + perf_line(TWO, A="y")


class Repair(NamedTuple):
    """A faulty DB, the build that objects to it, and the operation that mends it."""

    before: tuple
    build: dict
    kind: str
    keys: dict
    after: tuple


REPAIRS = {
    "no perf entry": Repair(
        before=(FIND, perf_line(ONE, A="x")),
        build={"rules": {7: "solver == 'A' and not config"}},
        kind="drop",
        keys={"solvers": "A", "when": "config == ''"},
        after=(find_line(ONE, A=1, B=2) + find_line(TWO, C=3), perf_line(ONE, A="x")),
    ),
    "repeated solver": Repair(
        before=(FIND, PERF.replace("A:x", "A:x;A:z")),
        build={"rules": {}, "repeats": True},
        kind="dedupe",
        keys={},
        after=(FIND, PERF),
    ),
    "not tunable": Repair(
        before=(FIND, PERF.replace("A:x", "A:x;B:z")),
        build={"rules": {10: "solver == 'B' and config"}},
        kind="drop-config",
        keys={"solvers": "B"},
        after=(FIND, PERF),
    ),
    "wrong workspace": Repair(
        before=(FIND, PERF),
        build={"rules": {12: "solver == 'C' and workspace != 7"}, "required": "7"},
        kind="set",
        keys={"entries": [{"key": TWO, "solver": "C", "workspace": 7}]},
        after=(FIND.replace("C:3,100", "C:3,7"), PERF),
    ),
}


@pytest.fixture(params=REPAIRS.values(), ids=REPAIRS)
def repair(request, project, machine):
    project.write(*request.param.before).commit()
    machine.build(**request.param.build)
    return request.param


def drafted_kinds(project):
    kinds = []
    for path in sorted(project.root.glob("migrations/*.toml")):
        kinds += [table["kind"] for table in tomllib.loads(path.read_text())["op"]]
    return kinds


def test_a_repair_goes_from_plan_to_revert(project, machine, repair):
    project.migration("0001_a", op(repair.kind, **repair.keys))
    assert project.planned_texts() == repair.after
    assert project.refusal_kind() == "no-evidence"

    project.land(machine)

    assert project.texts() == repair.after
    assert "0001_a" in project("diff").out
    project("check", "--strict", "--base", "HEAD")
    project("revert", "0001_a", "--all")
    assert project.texts() == repair.before


@pytest.mark.parametrize("fault", ["no perf entry", "not tunable", "wrong workspace"])
def test_a_repair_that_the_build_does_not_ask_for_is_refused(project, machine, fault):
    """A repeat is the exception: the files themselves show it."""
    repair = REPAIRS[fault]
    project.write(*repair.before).migration("0001_a", op(repair.kind, **repair.keys))
    project.verify(machine.build({}), code=1)
    assert project.refusal_kind() == "not-needed"


def test_a_log_drafts_the_repair(project, machine, repair):
    project.verify(machine, code=None)
    (log,) = project.state("receipts/*/before.log.gz")
    project("new", "Mend", "--from-log", log)
    assert drafted_kinds(project) == [repair.kind]
    assert project.planned_texts() == repair.after


def test_one_verify_drafts_and_confirms_the_repair(project, machine, repair):
    project.verify(machine, "--draft", "Mend", "--strict")
    assert drafted_kinds(project) == [repair.kind]
    assert project.texts() == repair.before

    project("apply", "--all")

    assert project.texts() == repair.after
    assert len(machine.calls) == 2


def test_nothing_is_drafted_from_a_green_test(project, machine):
    project.write(FIND, PERF).verify(machine.build({}), "--draft", "Mend")
    assert drafted_kinds(project) == []


def test_what_a_pending_migration_explains_is_not_drafted_again(project, machine):
    project.write(FIND, PERF).migration("0001_a", op(solvers="B"))
    project.verify(machine.build({6: "solver != 'A'"}), "--draft", "Mend", "--strict")
    draft = (project.root / "migrations/0002_mend.toml").read_text()
    assert TWO in draft
    assert ONE not in draft
    project("apply", "--all")
    assert project.read() == find_line(ONE, A=1) + find_line(TWO, A=1)


def test_dedupe_keeps_the_first_in_both_files(project):
    find = FIND.replace("\n", ";A:9,100,miopenConvolutionFwdAlgoDirect\n", 1)
    project.write(find, PERF.replace("A:y", "A:y;A:z")).migration("0001_a", op("dedupe"))
    assert project.planned_texts() == (FIND, PERF)


def test_drop_config_takes_unused_perf_entries_too(project):
    perf = PERF.replace("A:x", "A:x;B:z") + perf_line(UNUSED, B="z")
    project.write(FIND, perf).migration("0001_a", op("drop-config", solvers="B"))
    assert project.planned_texts() == (FIND, PERF)


def test_a_drop_config_that_leaves_a_tunable_entry_bare_is_refused(project, machine):
    project.write(FIND, PERF).migration("0001_a", op("drop-config", solvers="A", when="n == 1"))
    project.configure("[evidence]\nmax_failing_percent = 50")
    machine.build({8: "config == 'x'", 7: "solver == 'A' and not config"})
    project.verify(machine, code=1)
    assert project.refusal_kind() == "fails-afterwards"


@pytest.mark.parametrize(
    ("when", "kept"),
    [("tf32", [0, 2]), ("deterministic", [0, 1]), (f"key == '{key(1, dtype='FP32')}'", [1, 2])],
)
def test_a_rule_can_tell_a_keys_variants_apart(project, when, kept):
    plain = key(1, dtype="FP32")
    lines = [find_line(plain + ending, A=1) for ending in ("", "_cxTF32", "_det")]
    project.write("".join(lines), "").migration("0001_a", op(when=when))
    assert project.planned_texts()[0] == "".join(lines[number] for number in kept)


def test_plan_says_when_a_listed_entry_was_retuned(project):
    listed = [{"key": ONE, "solver": "A", "config": "old"}]
    project.write(FIND, PERF).migration("0001_a", op(entries=listed))
    assert ["re-tuned" in note for note in project.plan()["notes"]] == [True]


def test_plan_says_when_a_rule_takes_most_of_a_solver(project):
    project.write(FIND + find_line(UNUSED, A=1, B=2), PERF)
    project.migration("0001_a", op(solvers="A", when="n > 1"))
    assert ["most" in note for note in project.plan()["notes"]] == [True]
    project.migration("0001_a", op(solvers="A", when="n > 2"))
    assert project.plan()["notes"] == []


def test_diff_shows_a_rename_as_one_with_inherited_times(project, machine):
    project.write(FIND, PERF).commit().migration("0001_a", op("rename", solvers="A", to="D"))
    project.land(machine.build({6: "solver == 'A'"}))
    for form in ("text", "markdown"):
        assert "inherited" in project("diff", "--format", form).text
    assert project.delta()["renamed"] == [{"old": "A", "new": "D", "entries": 2}]
    assert project("diff", "--format", "json").json["dbs"][0]["lost_winners"] == []
