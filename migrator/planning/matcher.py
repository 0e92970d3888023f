"""Finding the entries that an operation matches, in a DB as earlier steps have left it."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from migrator.dbfiles.database import Database
from migrator.dbfiles.records import Entry
from migrator.planning.gates import Gates
from migrator.planning.prefilter import Candidates
from migrator.rules.expressions.facts import Facts, Undecided
from migrator.rules.migration import Migration, Operation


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
    def __init__(
        self, original: Database, gates: Gates, sieves: dict[Operation, Candidates]
    ) -> None:
        self.original = original
        self.gates = gates
        self.sieves = sieves
        self._original_matches: dict[Operation, list[Match]] = {}

    def matches(self, migration: Migration, op: Operation, db: Database) -> list[Match]:
        """An entry is judged once, on the original, unless a step has since changed something that it sees."""
        candidates = self.sieves[op].keys
        if any(
            s.when and "line_solvers" in s.when.names for s in self.gates.selectors(migration, op)
        ):
            return list(self._judge(migration, op, db, candidates | db.rewritten_keys))
        still_there = (
            match
            for match in self.in_original(migration, op)
            if match.key not in db.rewritten_keys
            if not db.files[match.file].is_edited
            or match.entry.solver in db.files[match.file].entries(match.key)
        )
        return [*still_there, *self._judge(migration, op, db, db.rewritten_keys)]

    def in_original(self, migration: Migration, op: Operation) -> list[Match]:
        if op not in self._original_matches:
            self._original_matches[op] = list(
                self._judge(migration, op, self.original, self.sieves[op].keys)
            )
        return self._original_matches[op]

    def suspending(self, relaxations: Collection[str]) -> "Matcher":
        gates = Gates(self.gates.migrations, self.gates.db_facts, relaxations)
        return Matcher(self.original, gates, self.sieves)

    def _judge(
        self, migration: Migration, op: Operation, db: Database, keys: set[str]
    ) -> Iterator[Match]:
        for file in db.finds:
            for key in sorted(keys):
                yield from self._judge_line(migration, op, db, file, key)

    def _judge_line(
        self, migration: Migration, op: Operation, db: Database, file: str, key: str
    ) -> Iterator[Match]:
        entries = db.files[file].entries(key)
        for solver, entry in entries.items():
            if op.selector.covers(solver):
                facts = Facts(
                    self.gates.db_facts, key, entry, tuple(entries), partial(db.config, key, solver)
                )
                try:
                    if self.gates.matches(migration, op, facts):
                        yield Match(file, facts)
                except Undecided as doubt:
                    yield Match(file, facts, doubt.with_traceback(None))
