"""The change set: the one value behind preview, verification, apply, the review diff and revert."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from attrs import Factory, frozen

from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import LineChange
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import Entry, entries_on, renames

Action = Literal["removed", "added", "changed", "spared"]


class EntryName(NamedTuple):
    """Which entry of a DB is meant: a solver's, on a key's line, in one of the files."""

    file: str
    key: str
    solver: str

    def __str__(self) -> str:
        return f"{self.solver} on {self.key}"


@frozen
class EntryChange:
    """What evidence has to confirm of one find entry. A rename is a removal and an addition.

    It holds what MIOpen's test looks at and no time, so a refresh that only measures again leaves it equal.
    """

    action: Action
    file: str
    key: str
    solver: str
    config: str = ""
    workspace: str = ""

    @property
    def name(self) -> EntryName:
        return EntryName(self.file, self.key, self.solver)

    @property
    def entry(self) -> tuple[str, str]:
        return self.key, self.solver

    @property
    def new_workspace(self) -> str:
        return self.workspace.rpartition(" ")[2]


class RecordChange:
    """The line of one key that MIOpen reads, before and after."""

    __slots__ = ("after", "before", "differences", "file", "key")

    def __init__(
        self, file: str, key: str, before: dict[str, Entry], after: dict[str, Entry]
    ) -> None:
        self.file, self.key, self.before, self.after = file, key, before, after
        self.differences: list[tuple[Action, str]] = []
        for solver, entry in before.items():
            if after.get(solver) != entry:
                self.differences.append(("changed" if solver in after else "removed", solver))
        if not after.keys() <= before.keys():
            self.differences += [("added", solver) for solver in after if solver not in before]

    def name(self, solver: str) -> EntryName:
        return EntryName(self.file, self.key, solver)

    def ending_in(self, after: dict[str, Entry]) -> "RecordChange":
        return RecordChange(self.file, self.key, self.before, after)

    def changed_entries(self) -> int:
        """A renamed entry counts once."""
        return len(self.differences) - len(renames(self.before, self.after))


@frozen(slots=False, eq=False)
class ChangeSet:
    """`lines` goes by file. `configs` holds the perf config of each changed find entry, by key and solver."""

    lines: dict[str, list[LineChange]] = Factory(dict)
    configs: dict[tuple[str, str], str] = Factory(dict)

    @classmethod
    def between(cls, before: Database, after: Database) -> "ChangeSet":
        lines = {
            name: draft.changes_since(before.files[name]) for name, draft in after.files.items()
        }
        changes = cls({name: changed for name, changed in sorted(lines.items()) if changed})
        for line in changes.find_lines if before.perf else ():
            for action, solver in line.differences:
                if config := (after if action == "added" else before).config(line.key, solver):
                    changes.configs[line.key, solver] = config
        return changes

    def __bool__(self) -> bool:
        return bool(self.lines)

    @cached_property
    def find_lines(self) -> list[RecordChange]:
        return [
            line for file in self.lines if is_find_file(file) for line in self._read_lines(file)
        ]

    @cached_property
    def perf_lines(self) -> list[RecordChange]:
        return [
            line for file in self.lines if not is_find_file(file) for line in self._read_lines(file)
        ]

    @cached_property
    def entries(self) -> tuple[EntryChange, ...]:
        return tuple(
            EntryChange(
                action,
                line.file,
                line.key,
                solver,
                self.configs.get((line.key, solver), ""),
                "" if action == "removed" else _workspaces(line, solver),
            )
            for line in self.find_lines
            for action, solver in line.differences
        )

    @cached_property
    def find_count(self) -> int:
        return sum(line.changed_entries() for line in self.find_lines)

    @cached_property
    def perf_count(self) -> int:
        """A renamed entry counts once."""
        return sum(
            max(
                len(line.before.keys() - line.after.keys()),
                len(line.after.keys() - line.before.keys()),
            )
            for line in self.perf_lines
        )

    def first_changes(self, file: str) -> dict[str, LineChange]:
        """By key, the change to the line that MIOpen reads. Hidden duplicates change only along with it."""
        return self._first_changes.get(file, {})

    @cached_property
    def _first_changes(self) -> dict[str, dict[str, LineChange]]:
        first: dict[str, dict[str, LineChange]] = {file: {} for file in self.lines}
        for file, changes in self.lines.items():
            for change in changes:
                first[file].setdefault(change.key, change)
        return first

    def _read_lines(self, file: str) -> Iterator[RecordChange]:
        for key, change in self.first_changes(file).items():
            yield RecordChange(file, key, entries_on(change.before), entries_on(change.after))


def _workspaces(line: RecordChange, solver: str) -> str:
    return " -> ".join(
        str(side[solver].workspace) for side in (line.before, line.after) if solver in side
    )
