"""StaticFDBSync's failure messages. The numbers are those of its checks, in the order that it makes them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

UNKNOWN_KIND = 0
UNKNOWN_SOLVER = 4
WRONG_WORKSPACE = 12
WHOLE_RUN = 99
CALLS_FOR_REMOVAL = frozenset({UNKNOWN_SOLVER, 6, 8, 9})

CHECK_NAMES = {
    UNKNOWN_KIND: "unknown kind of failure",
    1: "unreadable key",
    2: "ill-formed item",
    3: "solver repeated in the perf-db",
    UNKNOWN_SOLVER: "unknown solver",
    6: "not applicable",
    7: "no perf entry",
    8: "invalid perf config",
    9: "invalid solution",
    10: "perf entry of a solver that is not tunable",
    11: "unreadable find value",
    WRONG_WORKSPACE: "wrong workspace",
    13: "kernel not in the kernel db",
    WHOLE_RUN: "the whole run failed",
}

_FIELDS = {
    "K": r"\s*(?P<key>[^\s,:]{1,999})",
    "S": r"\s*(?P<solver>[^\s,:;]{1,999})",
    # A pasted log may be wrapped inside a config. The next message or marker ends the search.
    "C": r"(?P<config>(?:[^fp]{1,999}+|f(?!db-key:)|p(?!db-select-query:)){0,999}+)",
    "T": r"\s*(?P<text>[^\r\n]{0,999})",
}
_MESSAGES = [
    (1, r"Failed to parse FDB key:[0-9]*:Parsed Key:{T}"),
    (2, r"Ill formed value:{T}"),
    (3, r"Duplicate ID(?: in perf DB)?:{S}; key:\s*(?P<text>\S{{1,999}})"),
    (UNKNOWN_SOLVER, r"INVALID_SOLVER_ID_0, val\.solver_id {S}"),
    (6, r"Solver is not applicable fdb-key:{K},? Solver:{S}"),
    (7, r"PDB entry does not exist for tunable fdb-key:{K}: solver{S}"),
    (8, r"Invalid perf config found fdb-key:{K},? Solver:{S}(?::{C}pdb-select-query:)?"),
    (9, r"Invalid solution fdb-key:{K},? Solver:{S}"),
    (10, r"Non-Tunable solver found in PDB{S}"),
    (11, r"Ill-formed find-db value fdb-key:{K},? Solver:{S}"),
    (WRONG_WORKSPACE, r"Wrong workspace fdb-key:{K},? Solver:{S}"),
    (13, r"KDB entry not found for fdb-key:{K},? Solver:{S}"),
    (WHOLE_RUN, r"(?P<text>Db file does not exist|Aborting test due to empty|Multi-threading error)"),
    (WHOLE_RUN, r"(?P<text>DB does not have any entries)"),
    # What clean mode logs in place of a failure.
    (6, r"Inapplicable solver found fdb-key:{K}, pdb-key:\S{{0,999}} solver:{S}"),
    (8, r"Invalid perf config found fdb-key:{K}(?:, pdb-key:\S{{0,999}} solver:|: solver){S}"),
    (WRONG_WORKSPACE, r"Wrong workspace found fdb-key:{K}, solver:{S}"),
]
_PATTERNS = [(check, re.compile(text.replace(" ", r"\s+").format(**_FIELDS))) for check, text in _MESSAGES]


class Failure(NamedTuple):
    """Some messages name no key, or no solver. `text` is whatever else identifies the failure."""

    check: int
    key: str = ""
    solver: str = ""
    text: str = ""
    config: str = ""

    @property
    def identity(self) -> "Failure":
        """What makes it the same failure in another run. A repeated solver stays repeated when renamed."""
        return Failure(self.check, self.key, "" if self.check == 3 else self.solver, self.text)

    def __str__(self) -> str:
        subject = " on ".join(filter(None, (self.solver, self.key or self.text)))
        return f"{subject} ({CHECK_NAMES[self.check]})"


def find_failures(text: str) -> Iterator[tuple[int, Failure]]:
    """Each message and its position. Threads interleave their output, so a message may start anywhere."""
    for check, pattern in _PATTERNS:
        for match in pattern.finditer(text):
            yield match.start(), _failure(check, match)


def read_failure(message: str) -> Failure:
    """One failure from a JSON or XML report."""
    for check, pattern in _PATTERNS:
        if match := pattern.search(message):
            return _failure(check, match)
    return Failure(UNKNOWN_KIND, text=" ".join(message.split())[:200])


def _failure(check: int, match: re.Match[str]) -> Failure:
    return Failure(check, **{name: " ".join(text.split()) for name, text in match.groupdict().items() if text})
