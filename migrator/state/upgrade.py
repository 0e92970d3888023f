"""All that is known of the earlier formats of events and receipts.

Their files load as today's. Other code sees only which rules a file *predates*, since what was
applied is judged by the rules that were recorded with it.
"""

import re
from enum import Enum, auto


class Rule(Enum):
    """A rule of evidence that the first format did not have."""

    # A receipt counts every solver's entries, and a solver with no other entries needs a control.
    CONTROLS = auto()
    # A log which says that a part did not load is no evidence.
    PARTS_LOADED = auto()
    # What a migration writes is of a solver that the test examines.
    TARGET_EXAMINED = auto()
    # A wrong result counts only if the solver ran.
    SOLVER_RAN = auto()
    # Changes that were tested only together are made together, entry by entry.
    MADE_TOGETHER = auto()
    # A relaxation is in force only once its entries have passed.
    RELAXATION_TESTED = auto()
    # A solver's part is known, and not guessed from its name.
    KNOWN_PARTS = auto()
    # A receipt lists the entries that share a config which is written.
    SHARED_CONFIGS = auto()


Rules = frozenset[Rule]

_ADDED_IN_3 = frozenset({Rule.KNOWN_PARTS, Rule.SHARED_CONFIGS})
_PREDATED = {1: frozenset(Rule), 2: _ADDED_IN_3}
_GUESSES = {
    "CK": r"ConvHipImplicitGemm(3D)?(Group|F16F8F16)?(Fwd|Bwd|Wrw)Xdlops$|ConvDepthwiseFwd2D",
    "assembly": r"ConvAsm|.*Wino",
    "GEMM": r"[Gg]emm",
    "MLIR": r"ConvMlir",
}


def predated_by(format: int) -> Rules:
    return _PREDATED.get(format, frozenset())


def not_asked_of(receipt_format: int, event_format: int) -> Rules:
    """The rules that a receipt did not have to meet when an event cited it."""
    rules = predated_by(receipt_format)
    # Parts come from the policy, which the event holds.
    if Rule.KNOWN_PARTS not in predated_by(event_format):
        return rules - {Rule.KNOWN_PARTS}
    return rules


def guessed_part(solver: str) -> str:
    for part, pattern in _GUESSES.items():
        if re.match(pattern, solver):
            return part
    return "none"


def whole_counts(format: int, stored: dict[str, int], of_parent: dict[str, int]) -> dict[str, int]:
    """An event's `waiting`. Since format 2, only what differs from its parent's is stored."""
    if format == 1:
        return stored
    if not stored:
        return of_parent
    return {checksum: count for checksum, count in (of_parent | stored).items() if count}
