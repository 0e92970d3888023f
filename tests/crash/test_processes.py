"""Stopping a test: by a time-out, a flood or a signal. Every process here is real."""

import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import time

import pytest

from kit.project import MIGRATE
from migrator.evidence.host import process
from migrator.evidence.host.machine import Ending, Machine

pytestmark = pytest.mark.real_processes

PATIENCE_SECONDS = 30
LIMIT = 100_000


class Lifeline:
    """A pipe that a test's processes hold open, so its end of file shows that all are gone."""

    def __init__(self, path):
        os.mkfifo(path)
        self._reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.hold = f"exec 9> {path}; echo >&9"

    def wait_until_held(self):
        assert select.select([self._reader], [], [], PATIENCE_SECONDS)[0]

    def is_released(self, seconds=5):
        while select.select([self._reader], [], [], seconds)[0]:
            if not os.read(self._reader, 100):
                return True
        return False

    def close(self):
        os.close(self._reader)


@pytest.fixture
def lifeline(tmp_path):
    pipe = Lifeline(tmp_path / "lifeline")
    yield pipe
    pipe.close()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def start_verify(gated, machine, lifeline, scratch):
    """Starts the command, and waits until its test runs. By default that hangs, with a child."""
    started = []

    def start(body="sleep 60 & wait", ignored=(), stderr=subprocess.PIPE, flags=()):
        def set_signals():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            for number in ignored:
                signal.signal(number, signal.SIG_IGN)

        gtest = machine.script("slow_gtest", f"{lifeline.hold}\n{body}")
        command = subprocess.Popen(
            [*MIGRATE, "verify", "--gtest", gtest, "--scratch", scratch, *flags],
            cwd=gated.root,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            text=True,
            preexec_fn=set_signals,
        )
        started.append(command)
        lifeline.wait_until_held()
        assert list(scratch.iterdir())
        return command

    yield start
    for command in started:
        with command:
            command.kill()


def shell(script, log, seconds=PATIENCE_SECONDS, launcher=None):
    return Machine(launcher).run(["sh", "-c", script], {}, log, seconds, LIMIT)


def wait_for(path):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_run_gives_its_exit_code_and_both_streams(log):
    assert shell("echo out; echo err >&2; exit 3", log) == Ending(3, flooded=False)
    assert log.read_text() == "out\nerr\n"


def test_a_log_may_reach_the_limit_but_not_pass_it(log):
    assert shell(f"head -c {LIMIT} /dev/zero", log) == Ending(0, flooded=False)
    assert shell(f"head -c {LIMIT + 1} /dev/zero", log) == Ending(None, flooded=True)


@pytest.mark.parametrize("launcher", [None, "env"])
def test_a_flood_is_stopped(log, lifeline, launcher):
    ending = shell(f"{lifeline.hold}; echo first; exec yes", log, launcher=launcher)
    assert ending == Ending(None, flooded=True)
    assert lifeline.is_released()
    assert log.stat().st_size == LIMIT + 1
    assert log.read_text().startswith("first\ny\n")


@pytest.mark.parametrize("child", ["yes", "sleep 60"])
def test_a_child_that_ignores_sigterm_is_killed(log, lifeline, monkeypatch, child):
    monkeypatch.setattr(process, "_GRACE_SECONDS", 0.2)
    ending = shell(f"{lifeline.hold}; (trap '' TERM; {child}) & wait", log, seconds=1)
    assert ending == Ending(None, flooded=child == "yes")
    assert lifeline.is_released()


def test_a_launcher_inside_a_script_has_time_to_end_its_job(log):
    launcher = "trap 'sleep 0.3; echo job cancelled; exit' TERM; sleep 60 & wait"
    assert shell(f"({launcher}) & wait", log, seconds=1) == Ending(None, flooded=False)
    assert log.read_text() == "job cancelled\n"


def test_what_a_finished_test_left_running_is_stopped(log, lifeline):
    assert shell(f"{lifeline.hold}; sleep 60 &", log) == Ending(0, flooded=False)
    assert lifeline.is_released()


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (signal.SIGINT, (130, "Interrupted.")),
        (signal.SIGTERM, (143, "Stopped by SIGTERM.")),
        (signal.SIGHUP, (129, "Stopped by SIGHUP.")),
    ],
)
def test_a_signal_stops_and_cleans_up(gated, start_verify, lifeline, scratch, number, expected):
    command = start_verify()
    command.send_signal(number)
    _, errors = command.communicate(timeout=PATIENCE_SECONDS)
    assert (command.returncode, errors.strip()) == expected
    assert lifeline.is_released()
    assert list(scratch.iterdir()) == []
    assert gated.state("receipts/*") == []


@pytest.mark.parametrize("body", ["sleep 60 & wait", "trap '' TERM; sleep 60 & wait"])
@pytest.mark.parametrize("flags", [[], ["--launcher", "env"]])
def test_sigkill_stops_the_test_and_the_next_run_cleans_up(
    gated, machine, start_verify, lifeline, scratch, body, flags
):
    command = start_verify(body, flags=flags)
    command.kill()
    assert lifeline.is_released(PATIENCE_SECONDS)
    assert list(scratch.iterdir())
    gated.verify(machine, "--scratch", scratch)
    assert list(scratch.iterdir()) == []


def test_only_a_dead_runs_own_folder_is_cleared(
    gated, machine, start_verify, scratch, tmp_path, monkeypatch
):
    command = start_verify()
    (live,) = scratch.iterdir()
    shutil.copytree(live, scratch / f"{live.name}-saved")
    (scratch / "migrate-verify-notes").mkdir()
    (scratch / "migrate-verify-file").touch()
    (scratch / "migrate-verify-link").symlink_to(tmp_path)
    everything = set(scratch.rglob("*"))
    gated.verify(machine, "--scratch", scratch)
    assert set(scratch.rglob("*")) == everything

    command.kill()
    command.wait()
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("socket.gethostname", lambda: "another-node")
        gated.verify(machine, "--scratch", scratch)
    assert set(scratch.rglob("*")) == everything
    gated.verify(machine, "--scratch", scratch)
    assert set(scratch.rglob("*")) == {p for p in everything if not p.is_relative_to(live)}


def test_a_second_signal_does_not_cut_the_clean_up_short(start_verify, scratch, tmp_path):
    trap = "trap 'touch stopping; sleep 0.5; touch stopped; exit' TERM"
    command = start_verify(f"cd {tmp_path}; {trap}; touch ready; sleep 60 & wait")
    wait_for(tmp_path / "ready")
    command.send_signal(signal.SIGTERM)
    wait_for(tmp_path / "stopping")
    command.send_signal(signal.SIGHUP)
    assert command.wait(PATIENCE_SECONDS) == 143
    assert (tmp_path / "stopped").exists()
    assert list(scratch.iterdir()) == []


def test_a_hang_up_with_the_terminal_gone(start_verify, lifeline, scratch):
    window, terminal = pty.openpty()
    command = start_verify(stderr=terminal)
    os.close(terminal)
    os.close(window)
    command.send_signal(signal.SIGHUP)
    assert command.wait(PATIENCE_SECONDS) == 129
    assert lifeline.is_released()
    assert list(scratch.iterdir()) == []


def test_under_nohup_a_hang_up_changes_nothing(gated, machine, start_verify, tmp_path):
    gate = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    command = start_verify(f'{gate}; exec {machine.gtest} "$@"', ignored=[signal.SIGHUP])
    command.send_signal(signal.SIGHUP)
    (tmp_path / "go").touch()
    assert command.wait(PATIENCE_SECONDS) == 0
    assert len(gated.state("receipts/*")) == 1


def test_the_python_api_installs_no_handler(gated, machine):
    program = (
        "import signal, sys\n"
        "signal.signal = None\n"
        "import migrator\n"
        "assert migrator.verify(migrator.open_workspace('.'), gtest=sys.argv[1]).confirmed\n"
    )
    done = subprocess.run([sys.executable, "-c", program, machine.gtest], cwd=gated.root)
    assert done.returncode == 0
