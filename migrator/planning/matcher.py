"""Finding the entries that an operation matches, in a DB as earlier migrations have left it."""

from collections.abc import Iterable, Iterator
from functools import partial

from migrator.dbfiles.database import Database
from migrator.planning.gates import Gates
from migrator.planning.options import PlanOptions
from migrator.planning.prefilter import Candidates
from migrator.rules.expressions.facts import DbFacts, Facts, Undecided
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Match, Operation


class Matcher:
    """Judges, entry by entry, the lines that the prefilter picked from the `original` text."""

    def __init__(
        self,
        original: Database,
        db_facts: DbFacts,
        migrations: list[Migration],
        candidates: dict[Operation, Candidates],
        options: PlanOptions,
    ) -> None:
        self.original = original
        self.db_facts = db_facts
        self.options = options
        self.gates = Gates(migrations, options)
        self._candidates = candidates

    def assuming(self, options: PlanOptions) -> "Matcher":
        migrations = self.gates.migrations
        return Matcher(self.original, self.db_facts, migrations, self._candidates, options)

    def matches(
        self, migration: Migration, op: Operation, db: Database, keys: Iterable[str] | None = None
    ) -> list[Match]:
        if keys is None:
            keys = self._candidates[op].keys_in(db)
        keys = sorted(keys)
        matches: list[Match] = []
        for file in db.finds:
            for key in keys:
                matches += self._on_line(migration, op, db, file, key)
        return matches

    def _on_line(
        self, migration: Migration, op: Operation, db: Database, file: str, key: str
    ) -> Iterator[Match]:
        entries = db.files[file].entries(key)
        for solver, entry in entries.items():
            if not op.selector.covers(solver):
                continue
            config = partial(db.known_config, key, solver)
            facts = Facts(self.db_facts, key, entry, tuple(entries), config)
            try:
                if self.gates.matches(migration, op, facts):
                    yield Match(file, facts)
            except Undecided as doubt:
                yield Match(file, facts, doubt.with_traceback(None))
