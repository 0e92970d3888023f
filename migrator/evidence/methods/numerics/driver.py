"""MIOpenDriver: its command line for a find key, and what its output says of a solver."""

import re
from enum import Enum, auto
from typing import NamedTuple

from migrator.dbfiles.keys import Problem, parse_key


class Outcome(Enum):
    """What one run of the driver shows of the solver that it was to use."""

    VERIFIED = auto()
    WRONG_RESULT = auto()
    GPU_FAULT = auto()
    # It was not applicable, or did not compile.
    NEVER_RAN = auto()
    NO_VERDICT = auto()


class _Direction(NamedTuple):
    """A direction's `-F` mask, and the driver's names for it in a verdict and a launch error."""

    mask: int
    verdict: str
    launch: str


# By the driver's first argument, the types of x, w and y.
COMMANDS = {
    "conv": ("FP32", "FP32", "FP32"),
    "convfp16": ("FP16", "FP16", "FP16"),
    "convbfp16": ("BF16", "BF16", "BF16"),
    "convint8": ("INT8", "INT8", "INT32"),
    "convfp8": ("FP8", "FP8", "FP8"),
    "convbfp8": ("BF8", "BF8", "BF8"),
}
DIRECTIONS = {
    "F": _Direction(1, "Forward Convolution", "RunForwardGPU"),
    "B": _Direction(2, "Backward Convolution Data", "RunBackwardGPU"),
    "W": _Direction(4, "Backward Convolution Weights", "RunBackwardGPU"),
}
_SOLUTION = re.compile(r"Solution: [0-9]+/(\S+)")
_GPU_FAULT = "Memory access fault by GPU"
_NEVER_RAN = (
    "No suitable algorithm was found",
    "Failed cmd:",
    "Code object build failed",
    "Invalid value of MIOPEN_DEBUG_FIND_ONLY_SOLVER",
)
# The error that the driver reports where it has no result to compare.
_NO_RESULT = "FAILED: 1.79769e+308"


def key_type(command: str, direction: str) -> str:
    """How a key spells the types that this command runs."""
    types = COMMANDS[command] if direction == "F" else COMMANDS[command][::-1]
    return types[0] if len(set(types)) == 1 else "".join(types)


def driver_arguments(key: str) -> list[str] | None:
    """The driver always describes the forward convolution. None if it cannot reproduce the key."""
    problem = parse_key(key)
    if not problem or not _is_reproducible(key, problem):
        return None
    settings = problem.settings
    arguments = [name for name in COMMANDS if key_type(name, settings.direction) == settings.dtype]
    if not arguments:
        return None
    x = problem.x_size
    window = problem.shape.filter
    options: dict[str, object] = {
        "-n": problem.n,
        "-c": problem.c,
        "-H": x[-2],
        "-W": x[-1],
        "-k": problem.k,
    }
    options["-y"], options["-x"] = window[-2:]
    options["-p"], options["-q"] = settings.pad[-2:]
    options["-u"], options["-v"] = settings.stride[-2:]
    options["-l"], options["-j"] = settings.dilation[-2:]
    if problem.rank == 3:
        options["--spatial_dim"] = 3
        options["--in_d"] = x[0]
        options["--fil_d"] = window[0]
        options["--pad_d"] = settings.pad[0]
        options["--conv_stride_d"] = settings.stride[0]
        options["--dilation_d"] = settings.dilation[0]
    if set(settings.layouts) - {"NCHW", "NCDHW"}:
        layouts = settings.layouts if problem.is_forward else settings.layouts[::-1]
        options["--in_layout"], options["--fil_layout"], options["--out_layout"] = layouts
    options["-m"] = "conv"
    options["-g"] = settings.groups
    options["-F"] = DIRECTIONS[settings.direction].mask
    options["-t"] = 1
    for flag, value in options.items():
        arguments += [flag, str(value)]
    return arguments


def read_outcome(log: str, key: str, solver: str | None) -> Outcome:
    """The exit status is 0 after a wrong result too, so only the output counts.

    A solver that never ran gets the same `FAILED` verdict as a wrong one, but no `Solution:` line.
    """
    direction = _direction_of(log, key, solver)
    if not direction:
        return Outcome.NO_VERDICT
    if _GPU_FAULT in log:
        return Outcome.GPU_FAULT
    if not _SOLUTION.search(log):
        never_ran = any(sign in log for sign in _NEVER_RAN)
        return Outcome.NEVER_RAN if never_ran else Outcome.NO_VERDICT
    if f"{direction.launch}() FAILED" in log or _NO_RESULT in log:
        return Outcome.NO_VERDICT
    return _printed_verdict(log, direction)


def read_printed_outcome(log: str, key: str, solver: str | None) -> Outcome:
    """It takes any `FAILED` for a wrong result, whether or not the solver ran."""
    direction = _direction_of(log, key, solver)
    if not direction:
        return Outcome.NO_VERDICT
    if f"{direction.launch}() FAILED" in log:
        return Outcome.WRONG_RESULT
    return _printed_verdict(log, direction)


def _direction_of(log: str, key: str, solver: str | None) -> _Direction | None:
    """None unless the log can be about this key and solver."""
    problem = parse_key(key)
    if not problem or (solver and set(_SOLUTION.findall(log)) - {solver}):
        return None
    if "Looking for key " in log and f"Looking for key {key} " not in log:
        return None
    return DIRECTIONS[problem.settings.direction]


def _printed_verdict(log: str, direction: _Direction) -> Outcome:
    if f"{direction.verdict} FAILED" in log:
        return Outcome.WRONG_RESULT
    if f"{direction.verdict} Verifies OK" in log:
        return Outcome.VERIFIED
    return Outcome.NO_VERDICT


def _is_reproducible(key: str, problem: Problem) -> bool:
    settings = problem.settings
    if settings.bias or 0 in settings.stride:
        return False
    if key.partition("_")[2] not in ("", f"g{settings.groups}"):
        return False
    # The driver works out y itself.
    for axis, x in enumerate(problem.x_size):
        window = settings.dilation[axis] * (problem.shape.filter[axis] - 1) + 1
        y = (x + 2 * settings.pad[axis] - window) // settings.stride[axis] + 1
        if y != problem.y_size[axis]:
            return False
    return True
