"""`dedupe`: keep the first of each repeated solver on a line, which is the one MIOpen reads."""

from functools import partial

from attrs import frozen

from migrator.changes import edits
from migrator.dbfiles.records import repeats_on
from migrator.rules.expressions.facts import Facts, users_of
from migrator.rules.operations.base import Editor, Operation, match_of
from migrator.rules.operations.table import OperationTable


@frozen(eq=False)
class Dedupe(Operation):
    """Removes the items that MIOpen ignores, from both files. It needs no selector."""

    kind = "dedupe"
    actions = frozenset({"deduplicated"})
    searches_db = False

    @classmethod
    def parse(cls, table: OperationTable) -> "Dedupe":
        return cls(table.selector(may_be_empty=True))

    def own_meaning(self) -> dict[str, object]:
        return {}

    def edit(self, editor: Editor) -> None:
        for file, edited in editor.db.files.items():
            for key in sorted(edited.text.keys_with_repeats | edited.rewritten_keys()):
                for solver in repeats_on(edited.first_line(key)):
                    if self._selects(editor, file, key, solver):
                        edited.edit(key, partial(edits.without_repeats, solver=solver))

    def _selects(self, editor: Editor, file: str, key: str, solver: str) -> bool:
        if not self.selector.when:
            return self.selector.covers(solver)
        db = editor.db
        entries = db.files[file].entries(key)
        if file in db.finds:
            config = partial(db.known_config, key, solver)
            users = [Facts(editor.db_facts, key, entries[solver], entries.keys, config)]
        else:
            users = users_of(editor.db_facts, db, key, entries[solver])
        match = match_of(file, self.matches, *users)
        # The files show a repeat, so no test has to examine the entry. Only a doubt can keep it.
        if match and match.doubt:
            editor.accept([match])
        return bool(match and not match.doubt)
