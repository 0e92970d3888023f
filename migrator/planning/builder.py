"""Running one migration's operations on a copy of a DB, to make its plan."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from migrator.changes.changeset import ChangeSet, EntryChange, EntryName, RightValue, SeenLines
from migrator.changes.edits import Clash, sharing_entries
from migrator.dbfiles.database import Database
from migrator.planning.matcher import Matcher
from migrator.planning.options import PlanOptions
from migrator.planning.plan import KeptEntry, MigrationPlan
from migrator.rules.expressions.facts import Facts, MissingFact, Undecided
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Match, Operation
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted

_SQLITE_IS_READ_ONLY = Refusal(
    RefusalKind.READ_ONLY,
    "it would have to change the SQLite perf-db, which is never written; convert that to text",
)


class PlanBuilder:
    """The `Editor` that operations are given. It never asks one what kind it is."""

    def __init__(
        self, matcher: Matcher, options: PlanOptions, migration: Migration, before: Database
    ) -> None:
        self.db = before.fork()
        self.before = before
        self.original = matcher.original
        self.db_facts = matcher.gates.db_facts
        self._matcher = matcher
        self._fully_relaxed = matcher.gates.suspending(())
        self._options = options
        self._history = options.history
        self._migration = migration
        self._plan = MigrationPlan(migration, before, before)

    def build(self) -> MigrationPlan:
        plan = self._plan
        try:
            for op in self._migration.operations:
                op.edit(self)
        except Clash as clash:
            plan.refusal = plan.refusal or Refusal(RefusalKind.CLASH, str(clash))
        changes = ChangeSet.between(self.before, self.db)
        if self.db.perf_is_sqlite and changes.perf_lines:
            plan.refusal = plan.refusal or _SQLITE_IS_READ_ONLY
        if plan.refusal:
            plan.spared.clear()
        elif changes:
            plan.after = self.db
            plan.changes = changes
            plan.promoted = self._options.promoted(self._migration, changes)
            plan.sharing = sharing_entries(self.db, changes.config_writes)
            self._note_hidden_lines()
        return plan

    def matches(self, op: Operation) -> list[Match]:
        return self._matcher.matches(self._migration, op, self.db)

    def accept(self, matches: Iterable[Match], becoming: str | None = None) -> list[Match]:
        plan = self._plan
        accepted = []
        for match in matches:
            if match.doubt:
                plan.undecided.append(KeptEntry(*match.name, str(match.doubt)))
                if isinstance(match.doubt, MissingFact):
                    plan.refusal = Refusal(RefusalKind.MISSING_FACT, str(match.doubt))
                continue
            reason = self._why_unverifiable(match, becoming)
            if reason:
                plan.unverifiable.append(KeptEntry(*match.name, reason))
            if not reason or self._options.whole_effect:
                accepted.append(match)
        return accepted

    def note(self, text: str) -> None:
        self._plan.notes.append(text)

    def own_records(self) -> Sequence[ChangeSet] | None:
        if not self._history.has_had(self._migration):
            return None
        return self.records(self._migration.id)

    def is_shown_right(self, match: Match) -> bool:
        config = self.db.config(match.key, match.entry.solver)
        workspace = str(match.entry.workspace)
        value = RightValue(self._migration.checksum, match.name, config, workspace)
        return self._options.is_shown_right(value)

    def operations(self) -> Sequence[Operation]:
        return [op for migration in self._matcher.gates.migrations for op in migration.operations]

    def records(
        self, migration_id: str | None = None, with_undone: bool = False
    ) -> Sequence[ChangeSet]:
        return self._history.changes(migration_id, with_undone)

    def line_as_first_seen(self, file: str, key: str) -> str:
        line = self._first_seen.get((file, key), self.original.files[file].first_line(key))
        self._plan.seen[file, key] = line
        return line

    @cached_property
    def _first_seen(self) -> SeenLines:
        """Its change records stand in for a receipt that is lost."""
        recorded = {}
        for changes in reversed(self.records(self._migration.id, with_undone=True)):
            for line in changes.find_lines + changes.perf_lines:
                recorded[line.file, line.key] = line.line_before
        return recorded | self._options.first_seen(self._migration)

    def is_gated(self, facts: Facts) -> bool:
        gates = self._fully_relaxed
        return any(gates.removes(migration, facts) for migration in gates.migrations)

    def is_barred(self, facts: Facts) -> bool:
        gates = self._matcher.gates
        return any(gates.removes(migration, facts) for migration in gates.migrations)

    def let_in(self, facts: Facts) -> None:
        gates = self._matcher.gates
        for migration, op, gate_id in gates.relaxations:
            gate = gates.get(gate_id)
            if not gate or self._options.is_relaxed(migration, gate_id):
                continue
            with suppress(Undecided):
                if op.matches(facts) and any(
                    o.can_be_relaxed and o.matches(facts) for o in gate.operations
                ):
                    self._plan.relaxed[gate_id] += 1
                    self._plan.proves.add(migration.checksum)

    def gated_in_db(self, gate: str) -> list[Match]:
        gates = self._matcher.gates
        migration = gates.get(gate)
        if not migration or self._options.is_relaxed(self._migration, gate):
            return []
        not_in_force = set()
        for relaxation in gates.relaxations:
            if not self._options.is_relaxed(relaxation.migration, relaxation.gate):
                not_in_force.add(relaxation.migration.id)
        matcher = self._matcher.suspending(not_in_force)
        gated: dict[EntryName, Match] = {}
        for op in migration.operations:
            if op.can_be_relaxed:
                matches = matcher.matches(migration, op, self.db)
                gated |= {match.name: match for match in matches if not match.doubt}
        return list(gated.values())

    def relax(self, gate: str, spared: Sequence[Match], restored: int) -> None:
        for match in spared:
            config = self.db.config(match.key, match.entry.solver)
            workspace = str(match.entry.workspace)
            self._plan.spared.append(EntryChange("spared", *match.name, config, workspace))
        if spared or restored:
            self._plan.relaxed[gate] += len(spared) + restored

    def _why_unverifiable(self, match: Match, becoming: str | None) -> str | None:
        why = self._options.why_unverifiable
        reason = why(self._migration, match.file, match.key, match.entry)
        if reason or not becoming:
            return reason
        return why(self._migration, match.file, match.key, match.entry._replace(solver=becoming))

    def _note_hidden_lines(self) -> None:
        changes = self._plan.changes
        for file, lines in changes.lines.items():
            first = changes.first_changes(file)
            later = (line for line in lines if line is not first[line.key])
            if hidden := sum(not first[line.key].after for line in later):
                self.note(
                    f"{file}: {counted(hidden, 'hidden duplicate line')} deleted with the first "
                    "line of the key, so that MIOpen does not start to read it"
                )
