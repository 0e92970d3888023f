"""The change set: the one value behind preview, verification, apply, diff and revert."""

from collections.abc import Iterable
from functools import cached_property
from itertools import filterfalse
from typing import Literal, NamedTuple

from attrs import Factory, frozen

from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import LineChange
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import entries_on, renames, repeats_on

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
    """A change to one find entry, as evidence has to confirm it.

    A rename is a removal and an addition. It holds what MIOpen's test looks at and no time, so a
    refresh that only measures again leaves it equal.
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

    @property
    def old_workspace(self) -> str:
        return self.workspace.partition(" ")[0]


class RightValue(NamedTuple):
    """A workspace that a test has shown to be right already, though a migration would change it."""

    checksum: str
    name: EntryName
    config: str
    workspace: str


class RecordChange:
    """The line of one key that MIOpen reads, before and after.

    `before` and `after` are what it reads there, and `differences` what became of each entry.
    """

    __slots__ = ("after", "before", "differences", "file", "key", "line_after", "line_before")

    def __init__(self, file: str, key: str, line_before: str, line_after: str) -> None:
        self.file = file
        self.key = key
        self.line_before = line_before
        self.line_after = line_after
        self.before = entries_on(line_before)
        self.after = entries_on(line_after)
        self.differences: list[tuple[Action, str]] = []
        for solver, entry in self.before.items():
            if solver not in self.after:
                self.differences.append(("removed", solver))
            elif self.after[solver] != entry:
                self.differences.append(("changed", solver))
        for solver in self.after:
            if solver not in self.before:
                self.differences.append(("added", solver))

    def name(self, solver: str) -> EntryName:
        return EntryName(self.file, self.key, solver)

    def ending_in(self, line_after: str) -> "RecordChange":
        return RecordChange(self.file, self.key, self.line_before, line_after)

    def changed_entries(self) -> int:
        """A renamed entry counts once."""
        return len(self.differences) - len(renames(self.before, self.after))

    def newly_repeated(self) -> list[str]:
        """The solvers that the line now holds more than once."""
        repeats = repeats_on(self.line_after)
        if not repeats:
            return []
        return sorted(repeats.keys() - repeats_on(self.line_before).keys())


@frozen(slots=False, eq=False)
class ChangeSet:
    """The lines that differ between two versions of a DB.

    `lines` goes by file. `configs` holds the perf config of each changed find entry, by key and
    solver.
    """

    lines: dict[str, list[LineChange]] = Factory(dict)
    configs: dict[tuple[str, str], str] = Factory(dict)

    @classmethod
    def between(cls, before: Database, after: Database) -> "ChangeSet":
        lines = {}
        for file in sorted(after.files):
            changed = after.files[file].changes_since(before.files[file])
            if changed:
                lines[file] = changed
        changes = cls(lines)
        if not before.perf:
            return changes
        for line in changes.find_lines:
            for action, solver in line.differences:
                if action == "added":
                    config = after.config(line.key, solver)
                else:
                    config = before.config(line.key, solver)
                if config:
                    changes.configs[line.key, solver] = config
        return changes

    def __bool__(self) -> bool:
        return bool(self.lines)

    @cached_property
    def find_lines(self) -> list[RecordChange]:
        return self._record_changes(filter(is_find_file, self.lines))

    @cached_property
    def perf_lines(self) -> list[RecordChange]:
        return self._record_changes(filterfalse(is_find_file, self.lines))

    @cached_property
    def entries(self) -> tuple[EntryChange, ...]:
        entries = []
        for line in self.find_lines:
            for action, solver in line.differences:
                config = self.configs.get((line.key, solver), "")
                workspace = _workspaces(line, solver)
                entries.append(EntryChange(action, line.file, line.key, solver, config, workspace))
        return tuple(entries)

    @cached_property
    def find_count(self) -> int:
        return sum(line.changed_entries() for line in self.find_lines)

    @cached_property
    def perf_count(self) -> int:
        """A renamed entry counts once."""
        count = 0
        for line in self.perf_lines:
            removed = line.before.keys() - line.after.keys()
            added = line.after.keys() - line.before.keys()
            count += max(len(removed), len(added))
        return count

    def first_changes(self, file: str) -> dict[str, LineChange]:
        """By key, the change to the line that MIOpen reads.

        Hidden duplicates change only along with it.
        """
        return self._first_changes.get(file, {})

    @cached_property
    def _first_changes(self) -> dict[str, dict[str, LineChange]]:
        first: dict[str, dict[str, LineChange]] = {file: {} for file in self.lines}
        for file, changes in self.lines.items():
            for change in changes:
                first[file].setdefault(change.key, change)
        return first

    def _record_changes(self, files: Iterable[str]) -> list[RecordChange]:
        records = []
        for file in files:
            for key, change in self.first_changes(file).items():
                records.append(RecordChange(file, key, change.before, change.after))
        return records


def _workspaces(line: RecordChange, solver: str) -> str:
    """`old -> new` for a changed entry, `new` for an added one, and nothing for a removed one."""
    if solver not in line.after:
        return ""
    new = line.after[solver].workspace
    if solver not in line.before:
        return str(new)
    return f"{line.before[solver].workspace} -> {new}"
