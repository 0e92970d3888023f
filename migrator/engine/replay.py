"""Staging applied changes once more, so that `verify` can confirm them from their records."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from migrator.changes.changeset import ChangeSet, EntryChange, EntryName
from migrator.changes.edits import drop_unused_config, put_entries
from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.records import Entry
from migrator.engine.applied import LastingChange, evidence_of, lasting_changes
from migrator.engine.context import DbContext
from migrator.evidence.methods.registry import promoted
from migrator.evidence.pending import Work
from migrator.planning.plan import MigrationPlan
from migrator.planning.planner import Planner
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Findings


class Replay(Work):
    """Today's DB with some migrations' lapsed changes taken back, and plans that make them again.

    Changes that were `tested` already are left out. So is one that needs another config in a perf
    entry than one before it did: a second replay takes that.
    """

    def __init__(
        self, db: DbContext, planner: Planner, migrations: list[Migration], tested: set[EntryChange]
    ) -> None:
        # What is pending would fail the test, and count against the build.
        doomed = _changed_by_pending(planner)
        self._changes: dict[Migration, list[LastingChange]] = defaultdict(list)
        self._spared: dict[Migration, list[EntryChange]] = defaultdict(list)
        self._configs: dict[EntryName, list[Entry]] = {}
        for migration in migrations:
            applied = reversed(db.ledger.applied(migration.id))
            own = [event for event in applied if evidence_of(db, event).refusal]
            for event in own:
                for lasting in lasting_changes(db, event):
                    change = lasting.change
                    if change not in tested and self._claim_config(db.database, change):
                        self._changes[migration].append(lasting)
            if any(event.relaxed for event in own):
                doubting = planner.assuming(doubted=frozenset({migration.id}))
                self._spared[migration] = list(doubting.plan(migration).spared)
        self._migrations = migrations
        self.db = self._taken_back(db.database, doomed)
        for spared in self._spared.values():
            spared[:] = [c for c in spared if c not in tested and self._still_holds(c)]

    def plans(
        self,
        refused_checksums: Collection[str] = (),
        findings: Mapping[str, Findings] | None = None,
    ) -> list[MigrationPlan]:
        plans = []
        before = self.db
        for migration in self._migrations:
            if migration.checksum in refused_checksums:
                continue
            after = _made_again(before, self._changes[migration])
            changes = ChangeSet.between(before, after)
            plan = MigrationPlan(migration, before, after, changes, self._spared[migration])
            plan.promoted = promoted(migration, changes)
            if plan.to_confirm:
                plans.append(plan)
                before = after
        return plans

    def _claim_config(self, db: Database, change: EntryChange) -> bool:
        perf_key = perf_key_of(change.key)
        if not db.perf or not perf_key or change.action == "deduplicated":
            return True
        name = EntryName(db.name.perf_file, perf_key, change.solver)
        entries = [Entry(change.solver, change.config)] if change.config else []
        return self._configs.setdefault(name, entries) == entries

    def _taken_back(self, now: Database, doomed: set[EntryName]) -> Database:
        wanted: dict[EntryName, Sequence[Entry]] = dict.fromkeys(doomed, ())
        for name, entries in self._configs.items():
            config = entries[0].value if entries else ""
            for file, key in now.find_keys(name.key):
                # A sibling would be tested with a config that is not its own.
                if now.config(key, name.solver) != config:
                    wanted[EntryName(file, key, name.solver)] = ()
        wanted |= self._configs
        for changes in self._changes.values():
            wanted |= {lasting.change.name: lasting.old for lasting in changes}
        db = now.fork()
        put_entries(db, wanted)
        return db

    def _still_holds(self, change: EntryChange) -> bool:
        return change.solver in self.db.files[change.file].entries(change.key)


def _made_again(before: Database, changes: Sequence[LastingChange]) -> Database:
    after = before.fork()
    put_entries(after, {lasting.change.name: lasting.new for lasting in changes})
    for change, _, _ in changes:
        if change.action == "removed":
            drop_unused_config(after, change.key, change.solver)
    return after


def _changed_by_pending(planner: Planner) -> set[EntryName]:
    names: set[EntryName] = set()
    for plan in planner.sequence():
        names.update(change.name for change in plan.changes.entries if change.action == "removed")
    return names
