"""What `cat` and `sort` make of DBs: keys on two lines, and two records on one."""

import pytest

from kit.project import ALGORITHM, find_line, key, op, perf_line

FIND = find_line(key(1), A=1, B=2) + find_line(key(2), A=1, B=2)
PERF = perf_line(key(1), A="old") + perf_line(key(2), A="old")
NEW_SHAPE = find_line(key(3), B=0.1, C=0.2)
JOINED = {
    "HIP.fdb": (FIND.rstrip() + NEW_SHAPE, PERF),
    "db": (FIND, PERF.rstrip() + perf_line(key(3), A="new")),
}


@pytest.fixture
def base(project):
    project.write(FIND, PERF)("adopt", "--all")
    return project.commit()


def refresh(project, find, perf):
    project.write(find, perf)("adopt", "--all")


def user_db(project, find, perf):
    folder = project.root.with_name("user")
    folder.mkdir()
    (folder / "gfx942130.HIP.3_6_0.ufdb.txt").write_text(find)
    (folder / "gfx942130.HIP.3_6_0.udb.txt").write_text(perf)
    return folder


@pytest.mark.parametrize("against", [(), ("--base", "HEAD")])
def test_tunings_behind_the_old_lines_fail_a_strict_check(base, against):
    refresh(base, FIND + find_line(key(2), A=0.5), PERF + perf_line(key(2), A="new"))
    findings = base.findings("--strict", *against, code=1)
    assert [(f["kind"], f["file"], f["line"]) for f in findings] == [
        ("duplicate-keys", "dbs/gfx942130.HIP.fdb.txt.bz2", 3),
        ("duplicate-keys", "dbs/gfx942130.db.txt.bz2", 3),
    ]
    assert len(base.why(key(2))["faults"]) == 2
    assert base.delta()["hidden_lines"] == {"gfx942130.HIP.fdb.txt": 1, "gfx942130.db.txt": 1}
    assert base("diff").text.count("on a second line") == 2

    base.commit()
    refresh(base, base.read() + NEW_SHAPE, base.read("db"))
    assert base.findings("--strict", "--base", "HEAD") == []


@pytest.mark.parametrize("kind", JOINED)
@pytest.mark.parametrize("against", [(), ("--base", "HEAD")])
def test_two_records_on_one_line_fail_until_they_are_parted(base, kind, against):
    refresh(base, *JOINED[kind])
    finding = base.finding("run-together", *against, code=1)
    assert (finding["file"], finding["line"]) == (f"dbs/gfx942130.{kind}.txt.bz2", 2)
    assert all(base.why(key(n))["faults"] for n in (2, 3))
    assert base.delta()["run_together"] == {f"gfx942130.{kind}.txt": 1}
    assert "hand-edit" not in base.finding_kinds(*against, code=1)

    refresh(base, FIND + NEW_SHAPE, PERF)
    base("check", "--strict", *against)


def test_a_change_does_not_answer_for_a_joined_line_that_it_found(base):
    refresh(base, *JOINED["HIP.fdb"])
    base.commit()
    refresh(base, find_line(key(4), B=1) + base.read(), PERF)
    base("check", "--strict", "--base", "HEAD")


def test_an_equals_sign_in_a_config_joins_nothing(base):
    refresh(base, FIND, PERF + perf_line(key(3), A="Kernel<k=8,F=1>"))
    assert base.findings("--strict") == []


@pytest.mark.parametrize("kind", JOINED)
def test_a_joined_user_db_fails_and_is_not_imported(base, kind):
    folder = user_db(base, *JOINED[kind])
    assert base.finding("run-together", "--user-db", folder, code=1)["line"] == 2
    assert "db.txt:2:" in base.rejects("new", "Tuned", "--from-user-db", folder)


@pytest.mark.parametrize("kind", JOINED)
def test_a_joined_line_is_not_imported_from_a_file_or_a_revision(base, kind):
    base.write(*JOINED[kind]).commit().write(find_line(key(1), B=2) + find_line(key(2), B=2), PERF)
    base("new", "Back", "--from-rev", "HEAD")
    assert base.planned_texts()[0] == find_line(key(1), A=1, B=2) + find_line(key(2), B=2)

    (base.root / "migrations/tuned.txt").write_text("".join(JOINED[kind]))
    base.migration("0002_a", op("import", files=["tuned.txt"]))
    assert "tuned.txt:" in base.rejects("plan")


def test_an_import_counts_what_an_earlier_line_hides(base):
    twice = find_line(key(3), B=3) + find_line(key(3), B=1, C=2) + find_line(key(3), B=3)
    folder = user_db(base, twice, "")
    assert "2 left out" in base("new", "Tuned", "--from-user-db", folder).text
    assert base.planned_texts()[0] == FIND + find_line(key(3), B=3)
    assert base.finding("duplicate-keys", "--user-db", folder, "--strict", code=1)["line"] == 2

    next(base.root.glob("migrations/*/*.fdb.txt")).write_text(twice)
    assert "2 entries left out" in base("plan").text


@pytest.mark.parametrize(
    ("find", "perf", "culprit"),
    [
        (NEW_SHAPE.replace(",", "\t"), "", "ufdb.txt"),
        (f'"{NEW_SHAPE.strip()}"\n', "", "ufdb.txt"),
        ("A note\n", "", "ufdb.txt"),
        ("", f'"{perf_line(key(3), B="new").strip()}"\n', ".udb.txt"),
    ],
    ids=["tabs", "quotes", "prose", "quoted configs"],
)
def test_a_user_db_with_no_readable_entry_is_an_error(base, find, perf, culprit):
    assert culprit in base.rejects("new", "Tuned", "--from-user-db", user_db(base, find, perf))


def test_a_perf_db_of_other_operations_does_not_stop_an_import(base):
    base("new", "Tuned", "--from-user-db", user_db(base, NEW_SHAPE, "bnorm-8x8=Other:1\n"))
    assert base.planned_texts() == (FIND + NEW_SHAPE, PERF)


@pytest.mark.parametrize(("second", "deduplicated"), [("B", 1), ("C", 0)])
@pytest.mark.parametrize("against", [(), ("--base", "HEAD")])
def test_a_legacy_line_with_one_id_twice_is_a_repeat(base, second, deduplicated, against):
    """MIOpen reads both items unless they have one solver, so only then may `dedupe` take one."""
    items = [f"{ALGORITHM}:{solver},1,0,{ALGORITHM},<unused>" for solver in ("B", second)]
    refresh(base, f"{FIND}{key(3)}={';'.join(items)}\n", PERF)
    finding = base.finding("repeated", "--strict", *against, code=1)
    assert finding["items"] == [f"{second} on {key(3)}"]
    base.migration("0001_a", op("dedupe"))
    assert base.status()["entries"] == deduplicated
