"""Every write ends wholly old or wholly new, whatever stops it and wherever."""

import errno
import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from itertools import count

import pytest

import migrator
from kit.faulty_disk import FaultyDisk, Killed
from kit.project import MIGRATE, find_line, key, op, perf_line
from migrator.commands import verify
from migrator.engine import context
from migrator.evidence.runner import Runner
from migrator.state import disk, journal, lock

FIND = find_line(key(1), A=1, B=2)
PERF = perf_line(key(1), A="x", B="y")
APPLY = ["apply", "--all"]
DYING_COMMAND = """
import itertools, os, signal, sys
from migrator.cli.main import main
from migrator.state import disk

last = int(sys.argv.pop())
renames = itertools.count(1)
rename = disk.rename

def dying(*paths):
    rename(*paths)
    if next(renames) == last:
        os.kill(os.getpid(), signal.SIGKILL)

disk.rename = dying
main()
"""


@pytest.fixture
def ready(project, machine):
    project.write(FIND, PERF).migration("0001_a", op(solvers="A"))
    project.verify(machine.build({6: "solver == 'A'"}))
    return project


@pytest.fixture(params=["apply", "revert", "adopt", "verify"])
def command(request, project, machine, monkeypatch):
    """A command that has something to write."""
    project.write_plain(FIND, PERF).migration("0001_a", op(solvers="A"))
    machine.build({6: "solver == 'A'"})
    if request.param == "verify":
        # The runs come before any write, so the first ones serve every crash.
        monkeypatch.setattr(Runner, "run", called_once(Runner.run))
        monkeypatch.setattr(verify, "probe_device", called_once(verify.probe_device))
        return ["verify", "--gtest", machine.gtest]
    project.verify(machine)
    if request.param == "apply":
        return APPLY
    project(*APPLY)
    if request.param == "revert":
        return ["revert", "0001", "--all"]
    project.write(FIND, PERF)
    return ["adopt", "--all"]


def called_once(function):
    results = []

    def first_result(*arguments):
        if not results:
            results.append(function(*arguments))
        return results[0]

    return first_result


def outcome(project):
    """The DB's texts and every file's name, less the times and random parts."""
    names = [re.sub(r"\d{8}T\d{6}|-[0-9a-f]{8,12}\b", "", name) for name in project.snapshot()]
    return project.texts(), sorted(names)


class Experiment:
    """One command, run again and again with a fault at each of its file operations."""

    def __init__(self, project, command, monkeypatch):
        self.project = project
        self._monkeypatch = monkeypatch
        self.start = self.save("start")
        self.old = outcome(project)
        project(*command)
        self.new = outcome(project)
        assert self.old != self.new

    def save(self, name):
        copy = self.project.root.with_name(name)
        shutil.rmtree(copy, ignore_errors=True)
        return shutil.copytree(self.project.root, copy)

    def strike(self, state, command, fault, at):
        shutil.rmtree(self.project.root)
        shutil.copytree(state, self.project.root, copy_function=shutil.copyfile)
        with self._monkeypatch.context() as patch:
            faulty = FaultyDisk(patch, fault, at)
            faulty.code = None
            with suppress(Killed):
                faulty.code = self.project(*command, code=None).code
        return faulty

    def each_strike(self, state, command, fault):
        for at in count():
            if not (faulty := self.strike(state, command, fault, at)).struck:
                return
            yield at, faulty

    def settled(self):
        self.project("history")
        found = outcome(self.project)
        assert found in (self.old, self.new)
        return "old" if found == self.old else "new"


@pytest.mark.parametrize(("fault", "code"), [("kill", None), ("full disk", 1), ("Ctrl-C", 130)])
def test_a_fault_at_any_file_operation(project, command, monkeypatch, fault, code):
    experiment = Experiment(project, command, monkeypatch)
    endings = []
    for _, faulty in experiment.each_strike(experiment.start, command, fault):
        assert faulty.code == code
        endings.append(experiment.settled())
    assert endings == sorted(endings, reverse=True), "there is one commit point"
    assert set(endings) == {"old", "new"}


def test_a_second_crash_during_recovery(project, command, monkeypatch):
    experiment = Experiment(project, command, monkeypatch)
    for _ in experiment.each_strike(experiment.start, command, "kill"):
        crashed = experiment.save("crashed")
        ending = experiment.settled()
        for _ in experiment.each_strike(crashed, ["history"], "kill"):
            assert experiment.settled() == ending


def test_losing_what_was_not_synced(project, command, monkeypatch):
    experiment = Experiment(project, command, monkeypatch)
    for at, first in experiment.each_strike(experiment.start, command, "kill"):
        everything = range(first.unsynced)
        only_one = [{n} for n in everything]
        all_but_one = [set(everything) - {n} for n in everything]
        for lost in [everything, *only_one, *all_but_one]:
            experiment.strike(experiment.start, command, "kill", at).lose_power(lost)
            experiment.settled()
    finished = experiment.strike(experiment.start, command, "kill", 10**6)
    finished.lose_power(range(finished.unsynced))
    assert experiment.settled() == "new"


@pytest.mark.parametrize("fault", ["kill", "full disk", "Ctrl-C"])
def test_the_merge_driver_writes_whole_or_not_at_all(project, monkeypatch, fault):
    sides = {"base": find_line(key(1), A=1, B=2, C=3), "ours": find_line(key(1), B=2, C=3)}
    sides["theirs"] = find_line(key(1), A=1, C=3)
    command = ["git-merge", *(project.root / name for name in sides), "gfx942130.HIP.fdb.txt"]
    for at in count():
        for name, text in sides.items():
            (project.root / name).write_text(text)
        with monkeypatch.context() as patch, suppress(Killed):
            faulty = FaultyDisk(patch, fault, at)
            project(*command, code=None)
        faulty.lose_power(range(faulty.unsynced) if faulty.struck else ())
        assert (project.root / "ours").read_text() in (sides["ours"], find_line(key(1), C=3))
        project(*command)
        assert sorted(project.snapshot()) == ["base", "migrate.toml", "ours", "theirs"]
        if not faulty.struck:
            break


def apply_killed_after(project, renames):
    """A real `kill -9`. The first rename publishes the journal, and the next two are the DB's."""
    command = [sys.executable, "-c", DYING_COMMAND, *APPLY, str(renames)]
    assert subprocess.run(command, cwd=project.root).returncode == -signal.SIGKILL


def test_after_kill_9_a_reader_finishes_the_write_before_it_reports(ready):
    assert ready.status()["state"] == "verified"
    apply_killed_after(ready, 2)
    assert ready.texts() == (find_line(key(1), B=2), PERF)
    assert "Finished" in ready("status").err
    assert ready.status()["state"] == "applied"
    ready("check", "--strict")


@pytest.mark.parametrize("renames", [1, 2, 4])
def test_recovery_does_not_overwrite_a_git_checkout(ready, renames):
    before = ready.commit().snapshot()
    apply_killed_after(ready, renames)
    ready.git("checkout", "--", ".")
    assert "Dropped" in ready("status").err
    assert ready.snapshot() == before


def test_recovery_refuses_a_file_that_is_neither_old_nor_new(ready):
    apply_killed_after(ready, 1)
    ready.write(perf="from another branch\n")
    assert "gfx942130.db.txt" in ready.rejects("status")
    (ready.dbs / journal.JOURNAL_NAME).unlink()
    ready("status")
    assert ready.read() == FIND
    assert not list(ready.dbs.rglob("*.tmp"))


def test_a_read_only_folder_leaves_everything_as_it_was(ready, monkeypatch):
    before = ready.snapshot()
    ready.dbs.chmod(0o555)
    # Permissions do not bind root.
    monkeypatch.setattr(os, "access", lambda path, mode: bool(os.stat(path).st_mode & 0o200))
    assert "undone" in ready(*APPLY, code=1).err
    ready.dbs.chmod(0o755)
    assert ready.snapshot() == before


def test_a_file_edited_while_apply_runs_is_not_overwritten(ready, monkeypatch):
    create = disk.create

    def create_and_edit(*arguments):
        create(*arguments)
        ready.write(perf="edited\n")

    monkeypatch.setattr(disk, "create", create_and_edit)
    assert "gfx942130.db.txt" in ready(*APPLY, code=1).err
    assert ready.texts() == (FIND, "edited\n")


def test_of_two_applies_at_once_one_works_and_the_other_waits(ready):
    with journal.exclusive(migrator.open_workspace(ready.root)):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        both = [subprocess.Popen([*MIGRATE, *APPLY], cwd=ready.root, **pipes) for _ in range(2)]
        for process in both:
            assert "Waiting" in process.stderr.readline()
    for process in both:
        process.communicate()
        assert process.returncode == 0
    assert ready.read() == find_line(key(1), B=2)
    assert len(ready.state("ledger/*")) == 1


def test_where_a_folder_cannot_be_locked_a_file_is(tmp_path, monkeypatch):
    flock = fcntl.flock
    order = []

    def as_on_nfs(descriptor, how):
        if os.path.isdir(descriptor):
            raise OSError(errno.EBADF, "Bad file descriptor")
        flock(descriptor, how)

    def second():
        with lock.locked(tmp_path, waiting.set):
            order.append("second")

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    waiting = threading.Event()
    thread = threading.Thread(target=second)
    with lock.locked(tmp_path, pytest.fail):
        thread.start()
        assert waiting.wait(30)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_a_reader_that_overlaps_a_write_reads_again(ready, monkeypatch):
    read_bytes = context.read_bytes
    write = called_once(lambda: ready.spawn(*APPLY, check=True))

    def racing(*arguments):
        data = read_bytes(*arguments)
        write()
        return data

    monkeypatch.setattr(context, "read_bytes", racing)
    (db,) = ready("status", "--json").json["dbs"]
    assert (db["drift"], db["migrations"][0]["state"]) == (False, "applied")


@pytest.mark.parametrize(
    ("area", "path"), [("state", "../../escaped"), ("state", "gfx1/../../x"), ("dbs", "/escaped")]
)
def test_a_journal_cannot_lead_a_write_elsewhere(ready, area, path):
    entry = {"area": area, "path": path, "old": None, "new": "0"}
    (ready.dbs / journal.JOURNAL_NAME).write_text(json.dumps({"format": 1, "files": [entry]}))
    assert "damaged" in ready.rejects("status")


@pytest.mark.parametrize(
    "link", ["state", "state/gfx942130", "state/gfx942130/ledger", "gfx942130.db.txt.bz2"]
)
def test_a_link_cannot_lead_a_write_elsewhere(ready, tmp_path, link):
    (ready.dbs / "state/gfx942130/ledger").mkdir()
    outside = (ready.dbs / link).rename(tmp_path / "outside")
    (ready.dbs / link).symlink_to(outside)
    listing = sorted(outside.rglob("*"))
    assert "symbolic" in ready.rejects(*APPLY)
    assert sorted(outside.rglob("*")) == listing
