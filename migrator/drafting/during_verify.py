"""`verify --draft`: drafting between the test of a DB and the test of its result."""

from collections import Counter
from pathlib import Path

from attrs import Factory, define

from migrator.drafting.scope import drafted_rules
from migrator.drafting.unexplained import Options, SortedFailures, sort_failures
from migrator.drafting.writer import draft_text, write_migration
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
        found = SortedFailures()
        try:
            sort_failures(found, db, failures, Options(self.sweeping), None)
            found.require_a_sound_part(None)
            if not found.unexplained:
                return db
            rules = drafted_rules(db.workspace, found)
            path = write_migration(db.workspace, self.title, draft_text(found, rules))
        except InputError as error:
            self.refusal = str(error)
            return db
        for rule in rules:
            self.matches.update({} if rule.is_local else rule.elsewhere)
        self.path = db.workspace.relative(Path(path))
        return db.with_rules(load_migrations(db.workspace))
