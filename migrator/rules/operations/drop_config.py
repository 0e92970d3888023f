"""`drop-config`: remove perf entries, and leave the find-db alone."""

from collections.abc import Iterator
from functools import partial

from attrs import frozen

from migrator.changes import edits
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.records import Entry
from migrator.rules.expressions.facts import Facts, users_of
from migrator.rules.operations.base import Editor, Operation, match_of
from migrator.rules.operations.table import OperationTable


@frozen(eq=False)
class DropConfig(Operation):
    """A gate on perf entries, those that no find entry uses included."""

    kind = "drop-config"
    actions = frozenset({"config-dropped"})
    searches_db = False

    @classmethod
    def parse(cls, table: OperationTable) -> "DropConfig":
        return cls(table.selector())

    def own_meaning(self) -> dict[str, object]:
        return {}

    def matches(self, facts: Facts) -> bool:
        return self.selector.matches(facts) and bool(facts.find_config())

    def edit(self, editor: Editor) -> None:
        db = editor.db
        if not db.perf:
            return
        matches = []
        for perf_key, config in self._candidates(db.perf):
            users = users_of(editor.db_facts, db, perf_key, config)
            if match := match_of(db.name.perf_file, self.selector.matches, *users):
                matches.append(match)
        for match in editor.accept(matches):
            without_it = partial(edits.without, solver=match.entry.solver)
            db.perf.edit(perf_key_of(match.key) or match.key, without_it)

    def _candidates(self, perf: EditedFile) -> Iterator[tuple[str, Entry]]:
        if self.selector.solvers:
            for solver in sorted(self.selector.solvers):
                for key in perf.keys_with(solver):
                    yield key, perf.entries(key)[solver]
            return
        for key in dict.fromkeys([*perf.text.keys, *sorted(perf.rewritten_keys())]):
            for config in perf.entries(key).values():
                yield key, config
