"""What one migration does to one DB."""

from collections.abc import Callable, Sequence
from typing import Protocol

from attrs import Factory, define, frozen

from migrator.dbfiles.database import Database
from migrator.dbfiles.records import Entry
from migrator.rules.changeset import ChangeSet
from migrator.rules.migration import Migration

# Why no test can examine an entry, given the migration, file, key and entry; None if one can.
Reach = Callable[[Migration, str, str, Entry], str | None]


class Past(Protocol):
    """What was applied to a DB and still stands."""

    def has_had(self, migration: Migration) -> bool: ...

    def changes(self, migration_id: str | None = None) -> Sequence[ChangeSet]:
        """Oldest first; of every migration unless one is named."""


@frozen
class KeptEntry:
    """An entry that a rule leaves alone although it may be meant."""

    file: str
    key: str
    solver: str
    reason: str


@define(eq=False)
class Step:
    """With a `missing_fact`, `clash` or `obstacle`, the migration cannot run and changes nothing."""

    migration: Migration
    before: Database
    after: Database
    changes: ChangeSet = Factory(ChangeSet)
    undecided: list[KeptEntry] = Factory(list)
    unverifiable: list[KeptEntry] = Factory(list)
    notes: list[str] = Factory(list)
    missing_fact: str | None = None
    clash: str | None = None
    obstacle: str | None = None

    @property
    def hindrance(self) -> str | None:
        return self.missing_fact or self.clash or self.obstacle

    @property
    def has_work(self) -> bool:
        return bool(self.changes or self.hindrance)
