"""MIOpenDriver: its command line for a find key, and the verdict that it prints."""

import re
from typing import Literal

from migrator.dbfiles.keys import Problem, parse_key

Outcome = Literal["verified", "failed"]

_COMMANDS = {
    "FP32": "conv",
    "FP16": "convfp16",
    "BF16": "convbfp16",
    "INT8": "convint8",
    "FP8": "convfp8",
    "BF8": "convbfp8",
}
# The -F mask, and how the driver names the direction in its verdict and in a launch error.
_DIRECTIONS = {
    "F": (1, "Forward Convolution", "RunForwardGPU"),
    "B": (2, "Backward Convolution Data", "RunBackwardGPU"),
    "W": (4, "Backward Convolution Weights", "RunBackwardGPU"),
}


def driver_arguments(key: str) -> list[str] | None:
    """The driver always describes the forward convolution. None where it cannot reproduce the key."""
    problem = parse_key(key)
    if not problem or not _is_reproducible(key, problem):
        return None
    settings, x, window = problem.settings, problem.x_size, problem.shape.filter
    options: dict[str, object] = {"-n": problem.n, "-c": problem.c, "-H": x[-2], "-W": x[-1], "-k": problem.k}
    for flags, values in {"yx": window, "pq": settings.pad, "uv": settings.stride, "lj": settings.dilation}.items():
        options |= {f"-{flag}": value for flag, value in zip(flags, values[-2:], strict=True)}
    if problem.rank == 3:
        options |= {"--spatial_dim": 3, "--in_d": x[0], "--fil_d": window[0], "--pad_d": settings.pad[0]}
        options |= {"--conv_stride_d": settings.stride[0], "--dilation_d": settings.dilation[0]}
    if set(settings.layouts) - {"NCHW", "NCDHW"}:
        layouts = settings.layouts if problem.is_forward else settings.layouts[::-1]
        options |= dict(zip(("--in_layout", "--fil_layout", "--out_layout"), layouts, strict=True))
    options |= {"-m": "conv", "-g": settings.groups, "-F": _DIRECTIONS[settings.direction][0], "-t": 1}
    return [_COMMANDS[settings.dtype], *(str(word) for option in options.items() for word in option)]


def read_outcome(log: str, key: str, solver: str | None) -> Outcome | None:
    """The exit status is 0 after a wrong result too, so only the printed verdict counts."""
    problem = parse_key(key)
    used = set(re.findall(r"Solution: [0-9]+/(\S+)", log))
    if not problem or (solver and used - {solver}):
        return None
    _, verdict, launch = _DIRECTIONS[problem.settings.direction]
    if f"{verdict} FAILED" in log or f"{launch}() FAILED" in log:
        return "failed"
    return "verified" if f"{verdict} Verifies OK" in log else None


def _is_reproducible(key: str, problem: Problem) -> bool:
    settings = problem.settings
    suffix = key.partition("_")[2]
    if settings.dtype not in _COMMANDS or settings.bias or suffix not in ("", f"g{settings.groups}"):
        return False
    axes = zip(problem.x_size, problem.shape.filter, settings.pad, settings.stride, settings.dilation, strict=True)
    return 0 not in settings.stride and problem.y_size == tuple(
        (x + 2 * pad - dilation * (window - 1) - 1) // stride + 1 for x, window, pad, stride, dilation in axes
    )
