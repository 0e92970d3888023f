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
