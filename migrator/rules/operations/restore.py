"""`restore`: relax an earlier gate, and bring back what it removed."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from attrs import frozen

from migrator.changes import edits
from migrator.changes.changeset import ChangeSet, EntryName, RecordChange
from migrator.changes.tunings import Removals
from migrator.rules.expressions.facts import Facts
from migrator.rules.operations.base import Editor, Operation, match_of
from migrator.rules.operations.table import OperationTable
from migrator.support.words import counted


class _Removal(NamedTuple):
    """An entry that the gate removed, and where that is on record."""

    changes: ChangeSet
    line: RecordChange
    solver: str

    @property
    def config(self) -> str:
        return self.changes.configs.get((self.line.key, self.solver), "")


@frozen(eq=False)
class Restore(Operation):
    """Exempts what it matches from the migration `gate`: in the DB, and in that one's records."""

    kind = "restore"
    own_keys = ("from",)
    actions = frozenset({"added", "spared"})
    searches_db = False

    gate: str

    @classmethod
    def parse(cls, table: OperationTable) -> "Restore":
        return cls(table.selector(may_be_empty=True), table.toml.require("from", str))

    def own_meaning(self) -> dict[str, object]:
        return {"from": self.gate}

    @property
    def relaxed_gate(self) -> str:
        return self.gate

    def edit(self, editor: Editor) -> None:
        gated = editor.gated_in_db(self.gate)
        lets_in = partial(self._lets_in, editor)
        relaxed = (match_of(match.file, lets_in, match.facts) for match in gated)
        spared = editor.accept(filter(None, relaxed))
        removals = self._to_bring_back(editor)
        returns = edits.Returns(editor.db)
        for removal in removals:
            changes, line, solver = removal
            returns.find_item(line.file, changes.first_changes[line.file][line.key], solver)
            perf_lines = changes.first_changes[editor.db.name.perf_file]
            returns.config(line.key, solver, removal.config, perf_lines)
        returns.finish()
        editor.relax(self.gate, spared, len(removals))
        if not gated and not editor.records(self.gate) and not editor.has_run:
            editor.note(
                f"this DB has no record of what {self.gate} removed. "
                "If those entries went by hand, bring them back from git: "
                '`migrate new "TITLE" --from-rev REV --solver NAME`'
            )

    def _to_bring_back(self, editor: Editor) -> list[_Removal]:
        history = Removals(editor.records(), editor.records(with_undone=True))
        chosen = []
        left_out: Counter[str] = Counter()
        for removal in self._still_removed(editor):
            line = removal.line
            entry = line.before[removal.solver]
            config = partial(str, removal.config)
            facts = Facts(editor.db_facts, line.key, entry, line.before.keys, config)
            match = match_of(line.file, partial(self._lets_in, editor), facts)
            if not match:
                continue
            if reason := _why_outdated(editor, history, removal):
                left_out[reason] += 1
            elif editor.accept([match]):
                chosen.append(removal)
        for reason, count in left_out.items():
            editor.note(f"{counted(count, 'entry')} not restored: {reason}")
        return chosen

    def _still_removed(self, editor: Editor) -> Iterator[_Removal]:
        """Where a refresh made the gate remove an entry twice, the newer values count."""
        files = editor.db.files
        seen: set[EntryName] = set()
        for changes in reversed(editor.records(self.gate)):
            for line in changes.find_lines:
                if line.file not in files:
                    continue
                for solver in sorted(line.removed_solvers):
                    is_back = solver in files[line.file].entries(line.key)
                    if not is_back and line.name(solver) not in seen:
                        yield _Removal(changes, line, solver)
                    seen.add(line.name(solver))

    def _lets_in(self, editor: Editor, facts: Facts) -> bool:
        """Not an entry that another migration removes anyway."""
        return self.matches(facts) and not editor.is_gated(facts, if_all_relax=True)


def _why_outdated(editor: Editor, history: Removals, removal: _Removal) -> str | None:
    """An old time cannot be ranked against new ones, and belongs to the old config."""
    line = removal.line
    # A line that pending migrations have only now emptied was not pruned.
    if history.was_pruned(line.file, line.key, editor.original.files[line.file].entries(line.key)):
        return "pruned since"
    has_other_config = editor.db.config(line.key, removal.solver) not in ("", removal.config)
    if has_other_config or history.was_retuned(line, editor.db.files[line.file].entries(line.key)):
        return "re-tuned since"
    return None
