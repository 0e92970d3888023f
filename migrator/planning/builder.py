"""Running a migration's operations. Each finds all its matches before it edits anything."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from migrator.changes import edits
from migrator.changes.changeset import ChangeSet, EntryChange, RecordChange
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import LineChange
from migrator.dbfiles.records import Entry
from migrator.planning.matcher import Match, Matcher
from migrator.planning.plan import AppliedHistory, KeptEntry, MigrationPlan, Reach
from migrator.rules.expressions.facts import Facts, MissingFact, Undecided
from migrator.rules.migration import Drop, Migration, Rename, Restore, SetWorkspace
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted


class PlanOptions(NamedTuple):
    """Entries out of `reach` are left alone, unless `whole_effect` asks what the rules would do to them too."""

    matcher: Matcher
    past: AppliedHistory
    reach: Reach
    whole_effect: bool
    drops_configs: bool = True


class PlanBuilder:
    def __init__(self, circumstances: PlanOptions, migration: Migration, before: Database) -> None:
        self._matcher, self._past, self._reach, self._whole_effect, self._drops_configs = (
            circumstances
        )
        self._migration = migration
        self._db = before.fork()
        self._step = MigrationPlan(migration, before, before)

    def build(self) -> MigrationPlan:
        plan = self._step
        try:
            for op in self._migration.operations:
                match op:
                    case Drop():
                        self._drop(op)
                    case Rename():
                        self._rename(op)
                    case SetWorkspace():
                        self._set(op)
                    case Restore():
                        self._restore(op)
        except edits.Clash as clash:
            plan.refusal = Refusal(RefusalKind.CLASH, f"rename clash: {clash}")
        changes = ChangeSet.between(plan.before, self._db)
        if self._db.perf_is_sqlite and changes.perf_lines:
            text = "it would have to change the SQLite perf-db, which is never written; convert that to text"
            plan.refusal = plan.refusal or Refusal(RefusalKind.READ_ONLY, text)
        if plan.refusal:
            plan.spared = []
        elif changes:
            plan.after, plan.changes = self._db, changes
            self._note_hidden_lines()
        return plan

    def _drop(self, op: Drop) -> None:
        db, matches = self._db, self._accepted(self._matches(op))
        for match in matches:
            db.files[match.file].edit(match.key, partial(edits.without, solver=match.entry.solver))
        if op.perf == "keep" or not db.perf or not self._drops_configs:
            return
        if not db.perf_is_sqlite:
            for match in matches:
                edits.drop_unused_config(db, match.key, match.entry.solver)
        elif rows := sum(bool(db.config(match.key, match.entry.solver)) for match in matches):
            self._step.notes.append(
                f"the SQLite perf-db is never written, so the rows of {counted(rows, 'entry')} stay there unused"
            )

    def _rename(self, op: Rename) -> None:
        db, matches = self._db, self._accepted(self._matches(op), becoming=op.to)
        for match in matches:
            draft = db.files[match.file]
            if op.to in draft.entries(match.key):
                raise edits.Clash(f"{match.key} would hold {op.to} twice")
            draft.edit(match.key, partial(edits.renamed, solver=match.entry.solver, to=op.to))
            db.rewritten_keys.add(match.key)
        for match in matches:
            edits.move_config(db, match.key, match.entry.solver, op.to)

    def _set(self, op: SetWorkspace) -> None:
        values, matches = {}, []
        for match in self._not_yet_set(self._matches(op)):
            try:
                values[match] = None if match.doubt else _new_workspace(op, match.facts)
            except Undecided as doubt:
                match = match._replace(doubt=doubt)
            if match.doubt or values[match] != match.entry.workspace:
                matches.append(match)
        for match in self._accepted(matches):
            change = partial(edits.with_workspace, entry=match.entry, workspace=values[match] or 0)
            self._db.files[match.file].edit(match.key, change)
            self._db.rewritten_keys.add(match.key)

    def _not_yet_set(self, matches: list[Match]) -> list[Match]:
        """Once applied, `set` meets only the recorded old values, and only where nothing wrote them since."""
        if not self._past.has_had(self._migration):
            return matches
        own = _workspace_changes(self._past.changes(self._migration.id))
        old_values = {(entry, old) for entry, old, _ in own}
        last_written = {entry: new for entry, _, new in _workspace_changes(self._past.changes())}
        before = self._step.before

        def has_returned(match: Match) -> bool:
            name = (match.file, match.key, match.entry.solver)
            value = (
                before.files[match.file]
                .entries(match.key)
                .get(match.entry.solver, match.entry)
                .workspace
            )
            # An earlier `set` that is running again has just put this value here.
            is_being_redone = match.key in before.rewritten_keys
            return (name, value) in old_values and (last_written[name] != value or is_being_redone)

        return list(filter(has_returned, matches))

    def _restore(self, op: Restore) -> None:
        self._spare(op)
        returns, seen, retuned = edits.Returns(self._db), set[tuple[str, str, str]](), 0
        chosen: list[tuple[Match, LineChange, dict[str, LineChange]]] = []
        for changes in reversed(self._past.changes(op.gate)):
            perf_lines = changes.first_changes(self._db.name.perf_file)
            for line, entry in self._removed_entries(changes, seen):
                config = changes.configs.get((line.key, entry.solver), "")
                facts = Facts(
                    self._matcher.gates.db_facts,
                    line.key,
                    entry,
                    tuple(line.before),
                    partial(str, config),
                )
                if not (match := self._relaxed(op, line.file, facts)):
                    continue
                if _was_retuned(self._db, line, entry.solver, config):
                    retuned += 1
                elif self._accepted([match]):
                    chosen.append((match, changes.first_changes(line.file)[line.key], perf_lines))
        for match, removal, perf_lines in chosen:
            returns.find_item(match.file, removal, match.entry.solver)
            returns.config(match.key, match.entry.solver, match.facts.find_config(), perf_lines)
        returns.finish()
        self._step.relaxed.update([op.gate] * len(chosen))
        if retuned:
            self._step.notes.append(f"{counted(retuned, 'entry')} not restored: re-tuned since")

    def _spare(self, op: Restore) -> None:
        """A restore is no waiver: the entries that it keeps from the gate have to pass the test."""
        gates = self._matcher.gates
        gate = gates.get(op.gate)
        if not gate or self._past.is_relaxed(self._migration, op.gate):
            return
        in_force = {
            migration.id
            for migration, other in gates.relaxations
            if self._past.is_relaxed(migration, other.gate)
        }
        holding = self._matcher.suspending(
            {migration.id for migration, _ in gates.relaxations} - in_force
        )
        gated: dict[tuple[str, str, str], Match] = {}
        for drop in gate.operations:
            if isinstance(drop, Drop):
                matches = holding.matches(gate, drop, self._db)
                gated |= {(m.file, m.key, m.entry.solver): m for m in matches if not m.doubt}
        relaxed = (self._relaxed(op, match.file, match.facts) for match in gated.values())
        for match in self._accepted(filter(None, relaxed)):
            solver, config = match.entry.solver, match.facts.find_config()
            workspace = str(match.entry.workspace)
            self._step.spared.append(
                EntryChange("spared", match.file, match.key, solver, config, workspace)
            )
            self._step.relaxed[op.gate] += 1

    def _removed_entries(
        self, changes: ChangeSet, seen: set[tuple[str, str, str]]
    ) -> Iterator[tuple[RecordChange, Entry]]:
        for line in changes.find_lines:
            for solver in (
                sorted(line.before.keys() - line.after.keys())
                if line.file in self._db.files
                else ()
            ):
                if (line.file, line.key, solver) not in seen:
                    seen.add((line.file, line.key, solver))
                    if solver not in self._db.files[line.file].entries(line.key):
                        yield line, line.before[solver]

    def _relaxed(self, op: Restore, file: str, facts: Facts) -> Match | None:
        gates = self._matcher.gates.fully_relaxed
        try:
            if op.selector.matches(facts) and not any(
                gates.removes(m, facts) for m in gates.migrations
            ):
                return Match(file, facts)
        except Undecided as doubt:
            return Match(file, facts, doubt)
        return None

    def _matches(self, op: Drop | Rename | SetWorkspace) -> list[Match]:
        return self._matcher.matches(self._migration, op, self._db)

    def _accepted(self, matches: Iterable[Match], becoming: str | None = None) -> list[Match]:
        """The matches to act on. The others are noted on the step."""
        accepted, plan = [], self._step
        for match in matches:
            entry = (match.file, match.key, match.entry.solver)
            if match.doubt:
                plan.undecided.append(KeptEntry(*entry, str(match.doubt)))
                if isinstance(match.doubt, MissingFact):
                    plan.refusal = Refusal(RefusalKind.MISSING_FACT, str(match.doubt))
                continue
            reason = self._reach(self._migration, match.file, match.key, match.entry)
            if becoming and not reason:
                reason = self._reach(
                    self._migration, match.file, match.key, match.entry._replace(solver=becoming)
                )
            if reason:
                plan.unverifiable.append(KeptEntry(*entry, reason))
            if not reason or self._whole_effect:
                accepted.append(match)
        return accepted

    def _note_hidden_lines(self) -> None:
        for file, lines in self._step.changes.lines.items():
            first = self._step.changes.first_changes(file)
            if hidden := sum(
                not first[line.key].after and first[line.key] is not line for line in lines
            ):
                self._step.notes.append(
                    f"{file}: {counted(hidden, 'hidden duplicate line')} deleted with the first line of the key, "
                    "so that MIOpen does not start to read it"
                )


def _new_workspace(op: SetWorkspace, facts: Facts) -> int:
    if facts.entry.workspace is None:
        raise Undecided("unreadable workspace")
    value = op.workspace.evaluate(facts)
    if type(value) is not int or not 0 <= value < 2**64:
        raise Undecided(f"{value!r} is no workspace size")
    return value


def _workspace_changes(
    change_sets: Iterable[ChangeSet],
) -> Iterator[tuple[tuple[str, str, str], int | None, int | None]]:
    for changes in change_sets:
        for line in changes.find_lines:
            for action, solver in line.differences:
                if action == "changed":
                    yield (
                        (line.file, line.key, solver),
                        line.before[solver].workspace,
                        line.after[solver].workspace,
                    )


def _was_retuned(db: Database, removal: RecordChange, solver: str, config: str) -> bool:
    """An old time cannot be ranked against new ones, and belongs to the old config."""
    now = db.files[removal.file].entries(removal.key)
    if any(
        entry.time != removal.before[other].time
        for other, entry in now.items()
        if other in removal.before
    ):
        return True
    return db.config(removal.key, solver) not in ("", config)
