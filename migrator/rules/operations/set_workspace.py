"""`set`: rewrite the workspace of find entries."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple, Self

from attrs import frozen

from migrator.changes import edits
from migrator.changes.changeset import ChangeSet, EntryName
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
    """Gives each entry the value of `workspace`, and never runs twice on one value."""

    kind = "set"
    own_keys = ("workspace",)
    refused_keys = _MEASUREMENTS
    actions = frozenset({"changed"})

    workspace: Expression

    @classmethod
    def parse(cls, table: OperationTable) -> Self:
        return cls(table.selector(), table.expression("workspace", Kind.NUMBER))

    def own_meaning(self) -> dict[str, object]:
        return {"workspace": self.workspace.meaning}

    def edit(self, editor: Editor) -> None:
        values: dict[EntryName, int] = {}
        matches = []
        for match in _not_yet_set(editor, editor.matches(self)):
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

    def _value_for(self, match: Match) -> int:
        if match.doubt:
            raise match.doubt
        if match.entry.workspace is None:
            raise Undecided("unreadable workspace")
        value = self.workspace.evaluate(match.facts)
        if type(value) is not int or not 0 <= value <= _LARGEST_WORKSPACE:
            raise Undecided(f"{value!r} is no workspace size")
        return value


class _Rewrite(NamedTuple):
    """A recorded change of one entry's workspace."""

    name: EntryName
    old: int | None
    new: int | None


def _not_yet_set(editor: Editor, matches: list[Match]) -> list[Match]:
    """Once applied, it meets only its recorded old values, where no migration wrote them since."""
    own_records = editor.own_records()
    if own_records is None:
        return matches
    old_values = {(rewrite.name, rewrite.old) for rewrite in _rewrites(own_records)}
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
                if action == "changed":
                    old = line.before[solver].workspace
                    yield _Rewrite(line.name(solver), old, line.after[solver].workspace)
