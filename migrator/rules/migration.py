"""A migration, as data."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, timezone
from functools import cached_property
from pathlib import Path

from attrs import frozen

from migrator.changes.changeset import EntryChange, KeyAndSolver
from migrator.dbfiles.names import DbName
from migrator.errors import InputError
from migrator.rules.operations.base import Operation
from migrator.support.limits import TOML_BYTES
from migrator.support.reading import read_text, sha256
from migrator.support.toml_table import Table

DEFAULT_METHOD = "dbsync"
# Every drafted reason has these words, until its author replaces them.
PLACEHOLDER = "Say here why"
_FIRST_OPERATION = re.compile(r"^(?:#.*\n){0,9}[ \t]*(?:\[\[ *op *\]\]|op *=)", re.MULTILINE)


def today() -> date:
    """In UTC, so that a deferral ends at the same moment for everyone."""
    return datetime.now(timezone.utc).date()


@frozen
class Deferral:
    """A promise that some DBs will have had a migration by the end of a day. It is no evidence."""

    archs: tuple[str, ...]
    until: date
    reason: str

    @property
    def has_expired(self) -> bool:
        return today() > self.until


@frozen(eq=False, slots=False)
class Migration:
    """One migration file: its operations, the DBs that it covers, and the evidence it asks for."""

    id: str
    path: Path
    title: str
    operations: tuple[Operation, ...]
    reason: str = ""
    links: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    archs: tuple[str, ...] | None = None
    except_archs: tuple[str, ...] = ()
    evidence: str = DEFAULT_METHOD
    sweeping: bool = False
    max_slowdown: float | None = None
    deferrals: tuple[Deferral, ...] = ()

    @cached_property
    def checksum(self) -> str:
        """Scheme 1, frozen by golden tests: the operations' meaning, and none of their spelling."""
        meanings = [op.meaning() for op in self.operations]
        canonical = json.dumps(meanings, sort_keys=True, separators=(",", ":"))
        return f"v1:{sha256(canonical.encode())}"

    @property
    def has_placeholder_reason(self) -> bool:
        return PLACEHOLDER in self.reason

    def rule_as_written(self) -> str:
        """Its file from the first operation on."""
        source = read_text(self.path, TOML_BYTES).replace("\r\n", "\n")
        first = _FIRST_OPERATION.search(source)
        return source[first.start() if first else 0 :].strip()

    @property
    def relaxed_gates(self) -> list[str]:
        return [op.relaxed_gate for op in self.operations if op.relaxed_gate]

    @property
    def only_adds(self) -> bool:
        return all(op.actions <= {"added", "config-added", "spared"} for op in self.operations)

    @property
    def prerequisites(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.depends_on, *self.relaxed_gates]))

    @property
    def named_solvers(self) -> frozenset[str]:
        return frozenset[str]().union(*(op.selector.named_solvers for op in self.operations))

    @property
    def listed_entries(self) -> set[KeyAndSolver]:
        """The key and solver of each entry in its explicit lists."""
        return {entry for op in self.operations for entry in op.selector.entries or ()}

    def count_listed(self, changes: Iterable[EntryChange]) -> dict[str, int]:
        """By solver, how many of these changes remove an entry that an explicit list names."""
        listed = self.listed_entries
        removals = (change for change in changes if change.action == "removed")
        return dict(Counter(change.solver for change in removals if change.entry in listed))

    def covers(self, db: DbName) -> bool:
        if any(map(db.matches, self.except_archs)):
            return False
        return self.archs is None or any(map(db.matches, self.archs))

    def deferral(self, db: DbName) -> Deferral | None:
        """Of several that cover a DB, the one that lasts longest."""
        covering = (each for each in self.deferrals if any(map(db.matches, each.archs)))
        return max(covering, key=lambda each: each.until, default=None)

    def error(self, key: str, problem: str, next_step: str) -> InputError:
        """An error that points at a key in its file."""
        return Table.load(self.path).error(key, problem, next_step)
