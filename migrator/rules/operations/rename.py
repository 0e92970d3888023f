"""`rename`: give entries to another solver, in both files."""

from functools import partial

from attrs import frozen

from migrator.changes import edits
from migrator.dbfiles.records import ALGORITHMS
from migrator.rules.expressions.facts import Facts
from migrator.rules.operations.base import Editor, Operation
from migrator.rules.operations.table import OperationTable


@frozen(eq=False)
class Rename(Operation):
    """A gate on the old name, whose entries keep their values under the name `to`."""

    kind = "rename"
    own_keys = ("to",)
    actions = frozenset({"removed", "added"})

    to: str

    @classmethod
    def parse(cls, table: OperationTable) -> "Rename":
        selector = table.selector()
        to = table.solver("to")
        if to in (selector.solvers or ()) or to in ALGORITHMS:
            raise table.error("to", f"cannot rename to {to!r}", "Give the solver's new name.")
        return cls(selector, to)

    def own_meaning(self) -> dict[str, object]:
        return {"to": self.to}

    @property
    def new_solvers(self) -> frozenset[str]:
        return frozenset({self.to})

    def matches(self, facts: Facts) -> bool:
        return facts.entry.solver != self.to and self.selector.matches(facts)

    def edit(self, editor: Editor) -> None:
        matches = editor.accept(editor.matches(self), becoming=self.to)
        for match in matches:
            find_db = editor.db.files[match.file]
            if self.to in find_db.entries(match.key):
                raise edits.Clash(f"rename clash: {match.key} would hold {self.to} twice")
            find_db.edit(match.key, partial(edits.renamed, solver=match.entry.solver, to=self.to))
        # Only now is it known which siblings keep the old name.
        for match in matches:
            edits.move_config(editor.db, match.key, match.entry.solver, self.to)
