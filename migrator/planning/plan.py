"""What one migration does to one DB."""

from collections import Counter

from attrs import Factory, define, frozen

from migrator.changes.changeset import ChangeSet, EntryChange
from migrator.dbfiles.database import Database
from migrator.rules.migration import Migration
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted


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

    Some entries that it leaves as they are need evidence too. It has `spared` those that stay only
    because it relaxes a gate. `promoted` are new winners, if its evidence method tests them, and
    `sharing` get a config that was written for another entry.

    `relaxed` counts, by gate, the entries that it spares or brings back. Where other migrations'
    relaxations let those in, `proves` holds their checksums. It can land only after the migrations
    that it `waits_for`, and those in `lands_with` only along with it. It `loosens_a_gate` if the DB
    is held to that gate until this plan has evidence, and `is_repeat` if the DB has had this work
    before. `seen` are the lines that its receipt is to keep. With a `refusal` it cannot run, and
    changes nothing.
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
    seen: dict[tuple[str, str], str] = Factory(dict)
    waits_for: tuple[str, ...] = ()
    lands_with: list[str] = Factory(list)
    loosens_a_gate: bool = False
    is_repeat: bool = False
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

    @property
    def nothing_to_test(self) -> Refusal | None:
        """If all that it matches is unverifiable."""
        if self.unverifiable and not self.to_confirm:
            return Refusal(RefusalKind.UNVERIFIABLE, self.unverifiable_note)
        return None

    @property
    def unverifiable_note(self) -> str:
        count = counted(len(self.unverifiable), "entry")
        return f"{count} unverifiable: {self.unverifiable[0].reason}"

    def is_refused_for(self, kind: RefusalKind) -> bool:
        return self.refusal is not None and self.refusal.kind is kind
