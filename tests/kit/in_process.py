"""The stand-in and the simulator, run inside the test's own process.

Starting Python for them would be most of the cost of a `verify`. Only a direct call comes here.
Behind a launcher or a script, in a spawned command, and where it must hang, each is a real process.
"""

import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from threading import Lock
from unittest.mock import patch

from kit import stand_in
from migrator.evidence.host.process import Ending, run_process
from migrator.sample import simulator
from migrator.support.python import module_command

_SIMULATOR = list(module_command(simulator.__name__))
_ONE_AT_A_TIME = Lock()
_NAME_PROBES = (["uname", "-n"], ["id", "-un"])


def run(command, output, seconds, environment=None, **options):
    """Takes the place of `run_process`."""
    command = list(command)
    if command[: len(_SIMULATOR)] == _SIMULATOR:
        return _call(simulator.main, command[len(_SIMULATOR) :], output, environment)
    if _is_stand_in(command[0]):
        folder = Path(command[0]).parent
        if stand_in.settings(folder).get("mode") != "hang":
            return _call(stand_in.main, [str(folder), *command[1:]], output, environment)
    if command[0] in ("ldd", "readelf") and _is_stand_in(command[-1]):
        return Ending(1, flooded=False)  # As both do for any script.
    if command in _NAME_PROBES:
        output.files[0].write(_printed_once(shutil.which(command[0]), command[1]))
        return Ending(0, flooded=False)
    return run_process(command, output, seconds, environment, **options)


@cache
def _printed_once(program, flag):
    return subprocess.check_output([program, flag])


def _is_stand_in(path):
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(100).startswith(f"#!/bin/sh\n{stand_in.MARK}\n".encode())


def _call(main, arguments, output, environment):
    printed = io.StringIO()
    with (
        _ONE_AT_A_TIME,
        patch.object(os, "environ", dict(environment or os.environ)),
        patch.object(sys, "argv", ["program", *arguments]),
        redirect_stdout(printed),
        redirect_stderr(printed),
    ):
        try:
            exit_code = main()
        except SystemExit as ending:
            exit_code = ending.code
    output.files[0].write(printed.getvalue().encode())
    output.files[0].flush()
    return Ending(exit_code, flooded=False)
