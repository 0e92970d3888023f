"""`verify --draft`: drafting between the test of a DB and the test of its result."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from migrator.drafting.unexplained import Options, Triage, sort_failures
from migrator.drafting.writer import draft_text, write_migration
from migrator.engine.context import DbContext
from migrator.engine.migrations import load_migrations
from migrator.errors import InputError
from migrator.evidence.failures import Failure
from migrator.evidence.pending import PendingWork
from migrator.rules.migration import Migration


class DraftRequest(NamedTuple):
    """The title of the migration to draft, and whether its lists may be long."""

    title: str
    sweeping: bool


class DraftingWork(PendingWork):
    """Pending work that gains a migration for the failures which it does not explain.

    Afterwards `context` knows that migration, and `path` is its file. `refusal` is why none was
    written although one was needed.
    """

    def __init__(
        self, db: DbContext, migrations: Sequence[Migration], request: DraftRequest
    ) -> None:
        super().__init__(db.testing_planner(), migrations)
        self.context = db
        self.path: str | None = None
        self.refusal: str | None = None
        self._request = request

    def learn(self, failures: list[Failure]) -> None:
        workspace = self.context.workspace
        triage = Triage()
        try:
            sort_failures(triage, self.context, failures, Options(self._request.sweeping), None)
            if not triage.unexplained:
                return
            path = Path(write_migration(workspace, self._request.title, draft_text(triage)))
        except InputError as error:
            self.refusal = str(error)
            return
        self.path = workspace.relative(path)
        self.context = self.context.with_rules(load_migrations(workspace))
        ids = {path.stem, *(migration.id for migration in self._migrations)}
        self._planner = self.context.testing_planner()
        self._migrations = [m for m in self._planner.migrations if m.id in ids]
