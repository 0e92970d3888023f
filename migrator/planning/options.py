"""What planning needs to know besides a DB's text and its migrations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from attrs import Factory, frozen

from migrator.changes.changeset import ChangeSet, EntryChange
from migrator.dbfiles.records import Entry
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Findings

# Why no test can examine an entry, given the migration, file, key and entry. None if one can.
WhyUnverifiable = Callable[[Migration, str, str, Entry], str | None]


class AppliedHistory(Protocol):
    """What was applied to a DB and still stands. A ledger is one."""

    def has_had(self, migration: Migration) -> bool:
        """Whether the migration was applied, or recorded as clean."""

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        """Whether the migration's relaxation of that gate is in force."""

    def has_declared_loss(self, migration: Migration) -> bool:
        """Whether lines were given up, for a stated reason, after the migration was applied."""

    def changes(
        self, migration_id: str | None = None, with_undone: bool = False
    ) -> Sequence[ChangeSet]:
        """Oldest first. Of every migration, unless one is named."""


@frozen(kw_only=True)
class PlanOptions:
    """The circumstances of planning. `findings` go by checksum.

    Unverifiable entries are left alone, unless `whole_effect` asks what the rules would do to them
    too. The migrations that are `unproven` loosen no other one yet, and those that are `doubted`
    are planned as if they had still to prove that they may.
    """

    history: AppliedHistory
    memory_bytes: int | None = None
    why_unverifiable: WhyUnverifiable = lambda migration, file, key, entry: None
    promoted: Callable[[Migration, ChangeSet], list[EntryChange]] = lambda migration, changes: []
    findings: Mapping[str, Findings] = Factory(dict)
    unproven: frozenset[str] = frozenset()
    doubted: frozenset[str] = frozenset()
    whole_effect: bool = False

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        return migration.id not in self.doubted and self.history.is_relaxed(migration, gate)
