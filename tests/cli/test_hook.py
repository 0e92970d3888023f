"""The git hook, as real pre-commit runs it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from kit.hooks import pre_commit
from kit.project import ELEMENTS, REPOSITORY, Project

pytestmark = pytest.mark.slow


@pytest.fixture(params=["checkout", "linked worktree"])
def hooked(request, tmp_path, monkeypatch):
    """A workspace below the top of its repository, with the gate pending and the hook installed."""
    top = Project(tmp_path / "top")
    shutil.rmtree(top.root)
    Project(top.root / "miopen").add_short_sample().add_shipped(ELEMENTS)
    hook = (REPOSITORY / ".pre-commit-hooks.yaml").read_text()
    # The one change: it runs the migrator under test, and installs none.
    hook = hook.replace("language: python", "language: system") + "  args: [-C, miopen]\n"
    config = "repos:\n- repo: local\n  hooks:\n" + "".join(
        f"  {row}\n" for row in hook.splitlines()
    )
    (top.root / ".pre-commit-config.yaml").write_text(config)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    top.commit()
    assert pre_commit(top.root, "install").code == 0
    if request.param == "checkout":
        return Project(top.root / "miopen")
    top.git("worktree", "add", "-q", tmp_path / "linked")
    return Project(tmp_path / "linked/miopen")


def refused_commit(project, *flags):
    result = project.git("commit", "-m", "A step", *flags, check=False)
    assert result.code == 1, result.text
    return result.text


def test_a_good_commit_passes_but_not_without_its_state(hooked, machine):
    hooked.land(machine)
    assert "git add" in refused_commit(hooked, "-a")
    hooked.git("add", "dbs/state")
    hooked.git("commit", "-am", "Clean up")


def test_a_hand_removal_is_refused_and_so_is_one_that_is_only_staged(hooked):
    texts = hooked.texts()
    hooked.write(*hooked.planned_texts())
    hooked.git("add", "dbs")
    assert "outside" in refused_commit(hooked)
    hooked.write(*texts)
    assert "outside" in hooked.finding_kinds("--staged", code=1)


def test_a_commit_that_only_deletes_a_receipt_is_refused(hooked, machine):
    hooked.land(machine)
    hooked.git("add", "dbs")
    hooked.git("commit", "-m", "Clean up")
    hooked.git("rm", "-rq", hooked.state("receipts/*")[0])
    assert "has disappeared" in refused_commit(hooked)


def test_committed_problems_fail_a_run_on_all_files_and_no_unrelated_commit(hooked):
    hooked("adopt", "--all")
    hooked.git("add", "dbs")
    hooked.git("commit", "-m", "Adopt")
    hooked.write(*hooked.planned_texts())
    hooked.git("commit", "--no-verify", "-am", "By hand")

    result = pre_commit(hooked.root, "run", "--all-files")
    assert (result.code, "drift" in result.out) == (1, True)
    result = pre_commit(hooked.root, "run", "--from-ref", "HEAD^", "--to-ref", "HEAD")
    assert (result.code, "outside" in result.out) == (1, True)

    (hooked.root / "notes.txt").write_text("unrelated")
    hooked.git("add", "notes.txt")
    assert hooked("check", "--staged", "--json").json["checked"] == 0
    hooked.git("commit", "-m", "Notes")


def test_a_hook_of_ones_own_finds_the_base(hooked, monkeypatch):
    monkeypatch.setenv("GIT_DIR", hooked.git("rev-parse", "--absolute-git-dir").out.strip())
    hooked("check", "--base", "HEAD")
    hooked.write(*hooked.planned_texts())
    assert "outside" in hooked.finding_kinds("--base", "HEAD", code=1)
