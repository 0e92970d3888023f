"""What planning needs to know besides a DB's text and its migrations."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from attrs import frozen

from migrator.changes.changeset import ChangeSet, EntryChange, RightValue, SeenLines
from migrator.dbfiles.records import Entry
from migrator.rules.migration import Migration

# Why no test can examine an entry, given the migration, file, key and entry. None if one can.
WhyUnverifiable = Callable[[Migration, str, str, Entry], str | None]


class AppliedHistory(Protocol):
    """What was applied to a DB and still stands. A ledger is one."""

    def has_had(self, migration: Migration) -> bool:
        """Whether the migration was applied, or recorded as clean."""

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        """Whether the migration's relaxation of that gate is in force."""

    def changes(
        self, migration_id: str | None = None, with_undone: bool = False
    ) -> Sequence[ChangeSet]:
        """Oldest first. Of every migration, unless one is named."""


@frozen(kw_only=True)
class PlanOptions:
    """The circumstances of planning.

    Unverifiable entries are left alone, unless `whole_effect` asks what the rules would do to them
    too. `watch_thresholds` looks for the entries nearest to each size limit. The migrations in
    `doubted_relaxations` are planned as if their relaxations had yet to be proved.
    """

    history: AppliedHistory
    memory_bytes: int | None = None
    why_unverifiable: WhyUnverifiable = lambda migration, file, key, entry: None
    promoted: Callable[[Migration, ChangeSet], list[EntryChange]] = lambda migration, changes: []
    is_shown_right: Callable[[RightValue], bool] = lambda value: False
    first_seen: Callable[[Migration], SeenLines] = lambda migration: {}
    doubted_relaxations: Collection[str] = ()
    whole_effect: bool = False
    watch_thresholds: bool = False

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        if migration.id in self.doubted_relaxations:
            return False
        return self.history.is_relaxed(migration, gate)
