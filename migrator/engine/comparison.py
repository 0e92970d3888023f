"""One DB now and at a base revision. `diff` and `check --base` share it."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from migrator.changes.changeset import RecordChange
from migrator.changes.merge import changed_keys
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import DbFiles, DbName, discover, is_find_file
from migrator.dbfiles.text import Text
from migrator.engine.context import DbContext
from migrator.engine.summary import Authors
from migrator.state.events import Event
from migrator.state.workspace import Workspace


def files_of(workspace: Workspace, name: DbName) -> DbFiles:
    """With no paths if the workspace lacks this DB."""
    return next(
        (files for files in discover(workspace.dbs) if files.name == name), DbFiles(name, {})
    )


class BaseComparison:
    """The base is opened with today's migrations: they say which of its entries were gated."""

    def __init__(self, now: DbContext, base_workspace: Workspace) -> None:
        self.now = now
        self.base = DbContext(
            base_workspace, files_of(base_workspace, now.name), now.graph, reuse_blocks_from=now
        )
        known = {event.id for event in self.base.ledger.events}
        self.new_events: list[Event] = [
            event for event in now.ledger.events if event.id not in known
        ]
        self._lines: list[RecordChange] | None = None

    @property
    def has_same_bytes(self) -> bool:
        return self.base.raw == self.now.raw

    @property
    def lines(self) -> list[RecordChange]:
        if self._lines is None:
            before, after = self.base.database, self.now.database
            self._lines = [
                line
                for file in sorted({*before.files, *after.files})
                for line in _differing_lines(file, _draft(before, file), _draft(after, file))
            ]
        return self._lines

    @cached_property
    def authors(self) -> Authors:
        ledger = self.now.ledger
        return Authors(
            (event.migration or "", ledger.change_set(event)) for event in self.new_events
        )

    def gated_changes_outside(self) -> tuple[dict[str, int], bool]:
        """By migration, how many of its changes were made with no record; and whether anything was re-tuned.

        A refresh may lack gated entries. A change that brings no new measurement is no refresh.
        """
        unexplained = [
            (action, line, solver)
            for line in self.lines
            if is_find_file(line.file) and line.file in self.now.raw
            for action, solver in line.differences
            if not self.authors.of(line, solver)
        ]
        if not unexplained or not self.base.raw:
            return {}, bool(unexplained)
        planner = self.base.new_planner(whole_effect=True)
        pending = Authors((plan.migration.id, plan.changes) for plan in planner.sequence())
        verdicts = [(action, pending.of(line, solver)) for action, line, solver in unexplained]
        counts = Counter(
            migration for action, migration in verdicts if migration and action != "added"
        )
        return dict(counts), any(
            action != "removed" and not migration for action, migration in verdicts
        )


def _draft(db: Database, file: str) -> EditedFile:
    return db.files.get(file) or EditedFile(Text(b""))


def _differing_lines(file: str, old: EditedFile, new: EditedFile) -> Iterator[RecordChange]:
    """The order of the entries on a line means nothing."""
    for key in changed_keys(old.text, new.text):
        if old.entries(key) != new.entries(key):
            yield RecordChange(file, key, old.entries(key), new.entries(key))
