"""The log reader against real googletest."""

import os
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from kit.needs import need, tool
from kit.project import find_line, key, op, perf_line

pytestmark = pytest.mark.slow

STALE = 400


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    need(Path("/usr/include/gtest/gtest.h").exists(), "libgtest-dev")
    own = tmp_path_factory.getbasetemp()
    path = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "test_db_sync"
    source = Path(__file__).parents[1] / "kit" / "dbsync_stand_in.cpp"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            subprocess.run(
                [
                    tool("g++"),
                    "-std=c++17",
                    source,
                    "-o",
                    path,
                    "-lgtest_main",
                    "-lgtest",
                    "-pthread",
                ],
                check=True,
            )
    return path


@pytest.fixture
def stale(project):
    project.configure('[solvers]\nStale = "none"\nGood = "none"')
    keys = [key(n) for n in range(1, STALE + 1)]
    configs = "".join(perf_line(k, Stale="Kernel<64, 32, Stage: v2>+2") for k in keys)
    return project.write("".join(find_line(k, Stale=1, Good=2) for k in keys), configs)


@pytest.mark.parametrize("names", ["by index", "by GPU"])
def test_failures_from_16_threads_confirm_a_migration(
    stale, machine, binary, monkeypatch, tmp_path, names
):
    if names == "by GPU":
        monkeypatch.setenv("STAND_IN_NAMES", "1")
    (scratch := tmp_path / 'a "quoted", spaced é').mkdir()
    stale.migration("0001_a", op(solvers="Stale"))
    (db,) = stale("verify", "--gtest", binary, "--scratch", scratch, "--json").json["dbs"]
    assert db["receipts"][0]["failing"] == [STALE, 0]
    log = stale.logs()[0]
    assert ("StaticFDBSync/gfx942_304" if names == "by GPU" else "StaticFDBSync/2") in log
    stale("apply", "--all")
    assert "Stale" not in stale.read()


def test_an_all_skipped_run_passes_and_is_no_evidence(stale, machine, binary, monkeypatch):
    monkeypatch.setenv("STAND_IN_SKIPS", "1")
    stale.migration("0001_a", op(solvers="Stale"))
    stale("verify", "--gtest", binary, code=1)
    assert "[  PASSED  ]" in stale.logs()[0]
    assert stale.refusal_kind() == "no-test"
    assert "skipped" in stale.reason()


@pytest.mark.parametrize("form", ["console", "json", "xml"])
def test_each_form_of_its_output_drafts_the_same_migration(stale, binary, tmp_path, form):
    stale("plan", "--out", tmp_path / "staged")
    log = tmp_path / "log"
    flag = "--gtest_color=yes" if form == "console" else f"--gtest_output={form}:{log}"
    done = subprocess.run(
        [binary, flag], env={"MIOPEN_SYSTEM_DB_PATH": str(tmp_path / "staged")}, capture_output=True
    )
    if form == "console":
        log.write_bytes(done.stdout)
    stale("new", "Stale", "--from-log", log, "--sweeping")
    assert stale.status()["entries"] == STALE
