"""One DB now and at a base revision. `diff` and `check --base` share it."""

from collections.abc import Iterator
from copy import copy

from attrs import evolve

from migrator.changes.changeset import RecordChange
from migrator.changes.consistency import new_bad_joins
from migrator.changes.merge import changed_first_lines
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import is_find_file
from migrator.engine.context import DbContext
from migrator.evidence.receipt_summary import summary_of
from migrator.review.attribution import Attribution
from migrator.review.base import Base
from migrator.review.delta import DbDelta, summarise
from migrator.review.effects import recorded_cause
from migrator.review.outside import OutsideChanges, OutsideSorter
from migrator.review.preview import whole_effect_planner
from migrator.review.touched import altered_ids, lone_gates
from migrator.review.winners import doomed_entries
from migrator.rules.graph import MigrationGraph
from migrator.state.workspace import DbSettings


class BaseComparison:
    """A DB beside its base, which is read with its own migrations and settings.

    `altered` are the ids of the migrations that differ. If it is `of_gates_alone`, nothing else
    does, and both sides have only those.
    """

    def __init__(self, now: DbContext, base: Base) -> None:
        self.revision = base.revision
        self.altered = altered_ids(now.name, now.graph, base)
        earlier = base.graph
        self.of_gates_alone = False
        if gates := lone_gates(now, base):
            self.of_gates_alone = True
            now = now.with_rules(MigrationGraph(gates))
            covering = (migration for migration in earlier if migration.covers(now.name))
            earlier = MigrationGraph(each for each in covering if each.id in self.altered)
        self.now = now
        if now.name in base.untouched:
            self.base = now.with_rules(earlier, base.untouched_settings(now.name, now.workspace))
        else:
            files = base.files_of(now.name, now.workspace)
            self.base = DbContext(base.workspace, files, earlier, reuse_blocks_from=now)
        # A record that is lost must hide nothing else.
        now.ledger.skips_lost_records = self.base.ledger.skips_lost_records = True
        known = {event.id for event in self.base.ledger.events}
        self.new_events = [event for event in now.ledger.events if event.id not in known]
        now.ledger.proposed = {event.id for event in self.new_events}
        self._lines: list[RecordChange] | None = None
        self._attribution: Attribution | None = None
        self._outside: OutsideChanges | None = None
        self.base_by_todays_rules = self.base.with_rules(now.graph, now.settings)

    def judged_by(self, graph: MigrationGraph, settings: DbSettings) -> "BaseComparison":
        """The same change, had it left these rules in place."""
        other = copy(self)
        other.now = self.now.with_rules(graph, settings)
        other.base_by_todays_rules = self.base.with_rules(graph, settings)
        return other

    @property
    def reason(self) -> str | None:
        """Why lines or files were lost. It is of the files as they were last replaced."""
        adopted = [event for event in self.new_events if event.kind == "adopt"]
        return adopted[-1].reason if adopted else None

    @property
    def has_same_bytes(self) -> bool:
        return self.base.raw == self.now.raw

    @property
    def lines(self) -> list[RecordChange]:
        if self._lines is None:
            recorded = {}
            for changes in map(self.now.ledger.changes_of, self.new_events):
                for line in changes.all_lines:
                    recorded[line.file, line.line_before, line.line_after] = line
            self._lines = list(_differing_lines(self.base.database, self.now.database, recorded))
        return self._lines

    @property
    def attribution(self) -> Attribution:
        """An event that the same change undoes explains nothing, as it needs no evidence."""
        if self._attribution is None:
            self._attribution = Attribution()
            new = {event.id for event in self.new_events}
            applied = self.now.ledger.applied()
            for event in self.new_events:
                if event in applied or not new.issuperset(event.undoes):
                    self._attribution.add(event.migration or "", self.now.ledger.changes_of(event))
        return self._attribution

    def delta(self, watch_thresholds: bool = False) -> DbDelta | None:
        """None if the text is the same."""
        if self.has_same_bytes:
            return None
        self.base.prefetch()
        before = self.base.database
        after = self.now.database
        self.now.say("comparing")
        if before.digests() == after.digests():
            return None
        doomed = doomed_entries(self.now.planner.sequence())
        events = [event for event in self.new_events if event.changes or event.relaxed]
        on_base = None
        if watch_thresholds and events:
            on_base = whole_effect_planner(self.base_by_todays_rules)
        causes = tuple(recorded_cause(self.now, event, on_base) for event in events)
        cited = dict.fromkeys(id for cause in causes for id in cause.receipts)
        found = filter(None, map(self.now.receipts.get, cited))
        receipts = tuple(summary_of(checked, self.now.terms) for checked in found)
        outside = self.outside_changes()
        joins = new_bad_joins(before, after).items()
        return evolve(
            summarise(before, after, self.lines, self.attribution, doomed),
            causes=causes,
            receipts=receipts,
            failing={receipt.id: receipt.failing for receipt in receipts if receipt.failing},
            removed_outside=dict(outside.gated + outside.gated_in_retunes),
            changed_by_hand=len(outside.clean_up) + len(outside.edits),
            lost_lines=len(outside.lost_keys),
            lost_files=tuple(outside.lost_files),
            loss_reason=outside.reason,
            refresh=outside.refresh,
            hidden_lines={file: len(own.hidden) for file, own in joins if own.hidden},
            run_together={file: len(own.run_together) for file, own in joins if own.run_together},
        )

    def outside_changes(self) -> OutsideChanges:
        if self._outside is None:
            lost_files = sorted(self.base.raw.keys() - self.now.raw.keys())
            outside = OutsideChanges(lost_files=lost_files, reason=self.reason)
            if self.base.raw and self._has_unexplained_changes():
                sorter = OutsideSorter(outside, self.attribution, self._pending_in_base())
                for line in sorted(self.lines, key=lambda line: not is_find_file(line.file)):
                    sorter.add(line)
            self._outside = outside
        return self._outside

    def _pending_in_base(self) -> list[Attribution]:
        """What today's migrations would have done to the base, and what its own would."""
        contexts = [self.base_by_todays_rules, self.base]
        return [Attribution.of_plans(whole_effect_planner(db).sequence()) for db in contexts]

    def _has_unexplained_changes(self) -> bool:
        for line in self.lines:
            if not all(self.attribution.of(line, solver) for _, solver in line.differences):
                return True
        return False


def _differing_lines(
    before: Database, after: Database, recorded: dict[tuple[str, str, str], RecordChange]
) -> Iterator[RecordChange]:
    """The order of a line's entries means nothing. A `recorded` line is not parsed again."""
    nothing = EditedFile.of("")
    for file in sorted({*before.files, *after.files}):
        old = before.files.get(file, nothing)
        new = after.files.get(file, nothing)
        for key, old_line, new_line in changed_first_lines(old.text, new.text):
            line = recorded.get((file, old_line, new_line))
            line = line or RecordChange(file, key, old_line, new_line)
            if line.differences or line.changed_repeats():
                yield line
