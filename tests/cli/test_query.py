"""`query`, and looking at DBs that are not the workspace's."""

import pytest

import migrator
from kit import reference
from kit.logs import write_log
from kit.project import ELEMENTS, WRW, Project, find_line, key, op, perf_line

FIND = (
    find_line(key(1), A=1, B=2)
    + find_line(key(1), C=1)
    + find_line(key(2, dtype="BF16"), A=1).replace("\n", ";A:5,0,x\n")
    + find_line(key(141), A=1, B=2)
)
PERF = perf_line(key(1), A="x+2") + perf_line(key(141), A=f"{'Long' * 40}+4")


@pytest.fixture
def small(project):
    return project.write(FIND, PERF)


def answer(project, *arguments):
    (db,) = project("query", "--json", *arguments).json["dbs"]
    return db


def groups(db):
    return [(*group["values"].values(), group["count"], group["failing"]) for group in db["groups"]]


def test_entries_are_counted_by_solver_as_miopen_reads_them(small):
    assert groups(answer(small)) == [("A", 3, None), ("B", 2, None)]
    assert answer(small, "--solver", "C")["count"] == 0


def test_an_entry_has_its_sizes_and_config(small):
    (entry,) = answer(small, "--solver", "A", "--when", "split_k == 2")["entries"]
    assert (entry["key"], entry["config"]) == (key(1), "x+2")
    assert entry["sizes"]["max_bytes"] == reference.describe(key(1))["max_bytes"]


def test_entries_are_counted_by_any_expressions(small):
    db = answer(small, "--solver", "A", "--by", "dtype", "--by", "max_elements > INT_MAX")
    assert sorted(groups(db)) == [
        ("BF16", False, 1, None),
        ("FP16", False, 1, None),
        ("FP16", True, 1, None),
    ]


def test_what_is_undecided_is_counted_apart(small):
    small.write(FIND + find_line("1-odd", A=1))
    db = answer(small, "--solver", "A", "--when", "n > 0")
    assert (db["count"], db["undecided"]) == (3, 1)
    assert (None, 1, None) in groups(answer(small, "--by", "n"))


def test_a_log_sets_failing_beside_passing(small):
    log = write_log(small, "solver == 'A' and n > 100")
    db = answer(small, "--log", log, "--by", "dtype")
    assert groups(db) == [("FP16", 2, 1), ("BF16", 1, 0)]
    text = small("query", "--log", log).out
    entries = answer(small, "--log", log)["entries"]
    assert {entry["key"] for entry in entries if entry["failing"]} == {key(141)}
    assert key(141) in text
    assert key(1) in text
    assert max(map(len, text.splitlines())) <= 100


def test_the_python_function_agrees_with_the_plain_reference(project):
    workspace = migrator.open_workspace(project.add_sample(project.db).root)
    (db,) = migrator.query(workspace, when="n > 8 and 'Default' in config").dbs
    expected = [e for e in reference.entries(*project.texts()) if e["n"] > 8]
    expected = [(e["key"], e["solver"], e["config"]) for e in expected if "Default" in e["config"]]
    assert [(entry.key, entry.solver, entry.config) for entry in db.entries] == expected != []


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--when", "dtype == 'fp16'"], "--when: "),
        (["--by", "sizes"], "--by: "),
        (["--when", "workspace > memory_bytes"], "memory_bytes"),
        (["--dbs", "/nowhere"], "nowhere"),
    ],
)
def test_a_bad_question_is_named(small, arguments, problem):
    assert problem in small.rejects("query", *arguments)


def test_a_misspelt_solver_gets_the_nearest_name(project):
    assert repr(WRW) in project.add_sample(project.db)("query", "--solver", WRW[:-1]).err


@pytest.fixture
def installed(tmp_path):
    """A folder of DBs, with no workspace at or above it."""
    rocm = Project(tmp_path / "rocm").write(find_line(key(141, "W"), **{WRW: 1}), "")
    (rocm.root / "migrate.toml").unlink()
    (rocm.root / "migrations").rmdir()
    return rocm


def test_with_no_workspace_the_bundled_gates_are_used_and_nothing_is_written(installed):
    before = installed.snapshot()
    flags = ["--dbs", installed.dbs]
    (db,) = installed("status", "--json", *flags).json["dbs"]
    assert {m["id"]: m["entries"] for m in db["migrations"]}[ELEMENTS] == 1
    (db,) = installed("why", key(141, "W"), "--json", *flags).json["dbs"]
    assert db["entries"][0]["gated_by"] == ELEMENTS
    assert answer(installed, *flags)["count"] == 1
    assert installed.snapshot() == before


def test_a_workspace_holds_other_dbs_to_its_own_migrations(small, installed):
    small.migration("0001_a", op(solvers=WRW))
    (db,) = small("status", "--json", "--dbs", installed.dbs).json["dbs"]
    assert [(m["id"], m["state"], m["entries"]) for m in db["migrations"]] == [
        ("0001_a", "pending", 1)
    ]
    assert small.status()["state"] == "clean"


def test_dbs_that_were_opened_to_look_at_are_never_written(installed):
    workspace = migrator.open_workspace(installed.root, dbs=installed.dbs)
    with pytest.raises(migrator.InputError, match="only to look at"):
        migrator.adopt(workspace, migrator.Selection(all=True))
    with pytest.raises(migrator.InputError, match="only to look at"):
        migrator.new(workspace, "A gate")


def test_a_folder_with_no_db_says_where_they_are(small):
    assert "share/miopen/db" in small.rejects("status", "--dbs", small.root)
