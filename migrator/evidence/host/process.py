"""One child process: how it is watched, and how it is stopped with all that it started."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

_WATCH_SECONDS = 0.02
_GRACE_SECONDS = 5


class Ending(NamedTuple):
    """How a process ended. There is no exit code after a time-out or a flood."""

    exit_code: int | None
    flooded: bool


def run_process(
    command: Sequence[str],
    environment: Mapping[str, str] | None,
    output: IO[bytes],
    errors: int,
    seconds: float,
    output_limit: int,
) -> Ending:
    deadline = time.monotonic() + seconds
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=errors,
        start_new_session=True,
    ) as process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_WATCH_SECONDS)
                if os.fstat(output.fileno()).st_size > output_limit:
                    return Ending(None, flooded=True)
                if process.returncode is not None or time.monotonic() > deadline:
                    return Ending(process.returncode, flooded=False)
        finally:
            if process.poll() is None:
                _stop(process)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        process.kill()
        return
    # SIGTERM first, which `srun` and `docker run` pass on to their jobs.
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
