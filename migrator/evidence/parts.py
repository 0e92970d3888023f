"""The parts of a MIOpen build. One that is missing rejects every entry of its solvers."""

import re

from migrator.support.refusal import Refusal, RefusalKind

# Formats 1 and 2 went by how a name starts, and took any other solver to need no part.
_GUESSES = {
    "CK": r"ConvHipImplicitGemm(3D)?(Group|F16F8F16)?(Fwd|Bwd|Wrw)Xdlops$|ConvDepthwiseFwd2D",
    "assembly": r"ConvAsm|.*Wino",
    "GEMM": r"[Gg]emm",
    "MLIR": r"ConvMlir",
}

_LOADER_WARNINGS = [
    re.compile(warning.replace(" ", r"\s+") + r"[^\r\n]{0,300}")
    for warning in (
        "CK grouped conv library not found",
        "Failed to resolve symbols in CK grouped conv library",
        "CK grouped conv API version mismatch",
    )
]


def guessed_part(solver: str) -> str:
    for part, pattern in _GUESSES.items():
        if re.match(pattern, solver):
            return part
    return "none"


def unloaded_part(log: str) -> Refusal | None:
    """MIOpen only warns when it cannot load CK, and carries on without it."""
    for pattern in _LOADER_WARNINGS:
        if warning := pattern.search(log):
            quoted = " ".join(warning[0].split())
            return Refusal(RefusalKind.UNSOUND_BUILD, f"the build could not load CK: {quoted}")
    return None
