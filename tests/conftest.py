"""The settings and fixtures of every test."""

import compileall
import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from kit import in_process
from kit.machine import MockMachine
from kit.needs import need
from kit.project import ELEMENTS, REPOSITORY, Project
from kit.real_miopen import RealLines, RealMiopen
from migrator.evidence.host import device

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=2000
)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=20)

gc.set_threshold(200_000)  # As the command does; the real DBs take twice as long otherwise.

REAL_DBS = REPOSITORY / os.environ.get("MIGRATOR_REAL_DBS", "../shared/data")

SLOW_FOLDERS = ("crash", "real")
ISOLATED_PREFIXES = ("GIT", "MIOPEN_", "HSA_", "ROC", "HIP_", "CUDA_", "MIGRATOR_")


def is_quick(config):
    """With no path, `pytest` runs the quick suite."""
    return config.args_source == pytest.Config.ArgsSource.TESTPATHS


def pytest_configure(config):
    default = "quick" if is_quick(config) else "seeded"
    settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", default))


def pytest_sessionstart(session):
    """Under PYTHONDONTWRITEBYTECODE, each program that a test starts would compile its source."""
    if not hasattr(session.config, "workerinput"):
        for folder in ("migrator", "tests/kit"):
            compileall.compile_dir(REPOSITORY / folder, quiet=2)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The quick suite is all but what is `slow`."""
    for item in items:
        if item.path.parent.name in SLOW_FOLDERS:
            item.add_marker("slow")
    if is_quick(config):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Not named after the test: errors show paths, so its words would pass for theirs."""
    return tmp_path_factory.mktemp("case")


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No test sees the developer's GPU, cache or git settings."""
    for name in list(os.environ):
        if name.startswith(ISOLATED_PREFIXES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MIGRATOR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    monkeypatch.setattr(device, "KFD_NODES", str(tmp_path / "kfd"))


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """What a sync is for shows only on the crash tests' disk, which has an `fsync` of its own."""
    monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture(autouse=True)
def _stand_ins_run_in_process(request, monkeypatch):
    if not request.node.get_closest_marker("real_processes"):
        monkeypatch.setattr("migrator.evidence.host.machine.run_process", in_process.run)


@pytest.fixture
def project(tmp_path):
    """An empty workspace."""
    return Project(tmp_path / "work")


@pytest.fixture
def gated(project):
    """A short gfx942130, and the element-count gate, which matches four of its entries."""
    return project.add_short_sample().add_shipped(ELEMENTS)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A mock gfx942 with 304 CUs, whose programs come first on the PATH."""
    mock = MockMachine(tmp_path / "machine")
    monkeypatch.setenv("PATH", f"{mock.folder}{os.pathsep}{os.environ['PATH']}")
    return mock


@pytest.fixture(scope="session")
def real():
    """The folder of real DBs and logs."""
    is_ci = bool(os.environ.get("CI"))
    need(REAL_DBS.is_dir(), "the real DBs; set MIGRATOR_REAL_DBS", is_required=is_ci)
    return REAL_DBS


@pytest.fixture(scope="session")
def lines(real):
    """The real gfx942 lines."""
    return RealLines(real / "gfx942")


@pytest.fixture
def miopen(monkeypatch):
    """Debian's MIOpen, on a stub device."""
    return RealMiopen(monkeypatch)
