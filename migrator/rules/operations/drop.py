"""`drop`: remove find entries, and the perf entries that only they used."""

from functools import partial

from attrs import frozen

from migrator.changes import edits
from migrator.rules.operations.base import Editor, Match, Operation
from migrator.rules.operations.table import OperationTable
from migrator.support.words import counted


@frozen(eq=False)
class Drop(Operation):
    """The usual gate. `perf` says whether perf entries `follow` their find entries or `keep`."""

    kind = "drop"
    own_keys = ("entries", "perf")
    actions = frozenset({"removed"})
    can_be_relaxed = True

    perf: str

    @classmethod
    def parse(cls, table: OperationTable) -> "Drop":
        return cls(table.selector(), table.toml.choice("perf", ("follow", "keep"), "follow"))

    def own_meaning(self) -> dict[str, object]:
        return {"perf": self.perf}

    def edit(self, editor: Editor) -> None:
        matches = editor.accept(editor.matches(self))
        for match in matches:
            without_it = partial(edits.without, solver=match.entry.solver)
            editor.db.files[match.file].edit(match.key, without_it)
        if self.perf == "follow":
            _drop_configs(editor, matches)


def _drop_configs(editor: Editor, matches: list[Match]) -> None:
    db = editor.db
    if not db.perf_is_sqlite:
        for match in matches:
            edits.drop_unused_config(db, match.key, match.entry.solver)
        return
    if rows := sum(bool(db.config(match.key, match.entry.solver)) for match in matches):
        editor.note(
            "the SQLite perf-db is never written, "
            f"so the rows of {counted(rows, 'entry')} stay there unused"
        )
