"""The action's and the example workflows' own steps, on sparse, blobless clones of a monorepo."""

import json
import shutil

import pytest

from kit import github
from kit.github import Runner
from kit.needs import tool
from kit.project import BYTES, ELEMENTS, Project, find_line, key

pytestmark = pytest.mark.slow

DBS = ["gfx942130", "gfx950100"]


@pytest.fixture
def miopen(tmp_path):
    miopen = Project(tmp_path / "origin/projects/miopen")
    miopen.add_sample(*DBS).configure('dbs = "src/kernels"')
    (miopen.root / "src").mkdir()
    miopen.dbs = miopen.dbs.rename(miopen.root / "src/kernels")
    return miopen.add_shipped(ELEMENTS)


@pytest.fixture
def origin(miopen, tmp_path):
    """On a PR's branch."""
    origin = Project(tmp_path / "origin")
    (origin.root / "migrate.toml").unlink()
    (origin.dbs / "another project").write_text("Not checked out.")
    origin.commit().git("switch", "-c", "pr")
    return origin


def run_action(origin, tmp_path, **context):
    """On the PR merged into its base, as GitHub does it."""
    origin.commit().git("switch", "--detach", "main")
    origin.git("merge", "--no-ff", "--no-edit", "pr")
    runner = Runner(origin, tmp_path / "runner", **context).run_job("db-check", "check")
    assert not (runner.clone / "dbs").exists()
    assert (
        "?" in origin.git("-C", runner.clone, "rev-list", "--objects", "--missing=print", "@").out
    )
    return runner


def annotations(runner):
    return [row for row in runner.log.splitlines() if row.startswith("::")]


def test_a_pr_that_applies_a_gate_is_green(origin, miopen, machine, tmp_path):
    miopen.land(machine)
    runner = run_action(origin, tmp_path)
    assert (runner.failed, annotations(runner)) == ([], [])
    assert "**Passed**: 1 DB checked, 1 untouched." in runner.summary
    assert "| `gfx942130` | applied, hardware evidence | 4 find" in runner.summary
    assert runner.summary == (runner.temp / "migrate-report.md").read_text()


def test_a_pr_that_leaves_dbs_behind_is_red(origin, miopen, tmp_path):
    miopen.add_shipped(BYTES)
    runner = run_action(origin, tmp_path)
    assert runner.failed == ["Check"]
    assert "**Failed**: 2 DBs checked, 2 errors." in runner.summary
    assert f"[[defer]]\narchs = {json.dumps(DBS)}" in runner.summary
    files = [row.partition(",")[0] for row in annotations(runner)]
    assert files == [f"::error file=projects/miopen/src/kernels/{db}.HIP.fdb.txt.bz2" for db in DBS]


def test_a_hand_removal_is_found_although_the_remote_does_not_answer(origin, miopen, tmp_path):
    miopen.write(*miopen.planned_texts())
    runner = run_action(origin, tmp_path)
    assert runner.failed == ["Check"]
    assert "4 gated entries removed outside the tool" in runner.summary


def test_an_unrelated_pr_is_marked_for_no_comment(origin, tmp_path):
    (origin.dbs / "another project").write_text("Changed.")
    runner = run_action(origin, tmp_path)
    steps = github.workflow("db-comment")["jobs"]["comment"]["steps"]
    marker = runner.summary[runner.summary.index("<!--") :].strip()
    assert runner.failed == []
    assert f"grep -qF '{marker}'" in steps[1]["run"]


def test_bad_input_leaves_a_report_that_says_so(origin, miopen, tmp_path):
    miopen.migration("0002_broken", "not TOML")
    runner = run_action(origin, tmp_path)
    assert runner.failed == ["Check"]
    assert "**Failed**" in runner.summary


@pytest.mark.parametrize(("strict", "failed"), [("false", []), ("true", ["Check"])])
def test_the_strict_input(origin, miopen, tmp_path, strict, failed):
    miopen.configure('dbs = "src/kernels"\n[evidence]\naccept = ["emulator"]')
    assert run_action(origin, tmp_path, **{"inputs.strict": strict}).failed == failed


def test_the_action_refuses_an_event_whose_head_is_not_the_pr(origin, tmp_path):
    assert run_action(origin, tmp_path, event="pull_request_target").failed == ["Find the base"]


def test_no_job_that_can_write_sees_a_prs_content():
    for path in github.EXAMPLES.glob("*.yml"):
        definition = github.workflow(path.stem)
        text = path.read_text()
        can_write = "write" in definition["permissions"].values() or "secrets." in text
        # YAML reads the key `on` as true.
        is_about_a_pr = any(event in definition[True] for event in ("pull_request", "workflow_run"))
        has_content = "actions/checkout@" in text or "/migrator@COMMIT\n        with" in text
        assert not (can_write and is_about_a_pr and has_content), path.name


def test_actionlint_passes(tmp_path):
    done = github.lint(tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("dbs", [DBS[1:], DBS])
def test_the_nightly_tests_every_db_and_its_pr_passes(origin, miopen, machine, tmp_path, dbs):
    tool("jq")
    fleet = Runner(origin, tmp_path / "fleet").run_job("db-verify", "fleet")
    matrix = json.loads(fleet.context["steps.fleet.outputs.matrix"])
    assert [job["runner"] for job in matrix["include"]] == DBS

    (machine.folder / "bin").symlink_to(".")
    collect = Runner(origin, tmp_path / "collect")
    (collect.temp / "receipts").mkdir()
    for db in dbs:
        build = machine.become(db).folder
        job = Runner(origin, tmp_path / db).run_job("db-verify", "verify", DB=db, BUILD=str(build))
        assert job.failed == []
        shutil.copy(job.temp / f"{db}.tar", collect.temp / "receipts")
    collect.run_job("db-verify", "collect")
    assert collect.failed == []
    assert "**Passed**: 2 DBs checked" in collect.summary
    assert f"changes {len(dbs)} DB" in (collect.temp / "description.md").read_text()

    tested_at = origin.git("rev-parse", "HEAD").out.strip()
    shutil.copytree(collect.clone / "projects", origin.root / "projects", dirs_exist_ok=True)
    assert run_action(origin, tmp_path).failed == []
    assert [db for db in DBS if miopen.status(db=db)["state"] == "applied"] == dbs
    test = miopen.db_status(dbs[0])["test"]
    assert (test["commit"], test["commits_since"]) == (tested_at, 2)


@pytest.mark.parametrize(("is_migrated", "failed"), [(True, []), (False, ["Forecast"])])
def test_the_forecast_fails_a_gate_that_has_no_migration(
    origin, miopen, machine, tmp_path, is_migrated, failed
):
    tool("cc")
    if not is_migrated:
        (miopen.root / f"migrations/{ELEMENTS}.toml").unlink()
    miopen.write(find_line(key(1), A=1), "", db="gfx90878")
    (machine.folder / "bin").symlink_to(".")
    runner = Runner(origin.commit(), tmp_path / "runner")
    assert runner.run_job("db-forecast", "build", BUILD=str(machine.folder)).failed == failed
