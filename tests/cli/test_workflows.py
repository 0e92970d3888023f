"""The example workflows' own shell steps, on sparse clones of a monorepo."""

import json
import os
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import yaml

from kit.needs import tool
from kit.project import ELEMENTS, REPOSITORY, Project

pytestmark = pytest.mark.slow


def workflow(name):
    return yaml.safe_load((REPOSITORY / f"docs/examples/ci/{name}.yml").read_text())


@pytest.fixture
def monorepo(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    miopen = Project(tmp_path / "origin/projects/miopen").add_shipped(ELEMENTS)
    miopen.add_sample("gfx942130", "gfx950100").configure('dbs = "src/kernels"')
    (miopen.root / "src").mkdir()
    miopen.dbs.rename(miopen.root / "src/kernels")
    origin = Project(tmp_path / "origin")
    (origin.root / "migrate.toml").unlink()
    (origin.dbs / "another project").write_text("")
    return origin.commit()


def run_job(origin, name, job, temp, **variables):
    """Check out as the job does, run its named steps, and return the checkout."""
    definition = workflow(name)
    steps = definition["jobs"][job]["steps"]
    (checkout,) = [step["with"] for step in steps if "checkout@" in step.get("uses", "")]
    folders = definition["env"].get("FOLDERS", checkout["sparse-checkout"]).split()
    clone = temp / "checkout"
    temp.mkdir(exist_ok=True)
    origin.git("clone", "-q", "--sparse", origin.root, clone)
    origin.git("-C", clone, "sparse-checkout", "set", *folders)
    assert not (clone / "dbs").exists()
    variables |= {"RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": str(temp / "summary")}
    for step in steps:
        if "name" in step:
            environment = os.environ | definition["env"] | variables
            subprocess.run(
                [tool("bash"), "-ec", step["run"]], cwd=clone, env=environment, check=True
            )
    return clone


@pytest.mark.parametrize("dbs", [["gfx950100"], ["gfx942130", "gfx950100"]])
def test_receipts_land_for_one_db_or_several_and_the_patch_passes(monorepo, machine, tmp_path, dbs):
    (machine.folder / "bin").symlink_to(".")
    downloads = tmp_path / "collect/receipts"
    downloads.mkdir(parents=True)
    for db in dbs:
        machine.become(db)
        run_job(monorepo, "db-verify", "verify", tmp_path / db, DB=db, BUILD=str(machine.folder))
        shutil.copy(tmp_path / db / f"{db}.tar", downloads)
    run_job(monorepo, "db-verify", "collect", downloads.parent)

    monorepo.git("apply", downloads.with_name("dbs.patch"))
    monorepo.commit()
    clone = run_job(monorepo, "db-check", "check", tmp_path / "check")
    assert f"{len(dbs)} DB" in (tmp_path / "check/summary").read_text()
    status = subprocess.check_output(
        ["migrate", "-C", clone / "projects/miopen", "status", "--json"]
    )
    applied = [db["db"] for db in json.loads(status)["dbs"] if db["migrations"][0]["evidence"]]
    assert applied == dbs

    # YAML reads the key `on` as true.
    patterns = workflow("db-check")[True]["pull_request"]["paths"]
    for path in monorepo.git("ls-files", "projects").out.split():
        assert any(fnmatchcase(path, pattern) for pattern in patterns), path
