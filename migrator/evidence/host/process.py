"""One child process: how it is watched, and how it is stopped with all that it started."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from threading import Event
from typing import IO, NamedTuple

from migrator.support.parallel import in_background

_WATCH_SECONDS = 0.02
_GRACE_SECONDS = 5

# Its second `read` ends only when this process has died, and so closed the pipe.
_WATCHDOG = f"""
read group || exit
read nothing
kill -s TERM -- -$group
for second in $(seq {_GRACE_SECONDS}); do
    sleep 1
    kill -s 0 -- -$group || exit
done
kill -s KILL -- -$group
"""


class Ending(NamedTuple):
    """How a process ended. There is no exit code after a time-out or a flood."""

    exit_code: int | None
    flooded: bool


class Output(NamedTuple):
    """The files that a process writes to, and the size past which that is a flood.

    The first takes its standard output, and the second its errors. It opens any other itself.
    """

    files: Sequence[IO[bytes]]
    limit: int

    def flooded_files(self) -> list[IO[bytes]]:
        return [file for file in self.files if os.fstat(file.fileno()).st_size > self.limit]

    def discard_flood(self) -> None:
        """One byte too many stays, to show that there was more."""
        for file in self.flooded_files():
            file.truncate(self.limit + 1)


def run_process(
    command: Sequence[str],
    output: Output,
    seconds: float,
    environment: Mapping[str, str] | None = None,
    *,
    is_brief: bool = False,
    stopping: Event | None = None,
) -> Ending:
    """Run a command. However this returns or raises, its process group is gone.

    A brief one ends by itself, so it needs no watchdog, which costs a fork of this whole process.
    `stopping` ends it as a time-out does, for a thread that no signal reaches.
    """
    is_guarded = Event()

    def start() -> subprocess.Popen[bytes]:
        is_guarded.wait()
        return subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output.files[0],
            stderr=output.files[1],
            start_new_session=True,
            preexec_fn=report_group,
        )

    with nullcontext() if is_brief else _watchdog() as report_group:
        # Signals interrupt only the main thread. One inside `Popen` would orphan the child.
        starting = in_background(start)
        try:
            is_guarded.set()
            return _watch(starting.result(), output, seconds, stopping or Event())
        finally:
            if is_guarded.is_set() and not starting.exception():
                _stop(starting.result(), output)
                starting.result().wait()
                output.discard_flood()


def _watch(
    process: subprocess.Popen[bytes], output: Output, seconds: float, stopping: Event
) -> Ending:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_WATCH_SECONDS)
        if output.flooded_files():
            return Ending(None, flooded=True)
        if process.returncode is not None or time.monotonic() > deadline or stopping.is_set():
            return Ending(process.returncode, flooded=False)


if sys.platform == "win32":

    @contextmanager
    def _watchdog() -> Iterator[Callable[[], object] | None]:
        yield None

    def _stop(process: subprocess.Popen[bytes], output: Output) -> None:
        process.kill()

else:

    @contextmanager
    def _watchdog() -> Iterator[Callable[[], object] | None]:
        """A process that stops a child's group, should this one get SIGKILL.

        The child calls what is yielded before its program starts, so it never runs unwatched.
        """
        with subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as watchdog:
            assert watchdog.stdin
            pipe = watchdog.stdin.fileno()
            try:
                yield lambda: os.write(pipe, b"%d\n" % os.getpgrp())
            finally:
                watchdog.kill()

    def _stop(process: subprocess.Popen[bytes], output: Output) -> None:
        # SIGTERM first, and time to act on it: `srun` and `docker run` pass it on to their jobs.
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            is_alive = _signal_group(process, signal.SIGTERM)
            while is_alive and time.monotonic() < deadline:
                output.discard_flood()
                time.sleep(_WATCH_SECONDS)
                process.poll()  # Until it is reaped, it still counts as one of the group.
                is_alive = _signal_group(process, 0)
        finally:
            _signal_group(process, signal.SIGKILL)

    def _signal_group(process: subprocess.Popen[bytes], number: int) -> bool:
        """Whether there was anyone left to signal."""
        try:
            os.killpg(process.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True
