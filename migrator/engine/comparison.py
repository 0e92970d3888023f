"""One DB now and at a base revision. `diff` and `check --base` share it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from attrs import evolve

from migrator.changes.changeset import Action, RecordChange
from migrator.changes.merge import changed_keys
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.text import Text
from migrator.engine.authors import Authors
from migrator.engine.context import DbContext, files_of
from migrator.engine.summary import Cause, DbDelta, summarise
from migrator.engine.winners import doomed_entries
from migrator.state.events import Event, evidence_class, is_carried
from migrator.state.workspace import Workspace


class OutsideChanges(NamedTuple):
    """What was done to a DB with no record.

    `gated` counts, by migration, the removals that it would have made. A refresh may lack gated
    entries, but a change that brings no new measurement is no refresh.
    """

    gated: dict[str, int]
    is_refresh: bool


class BaseComparison:
    """A DB beside its base. Today's migrations say which of the base's entries were gated."""

    def __init__(self, now: DbContext, base_workspace: Workspace) -> None:
        self.now = now
        base_files = files_of(base_workspace, now.name)
        self.base = DbContext(base_workspace, base_files, now.graph, reuse_blocks_from=now)
        known = {event.id for event in self.base.ledger.events}
        self.new_events = [event for event in now.ledger.events if event.id not in known]
        self._lines: list[RecordChange] | None = None
        self._authors: Authors | None = None

    @property
    def has_same_bytes(self) -> bool:
        return self.base.raw == self.now.raw

    @property
    def lines(self) -> list[RecordChange]:
        if self._lines is None:
            self._lines = list(_differing_lines(self.base.database, self.now.database))
        return self._lines

    @property
    def authors(self) -> Authors:
        if self._authors is None:
            self._authors = Authors()
            for event in self.new_events:
                self._authors.add(event.migration or "", self.now.ledger.change_set(event))
        return self._authors

    def delta(self) -> DbDelta | None:
        """None if the text is the same."""
        before = self.base.database
        after = self.now.database
        self.now.say("comparing")
        if before.digests() == after.digests():
            return None
        doomed = doomed_entries(self.now.planner.sequence())
        causes = tuple(_cause(event) for event in self.new_events if event.changes)
        return evolve(
            summarise(before, after, self.lines, self.authors, doomed),
            causes=causes,
            failing=self._failing(causes),
            removed_outside=self.outside_changes().gated,
        )

    def outside_changes(self) -> OutsideChanges:
        unexplained = list(self._unexplained())
        if not unexplained or not self.base.raw:
            return OutsideChanges({}, is_refresh=bool(unexplained))
        pending = Authors.of_plans(self.base.previewing_planner().sequence())
        gated: Counter[str] = Counter()
        is_refresh = False
        for action, line, solver in unexplained:
            migration = pending.of(line, solver)
            if migration and action != "added":
                gated[migration] += 1
            elif not migration and action != "removed":
                is_refresh = True
        return OutsideChanges(dict(gated), is_refresh)

    def _unexplained(self) -> Iterator[tuple[Action, RecordChange, str]]:
        for line in self.lines:
            if not is_find_file(line.file) or line.file not in self.now.raw:
                continue
            for action, solver in line.differences:
                if not self.authors.of(line, solver):
                    yield action, line, solver

    def _failing(self, causes: tuple[Cause, ...]) -> dict[str, tuple[int, ...]]:
        failing = {}
        for cause in causes:
            for checked in filter(None, map(self.now.receipts.get, cause.receipts)):
                if counts := checked.verdict(self.now.terms).failing:
                    failing[checked.id] = counts
        return failing


def _cause(event: Event) -> Cause:
    return Cause(
        migration=event.migration or "",
        kind=event.kind,
        evidence=evidence_class(event.evidence),
        carried=is_carried(event.evidence),
        receipts=tuple(citation.receipt for citation in event.evidence),
        entries=event.entries,
        perf_entries=event.perf_entries,
    )


def _differing_lines(before: Database, after: Database) -> Iterator[RecordChange]:
    """The order of the entries on a line means nothing."""
    nothing = EditedFile(Text(b""))
    for file in sorted({*before.files, *after.files}):
        old = before.files.get(file, nothing)
        new = after.files.get(file, nothing)
        for key in changed_keys(old.text, new.text):
            if old.entries(key) != new.entries(key):
                yield RecordChange(file, key, old.entries(key), new.entries(key))
