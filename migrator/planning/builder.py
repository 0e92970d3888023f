"""Running one migration's operations on a copy of a DB, to make its plan."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from migrator.changes.changeset import ChangeSet, EntryChange, EntryName
from migrator.changes.edits import Clash, sharing_entries
from migrator.dbfiles.database import Database
from migrator.planning.matcher import Matcher
from migrator.planning.plan import KeptEntry, MigrationPlan
from migrator.rules.expressions.facts import Facts, MissingFact
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Findings, Match, Operation
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted

_SQLITE_IS_READ_ONLY = Refusal(
    RefusalKind.READ_ONLY,
    "it would have to change the SQLite perf-db, which is never written; convert that to text",
)


class PlanBuilder:
    """The `Editor` that operations are given. It never asks one what kind it is."""

    def __init__(self, matcher: Matcher, migration: Migration, before: Database) -> None:
        options = matcher.options
        self.db = before.fork()
        self.before = before
        self.original = matcher.original
        self.db_facts = matcher.db_facts
        self.id = migration.id
        self.has_run = options.history.has_had(migration)
        self.findings = options.findings.get(migration.checksum, Findings())
        self._matcher = matcher
        self._options = options
        self._migration = migration
        self._plan = MigrationPlan(migration, before, before, is_repeat=self.has_run)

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
        plan.waits_for = self._prerequisites()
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

    def operations(self) -> Sequence[Operation]:
        return [op for migration in self._matcher.gates.migrations for op in migration.operations]

    def records(
        self, migration_id: str | None = None, with_undone: bool = False
    ) -> Sequence[ChangeSet]:
        return self._options.history.changes(migration_id, with_undone)

    def has_declared_loss(self) -> bool:
        return self._options.history.has_declared_loss(self._migration)

    def keep_line(self, file: str, key: str, line: str) -> None:
        self._plan.seen[file, key] = line

    def is_gated(self, facts: Facts, if_all_relax: bool = False) -> bool:
        matcher = self._matcher
        if if_all_relax and self._options.unproven:
            matcher = matcher.assuming(evolve(self._options, unproven=frozenset()))
        return matcher.gates.removes(facts)

    def let_in(self, facts: Facts) -> None:
        for relaxation in self._matcher.gates.letting_in(facts):
            self._plan.relaxed[relaxation.gate.id] += 1
            self._plan.proves.add(relaxation.migration.checksum)

    def gated_in_db(self, gate: str) -> list[Match]:
        migration = self._on_trial(gate)
        if not migration:
            return []
        on_trial = frozenset(each.migration.id for each in self._matcher.gates.on_trial())
        matcher = self._matcher.assuming(evolve(self._options, unproven=on_trial))
        gated: dict[EntryName, Match] = {}
        for op in migration.operations:
            if op.can_be_relaxed:
                matches = matcher.matches(migration, op, self.db)
                gated |= {match.name: match for match in matches if not match.doubt}
        return list(gated.values())

    def relax(self, gate: str, spared: Sequence[Match], restored: int) -> None:
        plan = self._plan
        for match in spared:
            config = self.db.config(match.key, match.entry.solver)
            workspace = str(match.entry.workspace)
            plan.spared.append(EntryChange("spared", *match.name, config, workspace))
        migration = self._on_trial(gate)
        is_standing = migration is not None and self._options.history.has_had(migration)
        plan.loosens_a_gate |= is_standing
        if spared or restored:
            plan.relaxed[gate] += len(spared) + restored
            # If it was recorded with nothing to do, it is only now due.
            plan.is_repeat &= migration is None
            if migration and not is_standing:
                plan.lands_with.append(gate)

    def _on_trial(self, gate: str) -> Migration | None:
        """The gate, if this migration's relaxation of it is not in force yet."""
        for relaxation in self._matcher.gates.on_trial():
            if relaxation.migration is self._migration and relaxation.gate.id == gate:
                return relaxation.gate
        return None

    def _prerequisites(self) -> tuple[str, ...]:
        migration = self._migration
        if self.has_run and not self._plan.has_work:
            return ()
        # A gate is not waited for with nothing to bring back, or if it matches for lack of this.
        if not self._plan.has_work or migration.id in self._options.unproven:
            return migration.depends_on
        return migration.prerequisites

    def _why_unverifiable(self, match: Match, becoming: str | None) -> str | None:
        why = self._options.why_unverifiable
        reason = why(self._migration, match.file, match.key, match.entry)
        if reason or not becoming:
            return reason
        return why(self._migration, match.file, match.key, match.entry._replace(solver=becoming))

    def _note_hidden_lines(self) -> None:
        changes = self._plan.changes
        for file, lines in changes.lines.items():
            first = changes.first_changes[file]
            later = (line for line in lines if line is not first[line.key])
            if hidden := sum(not first[line.key].after for line in later):
                self.note(
                    f"{file}: {counted(hidden, 'hidden duplicate line')} deleted with the first "
                    "line of the key, so that MIOpen does not start to read it"
                )
