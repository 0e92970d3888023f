"""`verify --draft`: drafting between the test of a DB and the test of its result."""

from pathlib import Path

from attrs import define

from migrator.drafting.unexplained import Options, SortedFailures, sort_failures
from migrator.drafting.writer import draft_text, write_migration
from migrator.engine.context import DbContext, load_migrations
from migrator.errors import InputError
from migrator.evidence.failures import Failure


@define
class Drafter:
    """Writes a migration for the failures that none explains.

    Afterwards `path` is its file, or `refusal` is why none was written although one was needed.
    """

    title: str
    sweeping: bool
    path: str | None = None
    refusal: str | None = None

    def __call__(self, db: DbContext, failures: list[Failure]) -> DbContext:
        found = SortedFailures()
        try:
            sort_failures(found, db, failures, Options(self.sweeping), None)
            if not found.unexplained:
                return db
            path = write_migration(db.workspace, self.title, draft_text(found))
        except InputError as error:
            self.refusal = str(error)
            return db
        self.path = db.workspace.relative(Path(path))
        return db.with_rules(load_migrations(db.workspace))
