"""What one migration does to one DB."""

from collections import Counter

from attrs import Factory, define, frozen

from migrator.changes.changeset import ChangeSet, EntryChange, SeenLines
from migrator.dbfiles.database import Database
from migrator.rules.migration import Migration
from migrator.support.refusal import Refusal, RefusalKind


@frozen
class KeptEntry:
    """An entry that a rule leaves alone although it may be meant."""

    file: str
    key: str
    solver: str
    reason: str


@define(eq=False)
class MigrationPlan:
    """One migration's effect on a DB: the text before and after, and the changes between them.

    `spared` are entries that stay only because it relaxes a gate. `relaxed` counts, by gate, those
    and the entries that it brings back. Where other migrations' relaxations let those in, `proves`
    holds their checksums. `promoted` are new winners, if its evidence method tests them.
    `sharing` are entries that get a config which was written for another. `seen` are the lines
    that its receipt is to keep. With a `refusal` it cannot run, and changes nothing.
    """

    migration: Migration
    before: Database
    after: Database
    changes: ChangeSet = Factory(ChangeSet)
    spared: list[EntryChange] = Factory(list)
    relaxed: Counter[str] = Factory(Counter)
    proves: set[str] = Factory(set)
    promoted: list[EntryChange] = Factory(list)
    sharing: list[EntryChange] = Factory(list)
    seen: SeenLines = Factory(dict)
    undecided: list[KeptEntry] = Factory(list)
    unverifiable: list[KeptEntry] = Factory(list)
    notes: list[str] = Factory(list)
    refusal: Refusal | None = None

    @property
    def to_confirm(self) -> tuple[EntryChange, ...]:
        """All that needs evidence."""
        return (*self.changes.entries, *self.spared, *self.promoted, *self.sharing)

    @property
    def has_work(self) -> bool:
        return bool(self.changes or self.spared or self.refusal)

    @property
    def lacks_a_fact(self) -> bool:
        return self.is_refused_for(RefusalKind.MISSING_FACT)

    def is_refused_for(self, kind: RefusalKind) -> bool:
        return self.refusal is not None and self.refusal.kind is kind
