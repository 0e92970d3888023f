"""Finding the entries that an operation matches, in a DB as earlier steps have left it."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from migrator.dbfiles.database import Database
from migrator.dbfiles.records import Entry
from migrator.rules.facts import DbFacts, Facts, Undecided
from migrator.rules.gates import Gates
from migrator.rules.migration import Migration, Operation, Restore
from migrator.rules.screen import Sieve, Watch, screen


class Match(NamedTuple):
    """`doubt` is set where the rule could not decide."""

    file: str
    facts: Facts
    doubt: Undecided | None = None

    @property
    def key(self) -> str:
        return self.facts.key

    @property
    def entry(self) -> Entry:
        return self.facts.entry


class Matcher:
    def __init__(self, original: Database, db_facts: DbFacts, gates: Gates) -> None:
        self._original = original
        self._db_facts = db_facts
        self._gates = gates
        self._candidates: dict[Operation, dict[str, set[str]]] = {}
        self.watches: dict[Operation, list[Watch]] = {}

    def prepare(self, migrations: Iterable[Migration], watch_thresholds: bool = False) -> None:
        """Screen each file once for all these migrations."""
        ops = [
            op
            for migration in migrations
            for op in migration.operations
            if op not in self._candidates and not isinstance(op, Restore)
        ]
        for op in ops:
            self._candidates[op] = {}
            when = op.selector.when if watch_thresholds else None
            self.watches[op] = [Watch(op.selector, t) for t in sorted(when.thresholds)] if when else []
        for file, draft in self._original.finds.items() if ops else ():
            sieves = [Sieve(op.selector, self.watches[op]) for op in ops]
            screen(draft.text, self._db_facts, sieves)
            for op, sieve in zip(ops, sieves, strict=True):
                self._candidates[op][file] = sieve.keys

    def matches(self, migration: Migration, op: Operation, db: Database) -> list[Match]:
        self.prepare([migration])
        candidates = self._candidates[op]
        return [
            match
            for file in db.finds
            for key in sorted(candidates[file] | db.rewritten_keys)
            for match in self._judge_line(migration, op, db, file, key)
        ]

    def is_match(self, migration: Migration, op: Operation, key: str, solver: str) -> bool:
        """In the files as they are."""
        lines = (self._judge_line(migration, op, self._original, file, key) for file in self._original.finds)
        return any(match.entry.solver == solver and not match.doubt for line in lines for match in line)

    def _judge_line(self, migration: Migration, op: Operation, db: Database, file: str, key: str) -> Iterator[Match]:
        entries = db.files[file].entries(key)
        for solver, entry in entries.items():
            if op.selector.covers(solver):
                facts = Facts(self._db_facts, key, entry, tuple(entries), partial(db.config, key, solver))
                try:
                    if self._gates.matches(migration, op, facts):
                        yield Match(file, facts)
                except Undecided as doubt:
                    yield Match(file, facts, doubt.with_traceback(None))
