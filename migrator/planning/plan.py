"""What one migration does to one DB."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

from attrs import Factory, define, frozen

from migrator.changes.changeset import ChangeSet, EntryChange
from migrator.dbfiles.database import Database
from migrator.dbfiles.records import Entry
from migrator.rules.migration import Migration
from migrator.support.refusal import Refusal, RefusalKind

# Why no test can examine an entry, given the migration, file, key and entry; None if one can.
Reach = Callable[[Migration, str, str, Entry], str | None]


class AppliedHistory(Protocol):
    """What was applied to a DB and still stands."""

    def has_had(self, migration: Migration) -> bool: ...

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        """Whether the migration's relaxation of that gate is in force."""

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
class MigrationPlan:
    """With a `refusal`, the migration cannot run and changes nothing.

    `spared` are entries that stay only because it relaxes a gate. `relaxed` counts, by gate, those
    and the entries that it brings back.
    """

    migration: Migration
    before: Database
    after: Database
    changes: ChangeSet = Factory(ChangeSet)
    undecided: list[KeptEntry] = Factory(list)
    unverifiable: list[KeptEntry] = Factory(list)
    notes: list[str] = Factory(list)
    spared: list[EntryChange] = Factory(list)
    relaxed: Counter[str] = Factory(Counter)
    refusal: Refusal | None = None

    @property
    def to_confirm(self) -> tuple[EntryChange, ...]:
        """All that needs evidence."""
        return (*self.changes.entries, *self.spared)

    @property
    def lacks_a_fact(self) -> bool:
        return self.is_refused_for(RefusalKind.MISSING_FACT)

    @property
    def has_work(self) -> bool:
        return bool(self.changes or self.spared or self.refusal)

    def is_refused_for(self, kind: RefusalKind) -> bool:
        return self.refusal is not None and self.refusal.kind is kind
