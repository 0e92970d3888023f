"""`check --user-db` reads a user's DBs as MIOpen does, and skips no file in silence."""

import pytest

from kit.project import ELEMENTS, WRW, find_line, key, op, perf_line

LARGE = key(500, "W")
FIND = find_line(LARGE, **{WRW: 1})
GOOD = perf_line(LARGE, **{WRW: "Large_Tensor"})
BAD = perf_line(LARGE, **{WRW: "int32"})


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def system(project):
    for db in ("gfx942130", "gfx120140"):
        project.write(FIND, GOOD, db=db)
    return project.add_shipped(ELEMENTS)


def test_a_users_config_overrides_that_of_a_system_find_entry(system, home):
    perf = home / "gfx942130.HIP.3_6_0.udb.txt"
    perf.write_text(perf_line(key(1), A="x") + BAD)
    finding = system.finding("gated", "--user-db", home, code=1)
    assert (finding["file"], finding["line"]) == (str(perf), 2)

    # A user's find line hides the whole system line.
    (home / "gfx942130.HIP.3_6_0.ufdb.txt").write_text(find_line(LARGE, Other=1))
    system("check", "--user-db", home)


@pytest.mark.parametrize(
    ("gpu", "has_a_system_config"),
    [
        ("gfx942130", True),
        ("gfx942_xnack130", True),
        ("gfx94250", True),
        ("gfx942_38", True),
        ("gfx942124", True),
        ("gfx1201_32", True),
        ("gfx120138", True),
        ("gfx942e4", False),
        ("gfx942e0", False),
        ("gfx950100", False),
    ],
)
def test_the_system_db_is_the_one_that_miopen_would_load(system, home, gpu, has_a_system_config):
    system.write(FIND, BAD, db="gfx942e4")
    (home / f"{gpu}.HIP.3_3_0_.ufdb.txt").write_text(FIND)
    result = system("check", "--user-db", home, "--json", code=0 if has_a_system_config else 1)
    assert result.json["checked"] == 1


@pytest.mark.parametrize("gpu", ["gfx1201_32", "gfx120140", "gfx120138"])
def test_a_scope_covers_the_other_names_and_the_borrowers_of_its_db(system, home, gpu):
    system.migration("0002_a", 'archs = "gfx120140"', op(solvers="A"))
    (home / f"{gpu}.HIP.3_5_1.ufdb.txt").write_text(find_line(key(1), A=1))
    assert system.finding("gated", "--user-db", home, code=1)["migration"] == "0002_a"


def test_tuning_results_under_system_names_are_checked(system, home):
    (home / "gfx1201.HIP.fdb.txt").write_text(FIND)
    (home / "gfx1201.db.txt").write_text(BAD)
    for place in (home, home / "gfx1201.db.txt"):
        assert system.finding("gated", "--user-db", place, code=1)["migration"] == ELEMENTS


def test_every_file_that_is_not_checked_is_named(system, home):
    (home / "gfx942130.HIP.3_6_0.ufdb.txt").write_text(FIND)
    (home / "gfx942130.HIP.3_6_0.ufdb.txt.time").write_text("1")
    others = ["gfx942130_1.1.0.udb", "gfx942130.HIP.3_6_0.fusion.ufdb.txt", "notes.txt"]
    for name in others:
        (home / name).write_text(BAD)
    findings = system("check", "--user-db", home, "--json").json["findings"]
    assert {finding["file"] for finding in findings} == {str(home / name) for name in others}
    system("check", "--user-db", home, "--strict", code=1)


def user_pair(folder, find, perf="", version="3_6_0", gpu="gfx942130"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{gpu}.HIP.{version}.udb.txt").write_text(perf)
    path = folder / f"{gpu}.HIP.{version}.ufdb.txt"
    path.write_text(find)
    return path


def test_subfolders_are_checked_once_each(system, home):
    user_pair(home / "rank0", FIND, GOOD)
    bad = user_pair(home / "rank1/.config/miopen", FIND, BAD)
    (home / "rank1/up").symlink_to(home)
    result = system("check", "--user-db", home, "--user-db", home / "rank0", "--json", code=1).json
    assert result["checked"] == 2
    assert [finding["file"] for finding in result["findings"]] == [str(bad)]


@pytest.mark.parametrize("has_other_half", [True, False])
def test_a_folder_under_a_user_dbs_name_fails(system, home, has_other_half):
    folder = home / "gfx942130.HIP.3_6_0.ufdb.txt"
    folder.mkdir()
    if has_other_half:
        (home / "gfx942130.HIP.3_6_0.udb.txt").write_text(GOOD)
    for place in (home, folder):
        assert system.finding("not-a-file", "--user-db", place, code=1)["file"] == str(folder)


def test_lines_that_hide_a_much_faster_solver_are_named_worst_first(project, home):
    project.write("".join(find_line(key(n), A=1, B=500) for n in range(1, 6)), "")
    slow = find_line(key(1), B=10) + find_line(key(2), B=200)
    fine = find_line(key(3), B=1.5) + find_line(key(4), A=9) + find_line(key(6), B=900)
    path = user_pair(home, slow + fine)
    finding = project.finding("hides-faster", "--user-db", home, "--strict", code=1)
    assert (finding["file"], finding["line"]) == (str(path), 2)
    assert [item.split()[-1] for item in finding["items"]] == [key(2), key(1)]

    path.write_text(fine)
    assert project.findings("--user-db", home, "--strict") == []


def test_no_line_is_to_be_deleted_for_a_gated_winner(system, home):
    user_pair(home, find_line(LARGE, B=200))
    system.finding("hides-faster", "--user-db", home)
    system.write(FIND, BAD)
    assert system.findings("--user-db", home, "--strict") == []


@pytest.mark.parametrize(("time", "code"), [(8, 0), (200, 1)])
def test_a_small_gpu_may_be_slower_than_the_db_that_it_borrows(system, home, time, code):
    user_pair(home, find_line(LARGE, B=time), gpu="gfx94250")
    assert len(system.findings("--user-db", home, "--strict", code=code)) == code


@pytest.mark.parametrize("names", [["rank0", "rank1"], ["rank1", "rank0"], ["."]])
def test_every_folder_is_imported_and_a_shared_shape_keeps_its_fastest_line(project, home, names):
    project.write(find_line(key(9), B=1), perf_line(key(9), A="old"))
    for rank, shared in enumerate([find_line(key(5), A=3, C=4), find_line(key(5), A=2, B=7)]):
        perf = perf_line(key(5), A=f"of{rank}")
        user_pair(home / f"rank{rank}", find_line(key(rank + 1), B=1) + shared, perf)
    flags = [word for name in names for word in ("--from-user-db", home / name)]
    shown = project("new", "Tuned", *flags).text
    assert [word in shown for word in (key(5), "rank1", "rank0")] == [True, True, False]
    own = [find_line(key(n), B=1) for n in (1, 2, 9)]
    find = own[0] + own[1] + find_line(key(5), A=2, B=7) + own[2]
    perf = perf_line(key(5), A="of1") + perf_line(key(9), A="old")
    assert project.planned_texts() == (find, perf)


def test_two_versions_in_one_folder_are_imported_only_by_name(system, home):
    old = user_pair(home, find_line(key(1), B=1), version="3_1_0")
    new = user_pair(home, find_line(key(2), B=1))
    assert old.name in system.rejects("new", "Tuned", "--from-user-db", home)
    system("new", "Tuned", "--from-user-db", old, "--from-user-db", new)
    assert system.status("0002")["entries"] == 2


@pytest.mark.parametrize("flag", ["--from-log", "--from-rev"])
def test_no_other_source_replaces_an_earlier_one(system, flag):
    assert flag in system.rejects("new", "Two", flag, "a", flag, "b")


def test_spaces_after_an_entry_make_it_no_new_one(system, home):
    user_pair(home, FIND.replace("\n", "  \n"))
    before = system.snapshot()
    system("new", "Tuned", "--from-user-db", home)
    assert system.snapshot() == before
