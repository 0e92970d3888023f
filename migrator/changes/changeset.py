"""The change set: the one value behind preview, verification, apply, diff and revert."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import filterfalse
from typing import Literal, NamedTuple

from attrs import Factory, frozen

from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import LineChange
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import Entry, entries_on, renames, repeats_on, winner

Action = Literal[
    # Of a find entry, whose perf entry follows it. One that is measured anew counts as added.
    "removed",
    "added",
    "changed",
    # Of a find entry that stays as it is, and has to pass: past a gate, or as a line's new winner.
    "spared",
    "promoted",
    # Of a find entry that stays as it is, while the config that it shares is written.
    "sharing",
    # Of a perf entry alone.
    "config-dropped",
    "config-added",
    # Of an entry in either file.
    "deduplicated",
]

KeyAndSolver = tuple[str, str]


class EntryName(NamedTuple):
    """Which entry of a DB is meant: a solver's, on a key's line, in one of the files."""

    file: str
    key: str
    solver: str

    def __str__(self) -> str:
        return f"{self.solver} on {self.key}"


class EntryChange(NamedTuple):
    """A change to one entry, as evidence has to confirm it.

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
    def entry(self) -> KeyAndSolver:
        return self.key, self.solver

    @property
    def perf_entry(self) -> KeyAndSolver:
        """The perf key and solver that it is about, or whose config it uses."""
        return perf_key_of(self.key) or self.key, self.solver

    @property
    def new_workspace(self) -> str:
        return self.workspace.rpartition(" ")[2]

    @property
    def old_workspace(self) -> str:
        return self.workspace.partition(" ")[0]


class RecordChange:
    """The line of one key that MIOpen reads, before and after.

    `before` and `after` are what it reads there, and `differences` what became of each entry.
    """

    __slots__ = (
        "_may_repeat",
        "_winners",
        "after",
        "before",
        "differences",
        "file",
        "key",
        "line_after",
        "line_before",
    )

    def __init__(self, file: str, key: str, line_before: str, line_after: str) -> None:
        self.file = file
        self.key = key
        self.line_before = line_before
        self.line_after = line_after
        self.before = entries_on(line_before)
        self.after = entries_on(line_after)
        items = _count_items(line_before) + _count_items(line_after)
        self._may_repeat = items > len(self.before) + len(self.after)
        self._winners: tuple[Entry | None, Entry | None] | None = None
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
        return len(self.differences) - len(self.renames) + len(self.changed_repeats())

    @property
    def removed_solvers(self) -> set[str]:
        """Those that were renamed too."""
        return self.before.keys() - self.after.keys()

    @property
    def added_solvers(self) -> set[str]:
        return self.after.keys() - self.before.keys()

    @property
    def renames(self) -> dict[str, str]:
        return renames(self.before, self.after)

    @property
    def repeats_before(self) -> dict[str, list[Entry]]:
        return repeats_on(self.line_before)

    @property
    def repeats_after(self) -> dict[str, list[Entry]]:
        return repeats_on(self.line_after)

    def newly_repeated(self) -> list[str]:
        """The solvers that the line now holds more than once."""
        if not self._may_repeat:
            return []
        return sorted(self.repeats_after.keys() - self.repeats_before.keys())

    def changed_repeats(self) -> list[str]:
        """The solvers of which only the entries that MIOpen ignores have changed."""
        if not self._may_repeat:
            return []
        before = self.repeats_before
        after = self.repeats_after
        solvers = []
        for solver in before | after:
            is_same_entry = self.before.get(solver) == self.after.get(solver)
            if is_same_entry and before.get(solver) != after.get(solver):
                solvers.append(solver)
        return solvers

    def changed_solvers(self) -> list[str]:
        return [solver for _, solver in self.differences] + self.changed_repeats()

    def is_new_measurement(self, solver: str) -> bool:
        """An entry that was only renamed, or given another workspace, keeps its time."""
        if solver not in self.after:
            return False
        if solver in self.before:
            return self.after[solver].time != self.before[solver].time
        return solver not in self.renames.values()

    @property
    def winners(self) -> tuple[Entry | None, Entry | None]:
        """The fastest entry before, and after."""
        if self._winners is None:
            self._winners = winner(self.before), winner(self.after)
        return self._winners

    def brings_back_a_time(self, now: dict[str, Entry]) -> bool:
        """Whether undoing it would put a measurement on the line that is not there `now`."""
        for action, solver in self.differences:
            is_gone = action == "removed" and solver not in self.renames
            is_replaced = action == "changed" and self.is_new_measurement(solver)
            if (is_gone or is_replaced) and now.get(solver) != self.before[solver]:
                return True
        return False

    def lost_winner(self) -> Entry | None:
        """The fastest entry, if the line loses it."""
        old, _ = self.winners
        if not old or old.solver in self.after or old.solver in self.renames:
            return None
        return old


def _count_items(line: str) -> int:
    return line.count(";") + 1 if line else 0


@frozen(slots=False, eq=False)
class ChangeSet:
    """The lines that differ between two versions of a DB.

    `lines` goes by file. `configs` holds the perf config of each changed find entry, by key and
    solver.
    """

    lines: dict[str, list[LineChange]] = Factory(dict)
    configs: dict[KeyAndSolver, str] = Factory(dict)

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
                if action == "added" or line.is_new_measurement(solver):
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

    @property
    def all_lines(self) -> list[RecordChange]:
        return self.find_lines + self.perf_lines

    @cached_property
    def entries(self) -> tuple[EntryChange, ...]:
        entries = list(self._find_entries())
        if self.perf_lines:
            entries += list(self._perf_entries(entries))
        for line in self.all_lines:
            for solver in line.changed_repeats():
                entries.append(EntryChange("deduplicated", *line.name(solver)))
        return tuple(entries)

    @property
    def config_writes(self) -> list[EntryChange]:
        """The entries that it adds, and whose config it writes too."""
        written = set()
        for line in self.perf_lines:
            for action, solver in line.differences:
                if action != "removed":
                    written.add((line.key, solver))
        if not written:
            return []
        return [change for change in self.entries if change.perf_entry in written]

    @cached_property
    def find_count(self) -> int:
        return sum(line.changed_entries() for line in self.find_lines)

    @cached_property
    def perf_count(self) -> int:
        """A renamed entry counts once."""
        count = 0
        for line in self.perf_lines:
            actions = Counter(action for action, _ in line.differences)
            count += max(actions["removed"], actions["added"]) + actions["changed"]
            count += len(line.changed_repeats())
        return count

    @property
    def count(self) -> int:
        """The find entries that change or, with none, the perf entries."""
        return self.find_count or self.perf_count

    @cached_property
    def first_changes(self) -> dict[str, dict[str, LineChange]]:
        """By file and key, the change to the line that MIOpen reads. Hidden ones follow that."""
        first: dict[str, dict[str, LineChange]] = defaultdict(dict)
        for file, changes in self.lines.items():
            for change in changes:
                first[file].setdefault(change.key, change)
        return first

    def _record_changes(self, files: Iterable[str]) -> list[RecordChange]:
        records = []
        for file in files:
            for key, change in self.first_changes[file].items():
                records.append(RecordChange(file, key, change.before, change.after))
        return records

    def _find_entries(self) -> Iterator[EntryChange]:
        for line in self.find_lines:
            for action, solver in line.differences:
                if action == "changed" and line.is_new_measurement(solver):
                    action = "added"
                config = self.configs.get((line.key, solver), "")
                workspace = _workspaces(action, line, solver)
                yield EntryChange(action, line.file, line.key, solver, config, workspace)

    def _perf_entries(self, find_entries: list[EntryChange]) -> Iterator[EntryChange]:
        """Those that do more than follow a find entry."""
        removed = {c.perf_entry for c in find_entries if c.action == "removed"}
        added = {(c.perf_entry, c.config) for c in find_entries if c.action == "added"}
        for line in self.perf_lines:
            for action, solver in line.differences:
                entry = line.key, solver
                if action == "removed":
                    if entry not in removed:
                        config = line.before[solver].value.strip()
                        yield EntryChange("config-dropped", *line.name(solver), config)
                elif (entry, config := line.after[solver].value.strip()) not in added:
                    yield EntryChange("config-added", *line.name(solver), config)


def _workspaces(action: Action, line: RecordChange, solver: str) -> str:
    """`old -> new` for a changed entry, `new` for an added one, and nothing for a removed one."""
    if action == "removed":
        return ""
    new = line.after[solver].workspace
    if action == "added":
        return str(new)
    return f"{line.before[solver].workspace} -> {new}"
