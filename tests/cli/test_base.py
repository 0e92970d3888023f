"""`check --base`: the base is read as it was, and no way of weakening it passes in silence."""

import bz2
import html
import shutil

import pytest

from kit.project import find_line, key, op, perf_line, siblings
from kit.tables import text_id

SMALL = find_line(key(1), A=1, B=2)
LARGE = find_line(key(141), A=1, B=2)
GATE = op(solvers="A", when="max_elements > INT_MAX and workspace < memory_bytes")
MEMORY = "[db.gfx942130]\nmemory_bytes = 1000"
BASE = ("check", "--base", "main")


def delete(project):
    (project.root / "migrations/0001_gate.toml").unlink()


def renumber(project):
    folder = project.root / "migrations"
    (folder / "0001_gate.toml").rename(folder / "0002_gate.toml")


def scope_away(project):
    project.migration("0001_gate", 'except_archs = "gfx942"', GATE)


def narrow(project):
    project.migration("0001_gate", op(solvers="A", when="n > 1000"))


def unset_memory(project):
    project.configure()


WEAKENINGS = [
    (delete, "0001_gate has been deleted"),
    (renumber, "0001_gate has become 0002_gate"),
    (scope_away, "the scope of 0001_gate has been narrowed"),
    (narrow, "the operations of 0001_gate have been edited"),
    (unset_memory, "memory_bytes is no longer set"),
]


@pytest.fixture
def based(project):
    project.configure(MEMORY)
    project.write(SMALL + LARGE, "").migration("0001_gate", GATE)
    project("adopt", "--all")
    return project.commit()


@pytest.mark.parametrize(("weaken", "named"), WEAKENINGS, ids=text_id)
def test_a_hand_removal_fails_whatever_is_done_to_its_gate(based, weaken, named):
    based.write(SMALL + find_line(key(141), B=2))
    weaken(based)
    based("adopt", "--all")

    report = based(*BASE, code=1).text
    assert "1 gated entry removed outside the tool" in report
    assert named in report
    for form in ("text", "markdown"):
        assert named in html.unescape(based("diff", "--base", "main", "--format", form).text)


@pytest.mark.parametrize(("weaken", "named"), WEAKENINGS, ids=text_id)
def test_a_refresh_that_breaks_a_clean_gate_fails_whatever_is_done_to_it(based, weaken, named):
    based.write(SMALL)
    based("adopt", "--all")
    based("apply", "--all")
    based.commit().write(SMALL + LARGE)
    weaken(based)
    based("adopt", "--all")

    report = based(*BASE, code=1).text
    assert f"as the base has it, matches 1 new entry A on {key(141)}" in report
    assert named in report


@pytest.mark.parametrize(("weaken", "named"), WEAKENINGS, ids=text_id)
def test_a_weakening_alone_warns_and_fails_when_strict(based, weaken, named):
    weaken(based)
    assert named in based(*BASE).text
    findings = based(*BASE, "--strict", "--json", code=1).json["findings"]
    assert "error" in {finding["severity"] for finding in findings if finding["kind"] == "weakened"}


def test_a_damaged_record_in_the_base_hides_no_hand_removal(based, machine):
    based.migration("0002_b", op(solvers="B", when="n == 1"))
    based.verify(machine.build({6: "solver == 'B' and n == 1"}), code=1)
    based("apply", "--all", code=3)
    based.state("changes/*")[0].write_text("damaged")
    based.commit()
    assert "pre-existing" in based(*BASE).out

    based.write(based.read().replace(LARGE, find_line(key(141), B=2)))
    based("adopt", "--all")
    assert "1 gated entry removed outside the tool" in based(*BASE, code=1).text


@pytest.mark.parametrize(
    "edited",
    [
        {"find": find_line(key(1), A=1)},
        {"find": SMALL.replace(":2,100", ":2,7")},
        {"find": SMALL.replace("B:", "Renamed:")},
        {"perf": ""},
    ],
)
def test_a_hand_edit_with_no_migration_at_all_is_named(project, edited):
    project.write(SMALL, perf_line(key(9), Unused="x")).commit().write(**edited)
    project("adopt", "--all")
    message = "1 entry removed or edited outside the tool"
    assert message in project(*BASE).text
    assert message in project("diff").text
    project(*BASE, "--strict", code=1)


def test_a_refresh_may_prune_and_added_entries_are_not_called_removed(based):
    based.write(LARGE + find_line(key(2), A=5))
    based("adopt", "--all")
    assert "removed" not in based(*BASE, "--strict").text


def test_an_apply_that_is_undone_on_paper_explains_nothing(based, machine):
    based.land(machine.build({6: "solver == 'A' and n == 141"}))
    cleaned = based.texts()
    based("revert", "0001", "--all")
    shutil.rmtree(based.state("receipts/*")[0])
    based(*BASE)

    based.write(*cleaned)
    based("adopt", "--all")
    assert "removed outside the tool" in based(*BASE, code=1).text


STRICT_POLICY = '[evidence]\nsigners = "keys"\ntoolchain = { rocm = "10.*" }\n'


@pytest.mark.parametrize(
    ("policy", "keys", "named"),
    [
        (f'{STRICT_POLICY}accept = ["hardware", "simulated"]', "a", "now accepts simulated"),
        (f"{STRICT_POLICY}max_failing_percent = 50", "a", "has risen from 5 to 50"),
        (STRICT_POLICY.replace("signers", "#"), "a", "no longer asks for signatures"),
        (STRICT_POLICY.replace("toolchain", "#"), "a", "no longer pins rocm"),
        (STRICT_POLICY.replace("10.*", "*"), "a", "pins rocm to *, no longer to 10.*"),
        (f'{STRICT_POLICY}[db.gfx942130]\naccept = "emulator"', "a", "now accepts emulator"),
        (STRICT_POLICY, "a\nb", "signers file has a new or changed line"),
        (STRICT_POLICY.replace("10.*", "10.1.*"), "# Nobody", None),
    ],
)
def test_a_loosened_policy_is_named_and_a_tightened_one_is_not(project, policy, keys, named):
    (project.root / "keys").write_text("a")
    project.write(SMALL, "").configure(STRICT_POLICY)
    project.commit().configure(policy)
    (project.root / "keys").write_text(keys)
    report = project(*BASE, "--strict", code=1 if named else 0).text
    assert (named or "Passed: 1 DB checked.") in report


def test_status_says_that_the_policy_is_looser_than_at_the_last_apply(gated, machine):
    gated.land(machine)
    gated.accept("hardware", "simulated")
    assert "since the last apply, the policy now accepts simulated" in gated("status").text


def test_a_db_that_is_deleted_is_named_until_its_ledger_goes_too(based):
    for path in based.dbs.glob("*.bz2"):
        path.unlink()
    report = based(*BASE, "--strict", code=1).text
    assert "a DB has been deleted (gfx942130)" in report
    assert "gfx942130 has a ledger, but no files" in report
    based("check", "--strict", code=1)

    shutil.rmtree(based.dbs / "state")
    assert "a DB has been deleted" in based(*BASE).text
    based("check", "--strict")


@pytest.mark.parametrize(
    "name",
    [
        "migrations/0002_gate.TOML",
        "migrations/0002_gate.toml.txt",
        "migrations/later/0002_gate.toml",
        "dbs/gfx950100.hip.fdb.txt.bz2",
        "dbs/gfx950100.fdb.txt",
        "dbs/GFX950100.db.txt",
        "dbs/gfx950100.db.txt.gz",
    ],
)
def test_a_misnamed_file_is_not_passed_over(project, name):
    project.write(SMALL, "").commit()
    (project.root / name).parent.mkdir(exist_ok=True)
    (project.root / name).write_text("x")
    assert f"{name}: it is not read as a" in project(*BASE).text
    assert f"{name}: it is not read as a" in project("status").err
    project(*BASE, "--strict", code=1)
    project.commit()(*BASE, "--strict")


def test_miopens_other_files_are_passed_over_in_silence(project):
    project.write(SMALL, perf_line(key(9), Unused="x"))
    for name in ("gfx942.kdb.bz2", "gfx942.tn.model", "gfx942130.db.txt.time", "conv.s"):
        (project.dbs / name).write_text("x")
    assert project("check", "--strict").text == "Passed: 1 DB checked."


def test_a_migrations_folder_that_does_not_exist_is_named(based):
    based.configure(f'migrations = "migration"\n{MEMORY}')
    report = based(*BASE, "--strict", code=1).text
    assert "the migrations folder does not exist" in report
    assert "0001_gate has been deleted" in report


def test_a_branch_that_is_only_behind_its_base_raises_no_alarm(based, machine):
    based.git("branch", "behind")
    based.land(machine.build({6: "solver == 'A' and n == 141"}))
    based.commit().git("checkout", "-q", "behind")

    assert "where this branch left main" in based(*BASE, "--strict").err
    assert "No DB has changed" in based("diff", "--base", "main").out

    based.git("merge", "-q", "--no-ff", "--no-commit", "main")
    assert "No DB has changed" in based("diff", "--base", "main").out


def test_with_no_common_commit_the_revision_itself_is_the_base(based):
    based.git("checkout", "-q", "--orphan", "shallow")
    based.write(SMALL + find_line(key(141), B=2)).commit()
    result = based(*BASE, code=1)
    assert "git fetch --unshallow" in result.err
    assert "removed outside the tool" in result.out


CK = "ConvHipImplicitGemmGroupFwdXdlops"
CONSISTENT = find_line(key(1), **{CK: 1}), perf_line(key(1), **{CK: "x"})


@pytest.mark.parametrize(
    ("find", "perf", "in_check", "in_diff"),
    [
        (find_line(key(2), **{CK: 1}), "", "1 tunable entry with no perf", "1 tunable entry newly"),
        (
            find_line(key(2), New=1),
            perf_line(key(3), New="x"),
            "1 tunable entry",
            "1 tunable entry",
        ),
        ("", f"{perf_line(key(2), A='x').strip()};A:y\n", "1 line repeats", "1 line now repeats"),
        (f"{find_line(key(2), A=1).strip()};A:2,0,x\n", "", "1 line repeats", "1 line now repeats"),
    ],
)
def test_what_takes_no_gpu_is_checked_and_with_a_base_only_if_new(
    project, find, perf, in_check, in_diff
):
    project.write(*CONSISTENT).commit()
    project.write(CONSISTENT[0] + find, CONSISTENT[1] + perf)
    assert in_check in project("check").text
    assert in_check in project("check", "--strict", code=1).text
    assert in_check in project(*BASE, "--strict", code=1).text
    for form in ("text", "markdown"):
        assert in_diff in project("diff", "--format", form).text

    project.commit().write(project.read() + find_line(key(7), B=1))
    project(*BASE, "--strict")


def test_a_missing_perf_db_is_named_and_leaves_a_rule_on_configs_undecided(project):
    project.migration("0001_a", op(solvers=CK, when="'Large' not in config"))
    project.commit().write(CONSISTENT[0])
    for command in (BASE, ["check"], ["status"], ["diff"]):
        assert "perf-db is missing" in project(*command).text
    project(*BASE, "--strict", code=1)
    assert (project.status()["entries"], project.status()["undecided"]) == (0, 1)


@pytest.mark.parametrize("name", ["gfx942130.db.txt", "gfx942130.db.txt.bz2"])
def test_sqlite_under_a_text_name(project, name):
    project.write(SMALL)
    data = b"SQLite format 3\0" + bytes(2**21)
    (project.dbs / name).write_bytes(bz2.compress(data) if name.endswith(".bz2") else data)
    assert "it is a SQLite file under a text DB's name" in project.rejects("check")


def test_a_config_that_a_clean_merge_loses_fails_and_the_next_step_brings_it_back(project, machine):
    kept, gated = siblings()
    project.write(find_line(gated, A=1, B=2) + find_line(key(1), B=1), perf_line(gated, A="x"))
    project.commit()("git-setup")
    project.commit().git("checkout", "-q", "-b", "refresh")
    project.write(find_line(kept, A=3) + project.read()).commit()
    project.git("checkout", "-q", "main")
    project.migration("0001_a", op(solvers="A", when="max_elements > 100"))
    project.land(machine.build({6: "solver == 'A' and max_elements > 100"}))
    project.commit().git("merge", "refresh")
    project("adopt", "--all")

    steps = "`migrate revert 0001_a --db gfx942130`, then `migrate apply --db gfx942130`"
    for base in ([], ["--base", "refresh"], ["--base", "HEAD^"]):
        assert steps in project("check", *base, code=1).text
    project("revert", "0001_a", "--all")
    project("apply", "--all")
    assert project.read("db") == perf_line(kept, A="x")
    assert find_line(gated, B=2) in project.read()
    project("check", "--strict", "--base", "refresh")
