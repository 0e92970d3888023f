"""The interface of an operation, and of the editor through which it changes a DB."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple, Protocol

from attrs import Factory, frozen

from migrator.changes.changeset import Action, ChangeSet, EntryChange, EntryName
from migrator.dbfiles.database import Database
from migrator.dbfiles.records import Entry
from migrator.rules.expressions.facts import DbFacts, Facts, Undecided
from migrator.rules.operations.table import OperationTable
from migrator.rules.selector import Selector


class Match(NamedTuple):
    """A find entry that an operation is about. `doubt` is set where its rule could not decide."""

    file: str
    facts: Facts
    doubt: Undecided | None = None

    @property
    def key(self) -> str:
        return self.facts.key

    @property
    def entry(self) -> Entry:
        return self.facts.entry

    @property
    def name(self) -> EntryName:
        return EntryName(self.file, self.key, self.entry.solver)


def match_of(file: str, rule: Callable[[Facts], bool], *entries: Facts) -> Match | None:
    """Several entries are the users of one config, so the rule has to say the same of each."""
    try:
        verdicts = set(map(rule, entries))
        if len(verdicts) > 1:
            raise Undecided("the rule holds for only some shapes of this perf key")
    except Undecided as doubt:
        return Match(file, entries[0], doubt.with_traceback(None))
    return Match(file, entries[0]) if verdicts.pop() else None


@frozen
class Findings:
    """What tests have shown of one migration on one DB.

    A change was `needed` if it mended a failure, and `needless` if the entry passed without it and
    was no better with it. `seen` are the lines that it asked its first receipt to keep, by file
    and key.
    """

    needed: frozenset[EntryChange] = frozenset()
    needless: frozenset[EntryChange] = frozenset()
    seen: Mapping[tuple[str, str], str] = Factory(dict)

    def followed_by(self, later: "Findings") -> "Findings":
        seen = {**later.seen, **self.seen}
        return Findings(self.needed | later.needed, self.needless | later.needless, seen)


class Editor(Protocol):
    """What an operation is given in order to make its edits.

    `db` is the DB to edit, as the operations before have left it. `before` is how this migration
    found it, and `original` how the files stand on disk. `id` is the migration's, and it `has_run`
    if the DB has had it.
    """

    db: Database
    before: Database
    original: Database
    db_facts: DbFacts
    id: str
    has_run: bool
    findings: Findings

    def matches(self, op: "Operation") -> list[Match]:
        """The entries of `db` that the operation matches, or cannot decide."""

    def accept(self, matches: Iterable[Match], becoming: str | None = None) -> list[Match]:
        """Those to act on. The others are kept and reported, as undecided or unverifiable.

        `becoming` is the solver that the entries will have, which a test must examine too.
        """

    def note(self, text: str) -> None:
        """Tell the user something about the plan."""

    def operations(self) -> Sequence["Operation"]:
        """Those of every migration that covers the DB, in order."""

    def records(
        self, migration_id: str | None = None, with_undone: bool = False
    ) -> Sequence[ChangeSet]:
        """What one migration, or every one, has done to the DB, oldest first."""

    def has_declared_loss(self) -> bool:
        """Whether lines were given up, for a stated reason, after this migration was applied."""

    def keep_line(self, file: str, key: str, line: str) -> None:
        """Have the receipt keep a line, which comes back among the `findings`."""

    def is_gated(self, facts: Facts, if_all_relax: bool = False) -> bool:
        """Whether any migration removes such an entry. May raise Undecided.

        A relaxation that has failed its test does not count, unless `if_all_relax`.
        """

    def let_in(self, facts: Facts) -> None:
        """Record a new entry. If only a relaxation lets it past a gate, its test proves that."""

    def gated_in_db(self, gate: str) -> list[Match]:
        """The entries that a gate would remove, until this migration's relaxation is in force."""

    def relax(self, gate: str, spared: Sequence[Match], restored: int) -> None:
        """Record the entries that this migration lets past a gate. They have to pass a test."""


@frozen(eq=False)
class Operation(ABC):
    """One `[[op]]` of a migration. It parses its own keys, and makes its own edits.

    `actions` are the kinds of change that it makes. They decide the evidence that it calls
    for, the failures that it explains, and whether it is a gate.
    """

    kind: ClassVar[str]
    own_keys: ClassVar[tuple[str, ...]] = ()
    # Keys that people may expect it to have, each with the problem and the next step.
    refused_keys: ClassVar[Mapping[str, tuple[str, str]]] = {}
    actions: ClassVar[frozenset[Action]]
    # Whether its selector is for the DB's find entries, so that they are to be searched.
    searches_db: ClassVar[bool] = True
    # Whether a `restore` can exempt entries from it.
    can_be_relaxed: ClassVar[bool] = False

    selector: Selector

    @classmethod
    @abstractmethod
    def parse(cls, table: OperationTable) -> "Operation":
        """Raises InputError, through `table.error`."""

    @abstractmethod
    def own_meaning(self) -> dict[str, object]:
        """What its own keys add to the checksum. Once released, this never changes."""

    @abstractmethod
    def edit(self, editor: Editor) -> None:
        """Find every match first, and then change `editor.db`. May raise Clash."""

    def matches(self, facts: Facts) -> bool:
        """May raise Undecided."""
        return self.selector.matches(facts)

    @property
    def is_gate(self) -> bool:
        """Whether the entries that it matches must not be in a DB as they are."""
        return not self.actions.isdisjoint(("removed", "config-dropped"))

    @property
    def relaxed_gate(self) -> str | None:
        """The id of the migration that stops matching what this one's selector does."""
        return None

    @property
    def stands(self) -> bool:
        """Whether it holds for any DB at any time, whatever that has been through."""
        return True

    @property
    def reads_findings(self) -> bool:
        """Whether its edits depend on what its tests have shown."""
        return False

    @property
    def new_solvers(self) -> frozenset[str]:
        """The solvers that it brings into a DB."""
        return frozenset()

    def meaning(self) -> dict[str, object]:
        return {"kind": self.kind, **self.own_meaning(), **self.selector.meaning()}
