"""`set`: rewrite the workspace of find entries."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from attrs import frozen

from migrator.changes import edits
from migrator.changes.changeset import ChangeSet, EntryChange, EntryName, KeyAndSolver
from migrator.rules.expressions.expression import Expression
from migrator.rules.expressions.facts import Undecided
from migrator.rules.expressions.vocabulary import Kind
from migrator.rules.operations.base import Editor, Match, Operation
from migrator.rules.operations.table import OperationTable

_LARGEST_WORKSPACE = 2**64 - 1
_MEASUREMENTS = {
    key: (f"{key} is a measurement and cannot be set", "Drop the entry and tune again.")
    for key in ("config", "time")
}


@frozen(eq=False)
class SetWorkspace(Operation):
    """Gives each entry the value of the expression `workspace`, or its `listed` one.

    One that reads the old workspace is *relative*, and never runs twice on a value. Others stand.
    """

    kind = "set"
    own_keys = ("workspace", "entries")
    refused_keys = _MEASUREMENTS
    actions = frozenset({"changed"})

    workspace: Expression | None
    listed: dict[KeyAndSolver, int]

    @classmethod
    def parse(cls, table: OperationTable) -> "SetWorkspace":
        selector = table.selector(row_keys=("workspace",))
        rows = table.toml.tables("entries")
        if not rows or "workspace" in table.toml.values:
            for row in rows:
                if "workspace" in row.values:
                    problem = "workspace is given both here and for the whole operation"
                    raise row.error("workspace", problem, "Keep one of them.")
            return cls(selector, table.expression("workspace", Kind.NUMBER), {})
        listed: dict[KeyAndSolver, int] = {}
        for row in rows:
            value = row.require("workspace", int)
            if not 0 <= value <= _LARGEST_WORKSPACE:
                raise row.error("workspace", f"{value} is no workspace size", "Give it in bytes.")
            if listed.setdefault((row.values["key"], row.values["solver"]), value) != value:
                problem = "this entry is listed with two workspaces"
                raise row.error("workspace", problem, "Keep the one that the test requires.")
        return cls(selector, None, listed)

    def own_meaning(self) -> dict[str, object]:
        if self.workspace:
            return {"workspace": self.workspace.meaning}
        return {"workspaces": sorted([*entry, value] for entry, value in self.listed.items())}

    @property
    def stands(self) -> bool:
        return not self.is_relative

    @property
    def reads_findings(self) -> bool:
        return True

    def edit(self, editor: Editor) -> None:
        values: dict[EntryName, int] = {}
        matches = []
        for match in self._not_yet_set(editor):
            try:
                values[match.name] = self._value_for(match)
            except Undecided as doubt:
                matches.append(match._replace(doubt=doubt))
                continue
            if values[match.name] != match.entry.workspace:
                matches.append(match)
        for match in editor.accept(matches):
            change = partial(edits.with_workspace, entry=match.entry, workspace=values[match.name])
            editor.db.files[match.file].edit(match.key, change)

    def _not_yet_set(self, editor: Editor) -> list[Match]:
        matches = editor.matches(self)
        if self.is_relative:
            matches = _with_old_values(editor, matches)
        sets = [op for op in editor.operations() if isinstance(op, SetWorkspace)]
        # A build from before the change passes the old values too, so a failure overrules that.
        right = _old_values(editor.findings.needless) - _old_values(editor.findings.needed)
        waiting = []
        for match in matches:
            config = editor.db.config(match.key, match.entry.solver) if right else ""
            is_right = (match.name, config, str(match.entry.workspace)) in right
            if is_right and self.is_relative:
                continue
            if (is_right or editor.has_run) and self._has_final_value(match, sets):
                continue
            waiting.append(match)
        return waiting

    def _has_final_value(self, match: Match, sets: list["SetWorkspace"]) -> bool:
        """Whether the sets, run in turn up to this one or beyond, give the value that it has."""
        trial = match
        is_determined = False
        for position, op in enumerate(sets):
            with suppress(Undecided):
                if op.matches(trial.facts) and (is_determined or not op.is_relative):
                    entry = trial.entry.with_workspace(op._value_for(trial))
                    trial = Match(trial.file, trial.facts.with_entry(entry))
                    is_determined = True
            if is_determined and position >= sets.index(self) and trial.entry == match.entry:
                return True
        return False

    def _value_for(self, match: Match) -> int:
        if match.doubt:
            raise match.doubt
        if match.entry.workspace is None:
            raise Undecided("unreadable workspace")
        if not self.workspace:
            return self.listed[match.key, match.entry.solver]
        value = self.workspace.evaluate(match.facts)
        if type(value) is not int or not 0 <= value <= _LARGEST_WORKSPACE:
            raise Undecided(f"{value!r} is no workspace size")
        return value

    @property
    def is_relative(self) -> bool:
        return self.workspace is not None and "workspace" in self.workspace.names


class _Rewrite(NamedTuple):
    """A recorded change of one entry's workspace."""

    name: EntryName
    old: int | None
    new: int | None


def _old_values(changes: Iterable[EntryChange]) -> set[tuple[EntryName, str, str]]:
    return {(change.name, change.config, change.old_workspace) for change in changes}


def _with_old_values(editor: Editor, matches: list[Match]) -> list[Match]:
    """Once it has run, it meets only its recorded old values, where none was written since."""
    old_values = {(rewrite.name, rewrite.old) for rewrite in _rewrites(editor.records(editor.id))}
    if not old_values:
        return matches
    last_written = {rewrite.name: rewrite.new for rewrite in _rewrites(editor.records())}

    def has_returned(match: Match) -> bool:
        file, key, solver = name = match.name
        entry = editor.before.files[file].entries(key).get(solver, match.entry)
        if (name, entry.workspace) not in old_values:
            return False
        # An earlier migration that is running again may have just put this value here.
        is_being_redone = entry != editor.original.files[file].entries(key).get(solver)
        return is_being_redone or last_written[name] != entry.workspace

    return list(filter(has_returned, matches))


def _rewrites(records: Iterable[ChangeSet]) -> Iterator[_Rewrite]:
    for changes in records:
        for line in changes.find_lines:
            for action, solver in line.differences:
                if action == "changed" and not line.is_new_measurement(solver):
                    old = line.before[solver].workspace
                    yield _Rewrite(line.name(solver), old, line.after[solver].workspace)
