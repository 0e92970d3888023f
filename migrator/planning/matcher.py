"""Finding the entries that an operation matches, in a DB as earlier migrations have left it."""

from collections.abc import Iterable
from functools import partial
from itertools import product

from migrator.dbfiles.database import Database
from migrator.planning.gates import Gates
from migrator.planning.options import PlanOptions
from migrator.planning.prefilter import Candidates
from migrator.rules.expressions.facts import DbFacts, Facts
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Match, Operation, match_of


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
        rule = partial(self.gates.matches, migration, op)
        matches = []
        for file, key in product(db.finds, keys):
            entries = db.files[file].entries(key)
            for solver in filter(op.selector.covers, entries):
                config = partial(db.known_config, key, solver)
                facts = Facts(self.db_facts, key, entries[solver], entries.keys, config)
                if match := match_of(file, rule, facts):
                    matches.append(match)
        return matches
