"""StaticFDBSync's checks, and the messages by which it reports a failure."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from sys import intern
from typing import NamedTuple

from attrs import Factory, frozen

from migrator.changes.changeset import Action, KeyAndSolver
from migrator.dbfiles.keys import perf_key_of


class Check(IntEnum):
    """One of the test's checks, numbered in the order in which it makes them."""

    UNKNOWN_KIND = 0
    UNREADABLE_KEY = 1
    ILL_FORMED_ITEM = 2
    REPEATED_SOLVER = 3
    UNKNOWN_SOLVER = 4
    NOT_APPLICABLE = 6
    NO_PERF_ENTRY = 7
    INVALID_CONFIG = 8
    INVALID_SOLUTION = 9
    NOT_TUNABLE = 10
    UNREADABLE_VALUE = 11
    WRONG_WORKSPACE = 12
    KERNEL_DB = 13
    WHOLE_RUN = 99

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


# What a build that lacks a part says of that part's entries.
REJECTIONS = frozenset(
    {Check.UNKNOWN_SOLVER, Check.NOT_APPLICABLE, Check.INVALID_CONFIG, Check.INVALID_SOLUTION}
)
CALLS_FOR_REMOVAL = REJECTIONS | {Check.NO_PERF_ENTRY}
OF_THE_RUN = frozenset({Check.WHOLE_RUN, Check.UNKNOWN_KIND})

# The failures that call for each kind of change. The others have only to pass.
CALLED_FOR_BY: dict[Action, frozenset[Check]] = {
    "removed": CALLS_FOR_REMOVAL,
    "changed": frozenset({Check.WRONG_WORKSPACE}),
    "config-dropped": frozenset({Check.UNKNOWN_SOLVER, Check.INVALID_CONFIG, Check.NOT_TUNABLE}),
    "deduplicated": frozenset({Check.REPEATED_SOLVER}),
    "added": frozenset(),
    "config-added": frozenset(),
    "spared": frozenset(),
    "promoted": frozenset(),
    "sharing": frozenset(),
}

_DESCRIPTIONS = {
    Check.UNKNOWN_KIND: "unknown kind of failure",
    Check.UNREADABLE_KEY: "unreadable key",
    Check.ILL_FORMED_ITEM: "ill-formed item",
    Check.REPEATED_SOLVER: "solver repeated in the perf-db",
    Check.UNKNOWN_SOLVER: "unknown solver",
    Check.NOT_APPLICABLE: "not applicable",
    Check.NO_PERF_ENTRY: "no perf entry",
    Check.INVALID_CONFIG: "invalid perf config",
    Check.INVALID_SOLUTION: "invalid solution",
    Check.NOT_TUNABLE: "perf entry of a solver that is not tunable",
    Check.UNREADABLE_VALUE: "unreadable find value",
    Check.WRONG_WORKSPACE: "wrong workspace",
    Check.KERNEL_DB: "kernel not in the kernel db",
    Check.WHOLE_RUN: "the whole run failed",
}

_FIELDS = {
    "K": r"\s*(?P<key>[^\s,:]{1,999})",
    "S": r"\s*(?P<solver>[^\s,:;]{1,999})",
    # A pasted log may be wrapped inside a config. The next message ends the search.
    "C": r"(?P<config>[^-]{0,9999}(?:-(?!key:|select-query:)[^-]{0,9999}){0,99})",
    "T": r"\s*(?P<text>[^\r\n]{0,999})",
    "P": r"\s*(?P<text>\S{1,999})",
    "R": r"(?P<required>[0-9]{1,20})",
    "_": r"\S{0,999}",
}
_MESSAGES = [
    (Check.UNREADABLE_KEY, r"Failed to parse FDB key:[0-9]*:Parsed Key:{T}"),
    (Check.ILL_FORMED_ITEM, r"Ill formed value:{T}"),
    (Check.REPEATED_SOLVER, r"Duplicate ID(?: in perf DB)?:{S}; key:{P}"),
    (Check.UNKNOWN_SOLVER, r"INVALID_SOLVER_ID_0, val\.solver_id {S}"),
    (Check.NOT_APPLICABLE, r"Solver is not applicable fdb-key:{K},? Solver:{S}"),
    (Check.NO_PERF_ENTRY, r"PDB entry does not exist for tunable fdb-key:{K}: solver{S}"),
    (
        Check.INVALID_CONFIG,
        r"Invalid perf config found fdb-key:{K},? Solver:{S}(?::{C}pdb-select-query:)?",
    ),
    (Check.INVALID_SOLUTION, r"Invalid solution fdb-key:{K},? Solver:{S}"),
    (Check.NOT_TUNABLE, r"Non-Tunable solver found in PDB{S}"),
    (Check.UNREADABLE_VALUE, r"Ill-formed find-db value fdb-key:{K},? Solver:{S}"),
    (Check.WRONG_WORKSPACE, r"Wrong workspace fdb-key:{K},? Solver:{S}"),
    (Check.KERNEL_DB, r"KDB entry not found for fdb-key:{K},? Solver:{S}"),
    (Check.WHOLE_RUN, r'(?P<text>Db file does not exist(?:"[^"\n]{{0,999}}")?)'),
    (Check.WHOLE_RUN, r"(?P<text>Find DB does not have any entries)"),
    (Check.WHOLE_RUN, r"(?P<text>Perf DB does not have any entries)"),
    (Check.WHOLE_RUN, r"(?P<text>Aborting test due to empty)"),
    (Check.WHOLE_RUN, r"(?P<text>Multi-threading error)"),
    # What clean mode logs in place of a failure: today, in October 2024, and in ROCm 6.4.
    (Check.NOT_APPLICABLE, r"Inapplicable solver found fdb-key:{K}, pdb-key:{_} solver:{S}"),
    (Check.INVALID_CONFIG, r"Invalid perf config found fdb-key:{K}, pdb-key:{_} solver:{S}"),
    (Check.INVALID_CONFIG, r"Invalid perf config found fdb-key:{K}: solver{S}"),
    (Check.INVALID_CONFIG, r"Invalid perf config found fdb-key:{K}, Solver{S}:{C}, Removing entry"),
    (
        Check.WRONG_WORKSPACE,
        r"Wrong workspace found fdb-key:{K}, solver:{S}(?:, find-db {_} required {R})?",
    ),
]
WORDING = " ".join(message for _, message in _MESSAGES)


def _patterns_by_first_word() -> dict[str, list[tuple[Check, re.Pattern[str]]]]:
    """Every pattern has all the groups, if only empty ones."""
    patterns = defaultdict(list)
    for check, message in _MESSAGES:
        pattern = message.replace(" ", r"\s+").format(**_FIELDS)
        pattern += "".join(f"(?P<{group}>)" for group in _GROUPS if f"<{group}>" not in pattern)
        first_word = re.findall(r"[A-Z]\w+", message)[0]
        patterns[first_word].append((check, re.compile(pattern)))
    return patterns


_GROUPS = ("key", "solver", "text", "config", "required")
_PATTERNS = _patterns_by_first_word()
_FIRST_WORD = re.compile("|".join(_PATTERNS))

# googletest prints the two values that it compared just before the message.
_REQUIRED = re.compile(r"Which\s+is:\s+([0-9]{1,20})\s+(?:\[[0-9]*\]\s+)?\Z")
_LOOK_BACK = 200


class Failure(NamedTuple):
    """One failed check.

    Some messages name no key, or no solver. `text` is whatever else identifies the failure.
    `required` is the workspace that the solver needs, where the entry has another.
    """

    check: Check
    key: str = ""
    solver: str = ""
    text: str = ""
    config: str = ""
    required: str = ""

    @property
    def entry(self) -> KeyAndSolver:
        return self.key, self.solver

    @property
    def perf_entry(self) -> KeyAndSolver:
        return perf_key_of(self.key) or "", self.solver

    @property
    def identity(self) -> "Failure":
        """What makes it the same failure in another run."""
        if self.check is Check.REPEATED_SOLVER:
            # It stays repeated when it is renamed.
            return Failure(self.check, text=self.text)
        if self.config or self.required:
            return Failure(self.check, self.key, self.solver, self.text)
        return self

    def __str__(self) -> str:
        subject = " on ".join(filter(None, (self.solver, self.key or self.text)))
        return f"{subject} ({self.check.description})"


@frozen
class EntrySet:
    """Whole solvers, and single entries by key and solver."""

    solvers: set[str] = Factory(set)
    entries: set[KeyAndSolver] = Factory(set)

    @classmethod
    def failing(cls, failures: Collection[Failure]) -> "EntrySet":
        """The message that a solver is unknown stands for all of its entries."""
        return cls(unknown_solvers(failures), {failure.entry for failure in failures})

    def __contains__(self, entry: KeyAndSolver) -> bool:
        return entry[1] in self.solvers or entry in self.entries


def unknown_solvers(failures: Iterable[Failure]) -> set[str]:
    return {failure.solver for failure in failures if failure.check is Check.UNKNOWN_SOLVER}


def find_failures(text: str) -> Iterator[tuple[int, Failure]]:
    """Each message and its position. Threads interleave, so a message may start anywhere."""
    for check, regex in chain.from_iterable(_PATTERNS.values()):
        for match in regex.finditer(text):
            yield match.start(), _failure(check, match)


def read_failure(message: str) -> Failure:
    """One failure from a JSON or XML report. The first message counts: the rest may be a quote."""
    start = 0
    while word := _FIRST_WORD.search(message, start):
        for check, regex in _PATTERNS[word[0]]:
            if match := regex.match(message, word.start()):
                return _failure(check, match)
        start = word.end()
    return Failure(Check.UNKNOWN_KIND, text=_one_line(message)[:200])


def one_for_each_entry(failures: Iterable[Failure]) -> list[Failure]:
    """An entry can fail several checks. Keep the failure that says most."""
    chosen: dict[tuple[str, str, str], Failure] = {}
    for failure in failures:
        entry = failure.key, failure.solver, failure.text
        other = chosen.setdefault(entry, failure)
        if other is not failure and _vagueness(failure) < _vagueness(other):
            chosen[entry] = failure
    return sorted(chosen.values(), key=attrgetter("key", "solver", "text"))


def _vagueness(failure: Failure) -> tuple[bool, bool, Check]:
    return failure.check not in CALLS_FOR_REMOVAL, not failure.config, failure.check


def is_same_config(logged: str, stored: str) -> bool:
    """A pasted log may have been wrapped, so white space means nothing."""
    return "".join(logged.split()) == "".join(stored.split())


def _failure(check: Check, match: re.Match[str]) -> Failure:
    key, solver, text, config, required = match.group(*_GROUPS)
    if check is Check.WRONG_WORKSPACE:
        start = max(match.start() - _LOOK_BACK, 0)
        if found := _REQUIRED.search(match.string, start, match.start()):
            required = found[1]
    text = _one_line(text) if text else ""
    config = _one_line(config) if config else ""
    # A broken build gives hundreds of thousands of failures, with few distinct parts.
    return Failure(check, intern(key), intern(solver), text, config, required or "")


@lru_cache(maxsize=1 << 12)
def _one_line(text: str) -> str:
    return " ".join(text.split())
