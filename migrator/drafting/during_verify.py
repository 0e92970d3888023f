"""`verify --draft`: drafting between the test of a DB and the test of its result."""

from collections import Counter

from attrs import Factory, define

from migrator.drafting.repair import DraftOptions, draft_repair
from migrator.drafting.tested import Tested
from migrator.engine.context import DbContext, load_migrations
from migrator.errors import InputError
from migrator.evidence.failures import Failure


@define
class Drafter:
    """Writes a migration for the failures that none explains.

    Afterwards `path` is its file, or `refusal` is why none was written although one was needed.
    `matches` counts what its rules match in each other DB.
    """

    title: str
    sweeping: bool
    path: str | None = None
    refusal: str | None = None
    matches: Counter[str] = Factory(Counter)

    def __call__(self, db: DbContext, failures: list[Failure]) -> DbContext:
        tested = Tested(db.name, lambda: db, failures)
        try:
            repair = draft_repair(db.workspace, self.title, [tested], DraftOptions(self.sweeping))
        except InputError as error:
            self.refusal = str(error)
            return db
        if not repair.path:
            return db
        for rule in repair.rules:
            self.matches.update(rule.elsewhere)
        self.path = db.workspace.relative(repair.path)
        return db.with_rules(load_migrations(db.workspace))
