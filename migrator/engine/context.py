"""One DB with everything that the workspace knows of it."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from attrs import evolve

from migrator.changes.changeset import RightValue
from migrator.dbfiles.database import Database
from migrator.dbfiles.names import DbFiles, DbName, discover
from migrator.dbfiles.storage.container import StoredFile
from migrator.dbfiles.storage.unpacking import Unpacking
from migrator.engine.format_1 import upgrade_receipt
from migrator.errors import InputError
from migrator.evidence.checked_receipt import Subject, Terms
from migrator.evidence.methods.registry import promoted, why_unverifiable
from migrator.evidence.store import ReceiptStore, Request
from migrator.planning.options import PlanOptions
from migrator.planning.planner import Planner, open_planner
from migrator.rules.graph import MigrationGraph
from migrator.state.journal import is_writing, recover
from migrator.state.ledger import Ledger, event_files
from migrator.state.workspace import DbSettings, Workspace
from migrator.support.parallel import ordered_map
from migrator.support.reading import read_bytes

if TYPE_CHECKING:
    from migrator.engine.applied import Backing

T = TypeVar("T")


class DbContext:
    """One DB: its files, ledger, receipts and migrations, as they stood at one moment.

    `raw` holds the bytes on disk, which are unpacked on first use. `reuse_blocks_from` is another
    version of the DB, with which they may have bzip2 blocks in common.
    """

    def __init__(
        self,
        workspace: Workspace,
        files: DbFiles,
        graph: MigrationGraph,
        reuse_blocks_from: "DbContext | None" = None,
    ) -> None:
        self.workspace = workspace
        self.files = files
        self.name = files.name
        self.graph = graph
        self.settings = workspace.settings(files.name)
        self.terms = Terms(self.settings.policy)
        self.ledger, self.raw = _snapshot(workspace, files)
        self.backings: dict[object, Backing] = {}
        self._reuse_blocks_from = reuse_blocks_from
        # Not `cached_property`: before Python 3.12, that lets only one thread in at a time.
        self._unpacking: Unpacking | None = None
        self._receipts: ReceiptStore | None = None
        self._planner: Planner | None = None
        self._relaxed_planner: Planner | None = None
        self._testing_planner: Planner | None = None
        self._right_values: set[RightValue] | None = None

    def prefetch(self, with_receipts: bool = False) -> None:
        """Start decoding in the background, and judge the newest receipt meanwhile.

        It only saves time.
        """
        self._unpack()
        if with_receipts:
            for checked in self.receipts.intact[:1]:
                checked.verdict(self.terms)

    @property
    def database(self) -> Database:
        return self._unpack().database()

    @property
    def stored_files(self) -> dict[str, StoredFile]:
        return self._unpack().stored()

    @property
    def has_drifted(self) -> bool:
        return bool(self.ledger.heads) and self.ledger.has_drifted(self.database.digests())

    @property
    def receipts(self) -> ReceiptStore:
        if self._receipts is None:
            retractions = self.ledger.retractions
            upgrade = partial(upgrade_receipt, self)
            self._receipts = ReceiptStore(self.workspace, self.name, retractions, upgrade)
        return self._receipts

    @property
    def planner(self) -> Planner:
        """It holds the DB to each gate that it has had, until evidence backs a relaxation."""
        if self._planner is None:
            self._planner = self.relaxed_planner.suspending(set(self._unproven_relaxations()))
        return self._planner

    @property
    def relaxed_planner(self) -> Planner:
        """It takes every relaxation for granted, as `verify` must in order to test them."""
        if self._relaxed_planner is None:
            self._relaxed_planner = open_planner(self._unpack(), self.graph, self._plan_options())
        return self._relaxed_planner

    def testing_planner(self) -> Planner:
        """For `verify`. A workspace that an earlier build found right, this one may not."""
        if self._testing_planner is None:
            planner = self.relaxed_planner.with_options(is_shown_right=lambda value: False)
            self._testing_planner = planner
        return self._testing_planner

    def previewing_planner(self, watch_thresholds: bool = False) -> Planner:
        """It changes unverifiable entries too, so its plans are never for writing."""
        options = evolve(self._plan_options(), whole_effect=True, watch_thresholds=watch_thresholds)
        return open_planner(self._unpack(), self.graph, options)

    def say(self, activity: str) -> None:
        self.workspace.progress.step(f"{self.name.base}: {activity}")

    def migration_errors(self) -> Iterator[InputError]:
        """Ways in which the migrations no longer say what was applied."""
        base = self.name.base
        applied = {(event.migration or "", event.checksum) for event in self.ledger.applied()}
        for id, checksum in sorted(applied):
            migration = self.graph.get(id)
            if migration is None:
                problem = f"{id} was applied to {base}, but has been deleted"
                next_step = "Restore it from git."
            elif migration.checksum != checksum:
                problem = f"the operations of {id} were edited after it was applied to {base}"
                next_step = "Restore them from git, and put the change in a new migration."
            elif not migration.covers(self.name):
                problem = f"the scope of {id} now leaves out {base}, which has had it"
                next_step = f"Put it back, or first run `migrate revert {id} --db {base}`."
            else:
                continue
            yield InputError(problem, next_step, file=self.workspace.migrations / f"{id}.toml")

    def require_faithful_migrations(self) -> None:
        for error in self.migration_errors():
            raise error

    def _unpack(self) -> Unpacking:
        if self._unpacking is None:
            self.say("reading")
            other = self._reuse_blocks_from._unpack() if self._reuse_blocks_from else None
            limit = self.workspace.max_unpacked_bytes
            self._unpacking = Unpacking(self.files, self.raw, limit, other)
        return self._unpacking

    def _plan_options(self) -> PlanOptions:
        return PlanOptions(
            history=self.ledger,
            memory_bytes=self.settings.memory_bytes,
            why_unverifiable=why_unverifiable,
            promoted=promoted,
            is_shown_right=self._is_shown_right,
            first_seen=lambda migration: self.receipts.first_seen(migration.checksum, self.terms),
        )

    def _is_shown_right(self, value: RightValue) -> bool:
        if self._right_values is None:
            self._right_values = self.receipts.right_values(self.terms)
        return value in self._right_values

    def _unproven_relaxations(self) -> Iterator[str]:
        planner = self.relaxed_planner
        for migration, _, gate_id in planner.gates.relaxations:
            gate = planner.gates.get(gate_id)
            if not gate or not self.ledger.has_had(gate):
                continue  # The two land together.
            if self.ledger.is_relaxed(migration, gate_id):
                continue
            plan = planner.plan(migration)
            request = Request(subject=Subject.of(migration), entries=plan.spared, terms=self.terms)
            lacks_evidence = plan.spared and self.receipts.support(request).refusal
            if lacks_evidence or plan.undecided or plan.refusal:
                yield migration.id

    def with_rules(self, graph: MigrationGraph, settings: DbSettings | None = None) -> "DbContext":
        """The same files, unpacked once, under other migrations and settings."""
        self._unpack()
        other = copy(self)
        other.graph = graph
        other.backings = {}
        other._planner = other._relaxed_planner = other._testing_planner = None
        if settings:
            other.settings = settings
            other.terms = Terms(settings.policy)
            other._receipts = other._right_values = None
        return other


def each_db(
    workspace: Workspace,
    selected: Iterable[DbFiles],
    graph: MigrationGraph,
    work: Callable[[DbContext], T],
) -> list[T]:
    """At most `jobs` DBs are in memory at once, so `work` must return nothing that holds one."""
    dbs = list(selected)

    def open_and_work(files: DbFiles) -> T:
        return work(DbContext(workspace, files, graph))

    return list(ordered_map(open_and_work, dbs, min(workspace.jobs, len(dbs))))


def files_of(workspace: Workspace, name: DbName) -> DbFiles:
    """With no paths if the workspace lacks this DB."""
    for files in discover(workspace.dbs):
        if files.name == name:
            return files
    return DbFiles(name, {})


def _snapshot(workspace: Workspace, files: DbFiles) -> tuple[Ledger, dict[str, bytes]]:
    """Readers take no lock. Every write adds an event, so the listing shows one that overlapped."""
    limit = workspace.max_unpacked_bytes
    while True:
        recover(workspace)
        events = event_files(workspace, files.name)
        ledger = Ledger(workspace, files.name)
        raw = {name: read_bytes(path, limit) for name, path in files.paths.items()}
        if not is_writing(workspace) and event_files(workspace, files.name) == events:
            return ledger, raw
