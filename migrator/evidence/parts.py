"""The parts of a MIOpen build. One that is missing rejects every entry of its solvers."""

import re

from migrator.support.refusal import Refusal, RefusalKind

_LOADER_WARNINGS = [
    re.compile(warning.replace(" ", r"\s+") + r"[^\r\n]{0,300}")
    for warning in (
        "CK grouped conv library not found",
        "Failed to resolve symbols in CK grouped conv library",
        "CK grouped conv API version mismatch",
    )
]


def unloaded_part(log: str) -> Refusal | None:
    """MIOpen only warns when it cannot load CK, and carries on without it."""
    for pattern in _LOADER_WARNINGS:
        if warning := pattern.search(log):
            quoted = " ".join(warning[0].split())
            return Refusal(RefusalKind.UNSOUND_BUILD, f"the build could not load CK: {quoted}")
    return None
