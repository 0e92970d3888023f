"""A migration and its operations, as data."""

import json
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Literal

from attrs import frozen

from migrator.changes.changeset import EntryChange
from migrator.dbfiles.names import DbName
from migrator.rules.expressions.expression import Expression
from migrator.rules.expressions.facts import Facts
from migrator.support.reading import sha256

Method = Literal["dbsync", "numerics"]


@frozen(eq=False)
class Selector:
    """Every part that is given must hold. `entries` maps a key and solver to its configs; None is any."""

    solvers: frozenset[str] | None = None
    when: Expression | None = None
    entries: dict[tuple[str, str], set[str | None]] | None = None

    @property
    def named_solvers(self) -> frozenset[str]:
        listed = {solver for _, solver in self.entries or ()}
        return (self.solvers or frozenset()).union(
            listed, self.when.solver_names if self.when else ()
        )

    def covers(self, solver: str) -> bool:
        return self.solvers is None or solver in self.solvers

    def matches(self, facts: Facts) -> bool:
        """May raise Undecided."""
        if not self.covers(facts.entry.solver):
            return False
        if self.entries is not None:
            configs = self.entries.get((facts.key, facts.entry.solver))
            if not configs or (None not in configs and facts.config not in configs):
                return False
        return self.when is None or bool(self.when.evaluate(facts))

    def meaning(self) -> dict[str, object]:
        listed = [
            [key, solver, *([] if config is None else [config])]
            for (key, solver), configs in (self.entries or {}).items()
            for config in configs
        ]
        parts = {
            "solvers": sorted(self.solvers or ()),
            "when": self.when and self.when.meaning,
            "entries": sorted(listed),
        }
        return {name: part for name, part in parts.items() if part}


@frozen(eq=False)
class Drop:
    selector: Selector
    perf: str = "follow"

    def meaning(self) -> dict[str, object]:
        return {"kind": "drop", "perf": self.perf}


@frozen(eq=False)
class Rename:
    selector: Selector
    to: str

    def meaning(self) -> dict[str, object]:
        return {"kind": "rename", "to": self.to}


@frozen(eq=False)
class SetWorkspace:
    selector: Selector
    workspace: Expression

    def meaning(self) -> dict[str, object]:
        return {"kind": "set", "workspace": self.workspace.meaning}


@frozen(eq=False)
class Restore:
    selector: Selector
    gate: str

    def meaning(self) -> dict[str, object]:
        return {"kind": "restore", "from": self.gate}


Operation = Drop | Rename | SetWorkspace | Restore


@frozen(eq=False, slots=False)
class Migration:
    id: str
    path: Path
    title: str
    operations: tuple[Operation, ...]
    reason: str = ""
    links: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    archs: tuple[str, ...] | None = None
    except_archs: tuple[str, ...] = ()
    evidence: Method = "dbsync"
    sweeping: bool = False

    @cached_property
    def checksum(self) -> str:
        """Scheme 1, frozen by golden tests: the operations' meaning, and nothing of their spelling."""
        meanings = [op.meaning() | op.selector.meaning() for op in self.operations]
        return "v1:" + sha256(json.dumps(meanings, sort_keys=True, separators=(",", ":")).encode())

    @property
    def prerequisites(self) -> tuple[str, ...]:
        gates = [op.gate for op in self.operations if isinstance(op, Restore)]
        return tuple(dict.fromkeys([*self.depends_on, *gates]))

    @property
    def named_solvers(self) -> frozenset[str]:
        return frozenset().union(*(op.selector.named_solvers for op in self.operations))

    def count_listed(self, changes: Iterable[EntryChange]) -> dict[str, int]:
        """By solver, how many of these changes remove an entry that an explicit list names."""
        listed = {entry for op in self.operations for entry in op.selector.entries or ()}
        removed = (change for change in changes if change.action == "removed")
        return dict(Counter(change.solver for change in removed if change.entry in listed))

    def covers(self, db: DbName) -> bool:
        included = self.archs is None or any(db.matches(pattern) for pattern in self.archs)
        return included and not any(db.matches(pattern) for pattern in self.except_archs)
