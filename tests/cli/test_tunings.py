"""The newer tuning stays, no tuning is lost, and a time that nobody measured is not taken."""

import shlex

import pytest

from kit.project import find_line, key, op, perf_line, siblings

ONE, TWO, THREE, FOUR = map(key, (1, 2, 3, 4))
FIND = find_line(ONE, A=5, B=6) + find_line(TWO, A=7, B=8)
TUNED = find_line(ONE, A=1) + find_line(TWO, A=2) + find_line(THREE, A=3)
IMPORTED = find_line(ONE, A=1, B=6) + find_line(TWO, A=2, B=8) + find_line(THREE, A=3)
# A refresh that measures the first line again, and what the import then comes to.
RETUNED_LINE = find_line(ONE, A=11, B=12)
REFRESHED = RETUNED_LINE + find_line(TWO, A=7, B=8)
BOTH = RETUNED_LINE + find_line(TWO, A=2, B=8) + find_line(THREE, A=3)


def draft(project, find, perf="", title="Tuned"):
    folder = project.root.with_name(title)
    folder.mkdir()
    (folder / "gfx942130.HIP.3_6_0_abc.ufdb.txt").write_text(find)
    (folder / "gfx942130.HIP.3_6_0_abc.udb.txt").write_text(perf)
    project("new", title, "--from-user-db", folder)
    (path,) = project.root.glob(f"migrations/*_{title.lower()}.toml")
    return path


def write_by_hand(project, find, perf="", title="Tuned"):
    number = len(list(project.root.glob("migrations/*.toml"))) + 1
    (project.root / f"migrations/{title}.txt").write_text(find + perf)
    return project.migration(f"{number:04}_{title.lower()}", op("import", files=[f"{title}.txt"]))


def refresh(project, find, perf=None):
    project.write(find, perf)("adopt", "--all")


@pytest.fixture(params=[draft, write_by_hand])
def add_import(request):
    return request.param


@pytest.fixture
def db(project, machine):
    machine.build({})
    return project.write(FIND, "")


@pytest.mark.parametrize("retuned", [RETUNED_LINE, find_line(ONE, A=5, B=12)])
def test_the_merge_drivers_advice_keeps_both_tunings(db, machine, add_import, retuned):
    db.commit()("git-setup")
    db.commit().git("checkout", "-qb", "topic")
    add_import(db, TUNED)
    db.land(machine)
    db.commit().git("checkout", "-q", "main")
    refresh(db, FIND.replace(find_line(ONE, A=5, B=6), retuned))
    db.commit().git("checkout", "-q", "topic")
    assert db.git("merge", "main", check=False).code == 1

    db.git("checkout", "main", "--", db.path(), db.path("db"))
    assert db.status()["state"] == "regressed"
    db("check", "--base", "main", code=1)
    db("adopt", "--all")
    db("apply", "--all")

    assert db.read() == BOTH.replace(RETUNED_LINE, retuned)
    assert db.status()["state"] == "applied"
    db.commit()("check", "--base", "main", "--strict")


def test_a_refresh_after_the_test_is_not_overwritten(db, machine, add_import):
    add_import(db, TUNED)
    db.verify(machine)
    refresh(db, REFRESHED)
    db("apply", "--all")
    assert db.read() == BOTH


def test_a_second_test_does_not_make_an_import_any_newer(db, machine, add_import):
    add_import(db, TUNED)
    db.verify(machine)
    refresh(db, REFRESHED)
    db.land(machine)
    assert db.read() == BOTH


def test_a_refresh_after_the_draft_is_not_overwritten_and_is_counted(db, machine):
    draft(db, TUNED)
    refresh(db, REFRESHED)
    (planned,) = db("plan", "--json").json["dbs"][0]["migrations"]
    assert [note[:16] for note in planned["notes"]] == ["1 entry left out"]
    db.land(machine)
    assert db.read() == BOTH


def test_a_config_that_was_tuned_since_is_not_overwritten(db, machine, add_import):
    db.write(perf=perf_line(ONE, A="old"))
    add_import(db, find_line(ONE, A=1), perf_line(ONE, A="imported"))
    db.verify(machine)
    refresh(db, FIND, perf_line(ONE, A="newest"))
    db("apply", "--all")
    assert db.texts() == (FIND, perf_line(ONE, A="newest"))


def test_a_reverted_import_does_not_return_over_a_refresh(db, machine, add_import):
    add_import(db, TUNED)
    db.land(machine)
    refresh(db, BOTH)
    db("revert", "0001", "--all", "--keep-retuned")
    db("apply", "--all")
    assert db.read() == BOTH


@pytest.mark.parametrize("order", [("0001", "0002"), ("0002", "0001")])
def test_the_newer_of_two_imports_stays(db, machine, add_import, order):
    add_import(db, TUNED, title="Older")
    add_import(db, find_line(ONE, A=9), title="Newer")
    for id in order:
        db.land(machine, id)
    assert db.read() == IMPORTED.replace(find_line(ONE, A=1, B=6), find_line(ONE, B=6, A=9))
    db("check", "--strict")


@pytest.mark.parametrize("order", [("0001", "0002"), ("0002", "0001")])
def test_a_newer_import_may_choose_the_config_that_the_db_had(db, machine, add_import, order):
    left, right = siblings()
    db.write(find_line(left, A=5) + find_line(right, A=6), perf_line(left, A="first"))
    add_import(db, find_line(left, A=1), perf_line(left, A="older"), title="Older")
    add_import(db, find_line(right, A=2), perf_line(left, A="first"), title="Newer")
    for id in order:
        db.land(machine, id)
    assert db.texts() == (find_line(left, A=5) + find_line(right, A=2), perf_line(left, A="first"))
    db("check", "--strict")


def test_drafts_go_by_when_they_were_measured_and_not_by_their_ids(db, machine):
    older = draft(db, find_line(THREE, A=1), title="Older")
    draft(db, find_line(THREE, A=9), title="Newer")
    older.rename(older.with_name("0003_older.toml"))
    db.land(machine)
    assert db.read() == FIND + find_line(THREE, A=9)


@pytest.mark.parametrize(
    ("find", "state"),
    [
        (IMPORTED.replace(find_line(THREE, A=3), ""), "regressed"),
        (FIND, "regressed"),
        (BOTH, "applied"),
    ],
)
def test_an_import_whose_entries_have_gone_has_regressed(db, machine, add_import, find, state):
    add_import(db, TUNED)
    db.land(machine)
    refresh(db, find)
    assert db.status()["state"] == state
    db("apply", "--all")
    assert db.read() == (IMPORTED if state == "regressed" else BOTH)


def test_an_import_does_not_undo_what_later_migrations_make_of_it(db, machine, add_import):
    add_import(db, TUNED)
    db.land(machine)
    db.migration("0002_gate", op(solvers="A", when="n == 3"))
    db.migration("0003_set", op("set", solvers="A", workspace="7"))
    machine.install_rocm("10.2.0", "23")
    db.land(machine.build({6: "n == 3", 12: "solver == 'A' and workspace != 7"}))
    assert db.status("0001")["state"] == "applied"
    db("check", "--strict")


def test_revert_does_not_rank_an_old_time_among_new_ones(db, machine):
    db.migration("0001_gate", op(solvers="A", when="n < 3"))
    db.write(FIND + find_line(FOUR, A=1)).land(machine.build({6: "solver == 'A' and n < 3"}))
    refresh(db, find_line(ONE, B=60) + find_line(TWO, B=8))

    assert "--keep-retuned" in db.rejects("revert", "0001", "--all")
    db("revert", "0001", "--all", "--keep-retuned")

    assert db.read() == find_line(ONE, B=60) + find_line(TWO, A=7, B=8)


def test_a_pruned_line_is_not_drafted_from_git(db):
    db.commit().write(find_line(TWO, B=8))
    db("new", "Back", "--from-rev", "HEAD")
    assert db.planned_texts()[0] == find_line(TWO, A=7, B=8)


@pytest.mark.parametrize("time", [-1, 0])
def test_a_time_that_nobody_measured_is_never_imported(db, add_import, time):
    add_import(db, find_line(ONE, A=time) + find_line(THREE, A=3), perf_line(ONE, A="x"))
    find, perf = db.planned_texts()
    assert ONE not in {
        line["key"] for line in db("plan", "--json").json["dbs"][0]["delta"]["won_back"]
    }
    assert find.startswith(FIND)
    assert perf == ""


@pytest.mark.parametrize("time", [-1, 0])
def test_only_a_new_winner_that_nobody_measured_fails_strict(db, time):
    old = find_line(THREE, A=-1, B=2)
    db.write(FIND + old).commit()
    refresh(db, find_line(ONE, A=5, B=time) + find_line(TWO, A=7, B=9) + old.replace(":2,", ":3,"))

    db("check", "--base", "HEAD")
    (finding,) = db("check", "--base", "HEAD", "--strict", "--json", code=1).json["findings"]

    assert (finding["kind"], finding["items"]) == ("unmeasured", [f"B on {ONE} ({time} ms)"])
    assert db("diff", "--format", "json").json["dbs"][0]["unmeasured_winners"] == finding["items"]


@pytest.mark.parametrize(
    ("line", "worst"),
    [
        (find_line(ONE, A=50, B=60), 10),
        (find_line(ONE, A=50, B=10), 2),
        (find_line(ONE, A=4, B=60), None),
        (find_line(ONE, C=1), None),
    ],
)
def test_a_slowdown_is_a_rise_in_a_lines_best_time(db, line, worst):
    refresh(db.commit(), line + find_line(TWO, A=7, B=8))
    assert db("diff", "--format", "json").json["dbs"][0]["worst_slowdown"] == worst


@pytest.mark.parametrize(("limit", "refusal"), [(1.1, "too-slow"), (1.2, "no-evidence")])
def test_max_slowdown_bounds_an_import(db, add_import, limit, refusal):
    path = add_import(db, find_line(ONE, A=50))
    path.write_text(f"max_slowdown = {limit}\n{path.read_text()}")
    assert db.status()["refusal"] == refusal


def test_evidence_is_not_carried_to_a_new_entry_that_shares_a_written_config(
    db, machine, add_import
):
    tested, newcomer = siblings()
    db.write(find_line(tested, A=5), perf_line(tested, A="old"))
    add_import(db, find_line(tested, A=1), perf_line(tested, A="new"))
    db.verify(machine.build({8: f"config == 'new' and key == '{newcomer}'"}))
    refresh(db, find_line(tested, A=5) + find_line(newcomer, A=6))

    assert newcomer in db.refusal()
    db.verify(machine, code=1)
    machine.install_rocm("10.2.0", "23")
    db.land(machine.build({}))
    assert db.read("db") == perf_line(tested, A="new")


@pytest.mark.parametrize("check", [6, 8])
def test_the_advice_for_failing_entries_lands_the_rest_of_an_import(db, machine, add_import, check):
    keys = sorted(key(n) for n in range(10, 30))
    failing = keys[:8]
    find = "".join(find_line(each, A=1) for each in keys)
    add_import(db, find, "".join(perf_line(each, A="new") for each in keys))
    db.write(perf=perf_line(ONE, A="old") + perf_line(TWO, A="old"))

    result = db.verify(machine.build({check: "9 < n < 18"}), "--json", code=1).json
    (confirmation,) = result["dbs"][0]["migrations"]
    assert all(each in confirmation["reason"] for each in failing)
    command = db("status", "--json").json["next"]
    assert command in db.refusal()
    db(*shlex.split(command)[1:])
    db.land(machine)

    assert {line.partition("=")[0] for line in db.read().splitlines()} == {ONE, TWO, *keys[8:]}
    assert db("check", "--strict", "--json").json["warnings"] == []
