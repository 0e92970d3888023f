"""One DB with everything that the workspace knows of it."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial
from typing import TypeVar

from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import DbFiles
from migrator.dbfiles.storage.container import StoredFile
from migrator.dbfiles.storage.unpacking import Unpacking
from migrator.engine.format_1 import upgrade_receipt
from migrator.errors import InputError
from migrator.evidence.checked_receipt import Subject, Terms
from migrator.evidence.methods.registry import why_unverifiable
from migrator.evidence.store import ReceiptStore, Request
from migrator.planning.gates import Gates
from migrator.planning.matcher import Matcher
from migrator.planning.planner import Planner
from migrator.planning.prefilter import prefilter
from migrator.rules.expressions.facts import DbFacts
from migrator.rules.graph import MigrationGraph
from migrator.state.journal import Write, is_writing, recover, require_no_link
from migrator.state.ledger import Ledger, event_files
from migrator.state.workspace import Workspace
from migrator.support.parallel import cores, ordered_map
from migrator.support.reading import read_bytes
from migrator.support.words import counted, listed

T = TypeVar("T")


class DbContext:
    """The files are unpacked on first use. `twin` is another version of them, whose blocks may be the same."""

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
        self._twin = reuse_blocks_from
        self._unpacking: Unpacking | None = None
        # Not `cached_property`: before Python 3.12, that lets only one thread in at a time.
        self._planner: Planner | None = None
        self._relaxed_planner: Planner | None = None
        self._receipts: ReceiptStore | None = None
        self.ledger, self.raw = self._snapshot()

    def unpack(self) -> Unpacking:
        """Starts the work, and returns at once."""
        if self._unpacking is None:
            self.workspace.progress.step(f"{self.name.base}: reading")
            reuse_blocks_from = self._twin.unpack() if self._twin else None
            self._unpacking = Unpacking(
                self.files, self.raw, self.workspace.max_unpacked_bytes, reuse_blocks_from
            )
        return self._unpacking

    @property
    def database(self) -> Database:
        return self.unpack().database()

    @property
    def has_drifted(self) -> bool:
        return bool(self.ledger.heads) and self.ledger.has_drifted(self.database.digests())

    def prefetch(self) -> None:
        """Start on the files, and judge the receipts while they are decoded."""
        self.unpack()
        for checked in self.receipts.intact:
            checked.verdict(self.terms)

    @property
    def planner(self) -> Planner:
        """It holds the DB to each gate that it has had, until evidence backs a relaxation."""
        if self._planner is None:
            self._planner = self.relaxed_planner.suspending(set(self._unproven_relaxations()))
        return self._planner

    @property
    def relaxed_planner(self) -> Planner:
        """It takes every relaxation for granted, as `verify` does in order to test them."""
        if self._relaxed_planner is None:
            self._relaxed_planner = self.new_planner()
        return self._relaxed_planner

    @property
    def receipts(self) -> ReceiptStore:
        if self._receipts is None:
            upgrade = partial(upgrade_receipt, self)
            self._receipts = ReceiptStore(
                self.workspace, self.name, self.ledger.retractions, upgrade
            )
        return self._receipts

    def with_graph(self, graph: MigrationGraph) -> "DbContext":
        """The same files, unpacked once, under other migrations."""
        other = copy(self)
        other.graph = graph
        other._unpacking = self.unpack()
        other._planner = other._relaxed_planner = other._receipts = None
        return other

    def new_planner(self, whole_effect: bool = False, watch_thresholds: bool = False) -> Planner:
        gates = Gates(self.graph, DbFacts(self.name, self.settings.memory_bytes))
        sieves = prefilter(self.unpack().find_texts(), gates, watch_thresholds)
        return Planner(
            Matcher(self.database, gates, sieves), self.ledger, why_unverifiable, whole_effect
        )

    def migration_errors(self) -> Iterator[InputError]:
        """Ways in which the migrations no longer say what was applied."""
        base = self.name.base
        for id, checksum in sorted(
            {(event.migration or "", event.checksum) for event in self.ledger.applied()}
        ):
            migration = self.graph.get(id)
            file = self.workspace.migrations / f"{id}.toml"
            if migration is None:
                yield InputError(
                    f"{id} was applied to {base}, but has been deleted",
                    "Restore it from git.",
                    file=file,
                )
            elif migration.checksum != checksum:
                problem = f"the operations of {id} were edited after it was applied to {base}"
                yield InputError(
                    problem,
                    "Restore them from git, and put the change in a new migration.",
                    file=file,
                )
            elif not migration.covers(self.name):
                problem = f"the scope of {id} now leaves out {base}, which has had it"
                yield InputError(
                    problem,
                    f"Put it back, or first run `migrate revert {id} --db {base}`.",
                    file=file,
                )

    def require_faithful_migrations(self) -> None:
        for fault in self.migration_errors():
            raise fault

    def file_warnings(self) -> Iterator[str]:
        for file in self.unpack().stored().values():
            path = self.workspace.relative(file.path)
            if numbers := [str(number + 1) for number in file.text.ill_formed]:
                yield f"{path}: {counted(len(numbers), 'ill-formed line')} kept as found: line {listed(numbers, 20)}"
            elif not file.text.has_records:
                yield f"{path}: it holds no entry"

    def file_writes(self, result: Database) -> list[Write]:
        """Only for the files that differ."""
        changed = [(file, result.files[name]) for name, file in self.unpack().stored().items()]
        changed = [(file, draft) for file, draft in changed if draft.splices()]
        for file, _ in changed:
            require_no_link(self.workspace, file.path)
        if changed:
            self.workspace.progress.step(
                f"{self.name.base}: packing {listed(file.path.name for file, _ in changed)}"
            )

        def write(edited: tuple[StoredFile, EditedFile]) -> Write:
            file, draft = edited
            return Write(file.path, file.pack(draft, cores()), file.packed_sha256)

        return list(ordered_map(write, changed, len(changed)))

    def _unproven_relaxations(self) -> Iterator[str]:
        planner = self.relaxed_planner
        for migration, op in planner.gates.relaxations:
            gate = planner.gates.get(op.gate)
            if (
                not gate
                or not self.ledger.has_had(gate)
                or self.ledger.is_relaxed(migration, gate.id)
            ):
                continue
            plan = planner.plan(migration)
            request = Request(subject=Subject.of(migration), entries=plan.spared, terms=self.terms)
            if (
                plan.undecided
                or plan.refusal
                or (plan.spared and self.receipts.support(request).refusal)
            ):
                yield migration.id

    def _snapshot(self) -> tuple[Ledger, dict[str, bytes]]:
        """Readers take no lock. Every write adds an event, so one that ran meanwhile shows in the listing."""
        workspace = self.workspace
        while True:
            recover(workspace)
            events = event_files(workspace, self.name)
            ledger = Ledger(workspace, self.name)
            raw = {
                name: read_bytes(path, workspace.max_unpacked_bytes)
                for name, path in self.files.paths.items()
            }
            if not is_writing(workspace) and event_files(workspace, self.name) == events:
                return ledger, raw


def load_migrations(workspace: Workspace) -> MigrationGraph:
    return MigrationGraph.load(workspace.migration_files())


def each_db(
    workspace: Workspace,
    selected: Iterable[DbFiles],
    graph: MigrationGraph,
    work: Callable[[DbContext], T],
) -> list[T]:
    """At most `jobs` DBs are in memory at once, so `work` must not return anything that holds one."""
    dbs = list(selected)
    return list(
        ordered_map(
            lambda files: work(DbContext(workspace, files, graph)),
            dbs,
            min(workspace.jobs, len(dbs)),
        )
    )
