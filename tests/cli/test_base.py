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
BASE = ("--base", "main")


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
    (delete, "deleted"),
    (renumber, "0002_gate"),
    (scope_away, "narrowed"),
    (narrow, "edited"),
    (unset_memory, "memory_bytes"),
]


def weakenings(project, *flags, code=0):
    findings = project.findings(*BASE, *flags, code=code)
    return " ".join(finding["message"] for finding in findings if finding["kind"] == "weakened")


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

    assert based.finding("outside", *BASE, code=1)["severity"] == "error"
    assert named in weakenings(based, code=1)
    assert sum(based.delta(*BASE)["removed_outside"].values()) == 1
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

    regressed = based.finding("base-rules", *BASE, code=1)
    assert (regressed["migration"], regressed["items"]) == ("0001_gate", [f"A on {key(141)}"])
    assert named in weakenings(based, code=1)


@pytest.mark.parametrize(("weaken", "named"), WEAKENINGS, ids=text_id)
def test_a_weakening_alone_warns_and_fails_when_strict(based, weaken, named):
    weaken(based)
    assert named in weakenings(based)
    findings = based.findings(*BASE, "--strict", code=1)
    assert "error" in {finding["severity"] for finding in findings if finding["kind"] == "weakened"}


def test_a_damaged_record_in_the_base_hides_no_hand_removal(based, machine):
    based.migration("0002_b", op(solvers="B", when="n == 1"))
    based.verify(machine.build({6: "solver == 'B' and n == 1"}), code=1)
    based("apply", "--all", code=3)
    based.state("changes/*")[0].write_text("damaged")
    based.commit()
    based.write(based.read().replace(LARGE, find_line(key(141), B=2)))
    based("adopt", "--all")
    assert based.finding("record", *BASE, code=1)["severity"] == "pre-existing"
    assert based.finding("outside", *BASE, code=1)["severity"] == "error"


@pytest.mark.parametrize(
    ("edited", "kind"),
    [
        ({"find": find_line(key(1), A=1)}, "clean-up"),
        ({"find": SMALL.replace("B:", "Renamed:")}, "clean-up"),
        ({"perf": ""}, "lost"),
    ],
)
def test_a_removal_with_no_migration_at_all_fails(project, edited, kind):
    project.write(SMALL, perf_line(key(9), Unused="x")).commit().write(**edited)
    project("adopt", "--all")
    assert len(project.finding(kind, *BASE, code=1)["items"]) == 1


def test_a_workspace_that_is_edited_by_hand_is_named(project):
    project.write(SMALL, "").commit().write(SMALL.replace(":2,100", ":2,7"))
    project("adopt", "--all")
    assert len(project.finding("hand-edit", *BASE)["items"]) == 1
    assert project.delta()["changed_by_hand"] == 1
    assert project.finding("hand-edit", *BASE, "--strict", code=1)["severity"] == "error"


def test_a_refresh_may_prune_for_a_reason_and_added_entries_are_not_called_removed(based):
    based.write(LARGE + find_line(key(2), A=5))
    based("adopt", "--all", "--reason", "An old shape.")
    assert based.finding_kinds(*BASE, "--strict") == {"declared-loss"}


def test_an_apply_that_is_undone_on_paper_explains_nothing(based, machine):
    based.land(machine.build({6: "solver == 'A' and n == 141"}))
    cleaned = based.texts()
    based("revert", "0001", "--all")
    shutil.rmtree(based.state("receipts/*")[0])
    based("check", *BASE)

    based.write(*cleaned)
    based("adopt", "--all")
    assert based.finding("outside", *BASE, code=1)["severity"] == "error"


STRICT_POLICY = '[evidence]\nsigners = "keys"\ntoolchain = { rocm = "10.*" }\n'


@pytest.mark.parametrize(
    ("policy", "keys", "named"),
    [
        (f'{STRICT_POLICY}accept = ["hardware", "simulated"]', "a", "simulated"),
        (f"{STRICT_POLICY}max_failing_percent = 50", "a", "50"),
        (STRICT_POLICY.replace("signers", "#"), "a", "signatures"),
        (STRICT_POLICY.replace("toolchain", "#"), "a", "rocm"),
        (STRICT_POLICY.replace("10.*", "*"), "a", "10.*"),
        (f'{STRICT_POLICY}[db.gfx942130]\naccept = "emulator"', "a", "emulator"),
        (STRICT_POLICY, "a\nb", "signers"),
        (STRICT_POLICY.replace("10.*", "10.1.*"), "# Nobody", None),
    ],
)
def test_a_loosened_policy_is_named_and_a_tightened_one_is_not(project, policy, keys, named):
    (project.root / "keys").write_text("a")
    project.write(SMALL, "").configure(STRICT_POLICY)
    project.commit().configure(policy)
    (project.root / "keys").write_text(keys)
    if named:
        assert named in weakenings(project, "--strict", code=1)
    else:
        assert project.findings(*BASE, "--strict") == []


def test_status_says_that_the_policy_is_looser_than_at_the_last_apply(gated, machine):
    gated.land(machine)
    gated.accept("hardware", "simulated")
    assert ["simulated" in warning for warning in gated.db_status()["warnings"]] == [True]


def test_a_db_that_is_deleted_is_named_until_its_ledger_goes_too(based):
    for path in based.dbs.glob("*.bz2"):
        path.unlink()
    assert based.finding("lost", *BASE, code=1)["db"] == "gfx942130"
    assert based.finding("passed-over", "--strict", code=1)["file"] == "dbs/state/gfx942130"

    shutil.rmtree(based.dbs / "state")
    assert based.finding_kinds(*BASE, code=1) == {"lost"}
    assert based.findings("--strict") == []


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
    assert project.finding("passed-over", *BASE)["file"] == name
    assert name in project("status").err
    project("check", *BASE, "--strict", code=1)
    assert project.commit().findings(*BASE, "--strict") == []
    assert project.finding("passed-over", "--strict", code=1)["file"] == name


def test_miopens_other_files_are_passed_over_in_silence(project):
    project.write(SMALL, perf_line(key(9), Unused="x"))
    for name in ("gfx942.kdb.bz2", "gfx942.tn.model", "gfx942130.db.txt.time", "conv.s"):
        (project.dbs / name).write_text("x")
    assert project.findings("--strict") == []


def test_a_migrations_folder_that_does_not_exist_is_named(based):
    based.configure(f'migrations = "migration"\n{MEMORY}')
    assert based.finding("passed-over", *BASE, "--strict", code=1)["file"] == "migration"
    assert "0001_gate" in weakenings(based)


def test_a_branch_that_is_only_behind_its_base_raises_no_alarm(based, machine):
    based.git("branch", "behind")
    based.land(machine.build({6: "solver == 'A' and n == 141"}))
    based.commit().git("checkout", "-q", "behind")

    assert "main" in based("check", *BASE, "--strict").err
    assert based.diff(*BASE)["dbs"] == []

    based.git("merge", "-q", "--no-ff", "--no-commit", "main")
    assert based.diff(*BASE)["dbs"] == []


def test_with_no_common_commit_the_revision_itself_is_the_base(based):
    based.git("checkout", "-q", "--orphan", "shallow")
    based.write(SMALL + find_line(key(141), B=2)).commit()
    assert "--unshallow" in based("check", *BASE, code=1).err
    assert "outside" in based.finding_kinds(*BASE, code=1)


CK = "ConvHipImplicitGemmGroupFwdXdlops"
CONSISTENT = find_line(key(1), **{CK: 1}), perf_line(key(1), **{CK: "x"})


@pytest.mark.parametrize(
    ("find", "perf", "kind", "field"),
    [
        (find_line(key(2), **{CK: 1}), "", "no-config", "missing_perf"),
        (find_line(key(2), New=1), perf_line(key(3), New="x"), "no-config", "missing_perf"),
        ("", f"{perf_line(key(2), A='x').strip()};A:y\n", "repeated", "repeated"),
        (f"{find_line(key(2), A=1).strip()};A:2,0,x\n", "", "repeated", "repeated"),
    ],
)
def test_what_takes_no_gpu_is_checked_and_with_a_base_only_if_new(project, find, perf, kind, field):
    project.write(*CONSISTENT).commit()
    project.write(CONSISTENT[0] + find, CONSISTENT[1] + perf)
    (entry,) = project.finding(kind)["items"]
    assert project.finding(kind, "--strict", code=1)["items"] == [entry]
    assert project.finding(kind, *BASE, "--strict", code=1)["items"] == [entry]
    assert project.delta()[field] == [entry]
    for form in ("text", "markdown"):
        assert ("tunable" if kind == "no-config" else "repeats") in project(
            "diff", "--format", form
        ).out

    project.commit().write(project.read() + find_line(key(7), B=1))
    project("check", *BASE, "--strict")


def test_a_missing_perf_db_is_named_and_leaves_a_rule_on_configs_undecided(project):
    project.migration("0001_a", op(solvers=CK, when="'Large' not in config"))
    project.commit().write(CONSISTENT[0])
    assert "no-perf-db" in project.finding_kinds()
    assert "no-perf-db" in project.finding_kinds(*BASE, "--strict", code=1)
    assert project.delta()["lacks_perf_db"] is True
    for verb in ("status", "diff"):
        assert "perf-db" in project(verb).text
    assert (project.status()["entries"], project.status()["undecided"]) == (0, 1)


@pytest.mark.parametrize("name", ["gfx942130.db.txt", "gfx942130.db.txt.bz2"])
def test_sqlite_under_a_text_name(project, name):
    project.write(SMALL)
    data = b"SQLite format 3\0" + bytes(2**21)
    (project.dbs / name).write_bytes(bz2.compress(data) if name.endswith(".bz2") else data)
    assert "SQLite" in project.rejects("check")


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
        assert steps in project.finding("lost-config", *base, code=1)["next_step"]
    project("revert", "0001_a", "--all")
    project("apply", "--all")
    assert project.read("db") == perf_line(kept, A="x")
    assert find_line(gated, B=2) in project.read()
    project("check", "--strict", "--base", "refresh")
