"""Going through the find entries that a DB holds, as MIOpen reads them."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from attrs import frozen

from migrator.dbfiles.records import Entry, entries_of, entries_on
from migrator.engine.context import DbContext
from migrator.rules.expressions.facts import Facts


class Held(NamedTuple):
    """A find entry and its place. It costs far less to make than its `Facts`."""

    file: str
    key: str
    entry: Entry


@frozen
class FindEntry:
    """A find entry and its config, as results show it."""

    file: str
    key: str
    solver: str
    time: float | None
    workspace: int | None
    config: str


class FindEntries:
    """The entries of one DB's files, as they are stored."""

    def __init__(self, db: DbContext) -> None:
        self._db = db.database
        self._db_facts = db.facts

    def of(self, solvers: Collection[str] | None) -> Iterator[Held]:
        """In file order. None stands for every solver."""
        for file, text in self._db.find_texts().items():
            for number in sorted(text.lines_that_may_hold(solvers)):
                key = text.keys[number]
                is_hidden = key in text.repeated_keys and text.numbers_of(key)[:1] != (number,)
                if key and not is_hidden:
                    for entry in _first_entries(text.line(number), solvers):
                        yield Held(file, key, entry)

    def facts(self, held: Held) -> Facts:
        file, key, entry = held
        solvers = partial(self._db.files[file].entries, key)
        config = partial(self._db.known_config, key, entry.solver)
        return Facts(self._db_facts, key, entry, solvers, config)


def _first_entries(line: str, solvers: Collection[str] | None) -> Collection[Entry]:
    if solvers is None:
        return entries_on(line).values()
    first: dict[str, Entry] = {}
    for entry in entries_of(solvers, line):
        first.setdefault(entry.solver, entry)
    return first.values()
