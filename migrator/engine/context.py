"""One DB with everything that the workspace knows of it."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial
from typing import TypeVar

from migrator.dbfiles.database import Database, Digests
from migrator.dbfiles.names import DbFiles, DbName, discover
from migrator.dbfiles.storage.container import StoredFile
from migrator.dbfiles.storage.unpacking import Unpacking
from migrator.errors import InputError
from migrator.evidence.checked_receipt import Subject, Terms
from migrator.evidence.methods.registry import METHODS, promoted, why_unverifiable
from migrator.evidence.receipt_files import receipt_path
from migrator.evidence.recount import recounted
from migrator.evidence.store import ReceiptStore, Request, Support
from migrator.planning.options import PlanOptions
from migrator.planning.plan import MigrationPlan
from migrator.planning.planner import Planner, open_planner
from migrator.rules.expressions.facts import DbFacts
from migrator.rules.graph import MigrationGraph
from migrator.state.journal import is_writing, recover
from migrator.state.ledger import Ledger, event_files
from migrator.state.workspace import DbSettings, Workspace
from migrator.support.parallel import ordered_map
from migrator.support.reading import read_bytes
from migrator.support.words import suggestion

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
        # By event, what `evidence_of` has found.
        self.evidence: dict[str, Support] = {}
        self._reuse_blocks_from = reuse_blocks_from
        # Not `cached_property`: before Python 3.12, that lets only one thread in at a time.
        # In a list, so that the copies which `with_rules` makes share it.
        self._unpacking: list[Unpacking] = []
        self._receipts: ReceiptStore | None = None
        self._planner: Planner | None = None
        self._search: Planner | None = None

    def prefetch(self, with_receipts: bool = False) -> None:
        """Start decoding in the background, and judge the newest receipt meanwhile.

        It only saves time.
        """
        self._unpack()
        if with_receipts:
            for checked in self.receipts.intact[:1]:
                checked.verdict(self.terms)

    @property
    def facts(self) -> DbFacts:
        return DbFacts(self.name, self.settings.memory_bytes)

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
            recount = partial(recounted, self.graph, self._text_with)
            self._receipts = ReceiptStore(
                self.workspace, self.name, self.ledger.retractions, recount
            )
        return self._receipts

    @property
    def planner(self) -> Planner:
        """It goes by what the receipts show: a gate stands until its relaxation has evidence."""
        if self._planner is None:
            if self._search is None:
                self._search = open_planner(self._unpack(), self.graph, self._plan_options())
            findings = {}
            for migration in self._search.migrations:
                if any(op.reads_findings for op in migration.operations):
                    findings[migration.checksum] = self.receipts.findings(
                        migration.checksum, self.terms
                    )
            planner = self._search.assuming(findings=findings)
            unproven = [plan.migration.id for plan in planner.on_trial() if self._is_unproven(plan)]
            self._planner = planner.assuming(unproven=frozenset(unproven))
        return self._planner

    def with_rules(
        self,
        graph: MigrationGraph | None = None,
        settings: DbSettings | None = None,
        terms: Terms | None = None,
    ) -> "DbContext":
        """The same files, unpacked once, judged afresh and under other rules."""
        other = copy(self)
        other.graph = graph or self.graph
        other.settings = settings or self.settings
        other.terms = terms or Terms(other.settings.policy)
        other.evidence = {}
        other._planner = None
        if graph or settings:
            other._search = None
        if settings:
            other._receipts = None
        return other

    def receipt_path(self, id: str) -> str:
        return receipt_path(self.workspace, self.name, id)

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
                next_step = (
                    "If that is not merged yet, take it back with "
                    f"`migrate revert {id} --all --erase-since BASE`, then verify and apply again. "
                    "If it is, restore them from git, and put the change in a new migration."
                )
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
        if not self._unpacking:
            self.say("reading")
            other = self._reuse_blocks_from._unpack() if self._reuse_blocks_from else None
            limit = self.workspace.max_unpacked_bytes
            self._unpacking.append(Unpacking(self.files, self.raw, limit, other))
        return self._unpacking[0]

    def _plan_options(self) -> PlanOptions:
        return PlanOptions(
            history=self.ledger,
            memory_bytes=self.settings.memory_bytes,
            why_unverifiable=why_unverifiable,
            promoted=promoted,
        )

    def _is_unproven(self, plan: MigrationPlan) -> bool:
        if not plan.loosens_a_gate:
            return False
        request = Request(subject=Subject.of(plan.migration), entries=plan.spared, terms=self.terms)
        lacks_evidence = plan.spared and self.receipts.support(request).refusal
        return bool(lacks_evidence or plan.undecided or plan.refusal)

    def _text_with(self, digests: Digests) -> Database | None:
        return self.ledger.text_with(self.database, digests)


def load_migrations(workspace: Workspace) -> MigrationGraph:
    """Each is checked against the evidence method that it asks for."""
    graph = MigrationGraph.load(workspace.migration_files())
    for migration in graph:
        name = migration.evidence
        if name not in METHODS:
            problem = f"evidence cannot be {name!r}"
            raise migration.error("evidence", problem, suggestion(name, METHODS))
        METHODS[name].require_fit(migration)
    return graph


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
