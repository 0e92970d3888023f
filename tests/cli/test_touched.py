"""`check --base` does no work on what a change left alone, and misses nothing that it touched."""

import bz2
import os

import pytest

from kit.project import find_line, key, op, perf_line

DB, OTHER = "gfx942130", "gfx950100"
FIND = "".join(find_line(key(n), A=n, B=10 + n, C=20 + n) for n in range(1, 5))
PERF = "".join(perf_line(key(n), A="x", B="y") for n in range(1, 5))
BY_HAND = FIND.replace(find_line(key(2), A=2, B=12, C=22), find_line(key(2), A=2, B=12))
BASE = ("--base", "HEAD")


@pytest.fixture
def repo(project, machine):
    """The gate is applied to one DB, and waits on the other."""
    project.write(FIND, PERF).write(FIND, PERF, db=OTHER)
    project.migration("0001_gate", op(solvers="A", when="n == 1"))
    project.land(machine.build({6: "solver == 'A' and n == 1"}))
    project("adopt", "--all")
    return project.commit()


def checked(project, code=0):
    result = project("check", *BASE, "--json", code=code).json
    return result["checked"], result["untouched"]


def test_an_untouched_db_is_not_even_unpacked(repo):
    repo.path(db=OTHER).write_bytes(b"no bzip2")
    repo.commit().rejects("check")
    (repo.root / "NOTES.md").write_text("Unrelated.")
    assert checked(repo) == (0, 2)
    repo.write(repo.read() + find_line(key(9), C=1))("adopt", "--db", DB)
    assert checked(repo) == (1, 1)


def test_prose_touches_no_db_and_a_setting_only_its_own(repo):
    repo.migration("0001_gate", 'reason = "Reworded."', op(solvers="A", when="n == 1"))
    assert checked(repo) == (0, 2)
    repo.configure(f"[db.{OTHER}]\nmemory_bytes = 1000")
    assert checked(repo) == (1, 1)


@pytest.mark.parametrize("padding", range(99_960, 100_000, 8))
def test_a_new_gate_passes_over_a_db_only_if_it_lacks_the_solver(repo, padding):
    """With one of these paddings, the solver's name lies across the end of a bzip2 block."""
    text = f"{'#0123456' * 13_000:.{padding - 60}}\n{find_line(key(1), GemmFwdRest=1, B=2)}"
    repo.path(db=OTHER).write_bytes(bz2.compress(text.encode(), 1))
    repo.commit().migration("0002_gemm", op(solvers="GemmFwdRest"))
    assert checked(repo, code=1) == (1, 1)


def hidden_from_the_index(repo):
    repo.git("update-index", "--assume-unchanged", repo.path(db=OTHER))


def hidden_by_a_filter(repo):
    (repo.root / ".gitattributes").write_text("*.bz2 filter=old\n")
    repo.git("config", "filter.old.clean", "git show HEAD:%f")


def hidden_by_its_time(repo):
    repo.git("config", "core.checkStat", "minimal")
    repo.git("config", "core.trustCtime", "false")


@pytest.mark.parametrize("hide", [hidden_from_the_index, hidden_by_a_filter, hidden_by_its_time])
def test_a_change_that_git_status_would_not_show_is_checked(repo, hide):
    repo("status")
    hide(repo)
    before = repo.path(db=OTHER).stat()
    repo.write(BY_HAND, db=OTHER)
    os.utime(repo.path(db=OTHER), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "clean-up" in repo.finding_kinds(*BASE, code=1)


@pytest.mark.parametrize("pattern", ["ledger/*apply*", "changes/*", "receipts/*/before.log.gz"])
@pytest.mark.parametrize("how", ["deleted", "edited", "a link"])
def test_any_change_to_a_dbs_state_touches_it(repo, pattern, how):
    (path,) = repo.state(pattern)
    data = path.read_bytes()
    path.unlink()
    if how == "edited":
        path.write_bytes(data + b"\n")
    if how == "a link":
        path.symlink_to("nowhere")
    assert repo("check", *BASE, code=None).code != 0


def test_a_file_that_is_added_to_a_db_touches_it(repo):
    (repo.dbs / f"{DB}.OpenCL.fdb.txt").write_text(FIND)
    assert checked(repo, code=1) == (1, 1)


def test_a_new_signer_touches_every_db(repo):
    repo.configure('[evidence]\nsigners = "keys"')
    (repo.root / "keys").write_text("# Nobody yet.\n")
    repo.commit()
    (repo.root / "keys").write_text("lab ssh-ed25519 AAAA\n")
    assert repo.finding_kinds(*BASE) >= {"weakened"}


def test_a_new_gate_that_brings_work_for_an_older_one_is_judged_with_it(repo):
    repo.migration("0002_alone", op(solvers="C", when="'B' not in line_solvers"))
    repo("apply", "--all", code=3)
    repo.commit().migration("0001_b", op(solvers="B", when="n == 3"))
    findings = repo.findings(*BASE, code=1)
    assert {each["migration"] for each in findings if each["db"] == DB} == {"0001_b", "0002_alone"}


def test_an_imports_file_counts_as_its_migration(repo):
    (repo.root / "migrations/tuned.HIP.fdb.txt").write_text(find_line(key(1), B=11))
    repo.migration("0002_import", op("import", files="tuned.HIP.fdb.txt"))
    repo.commit()
    (repo.root / "migrations/tuned.HIP.fdb.txt").write_text(find_line(key(8), C=1))
    assert checked(repo, code=None) == (2, 0)
