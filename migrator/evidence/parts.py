"""The parts of a MIOpen build. One that is missing rejects every entry of its solvers."""

import re
from typing import NamedTuple

from migrator.support.refusal import Refusal, RefusalKind


class Part(NamedTuple):
    """A family of solvers that stand or fall together, and what they need of the build."""

    name: str
    solvers: re.Pattern[str]
    needs: str = ""


CK = Part(
    "CK",
    re.compile(
        r"ConvHipImplicitGemm(?:3D)?(?:Group|F16F8F16)?(?:Fwd|Bwd|Wrw)Xdlops$|ConvDepthwiseFwd2D"
    ),
    "its own CK library, libMIOpenCKGroupedConv",
)
ASSEMBLY = Part("assembly", re.compile(r"ConvAsm|.*Wino"), "an assembler")
GEMM = Part("GEMM", re.compile(r"[Gg]emm"), "rocBLAS")
MLIR = Part("MLIR", re.compile(r"ConvMlir"), "rocMLIR")
REST = Part("general", re.compile(""))

_LOADER_WARNINGS = [
    re.compile(warning.replace(" ", r"\s+") + r"[^\r\n]{0,300}")
    for warning in (
        "CK grouped conv library not found",
        "Failed to resolve symbols in CK grouped conv library",
        "CK grouped conv API version mismatch",
    )
]


def part_of(solver: str) -> Part:
    return next(part for part in (CK, ASSEMBLY, GEMM, MLIR, REST) if part.solvers.match(solver))


def unloaded_part(log: str) -> Refusal | None:
    """MIOpen only warns when it cannot load CK, and carries on without it."""
    for pattern in _LOADER_WARNINGS:
        if warning := pattern.search(log):
            quoted = " ".join(warning[0].split())
            return Refusal(RefusalKind.UNSOUND_BUILD, f"the build could not load CK: {quoted}")
    return None
