"""What an expression can see of one entry."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from attrs import frozen

from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import Problem, Sizes, parse_key
from migrator.dbfiles.names import DbName
from migrator.dbfiles.perf_keys import outer_find_keys
from migrator.dbfiles.records import Entry


class Undecided(Exception):
    """A value that a rule needs is not known. The entry is kept and reported, never guessed at."""


class MissingFact(Undecided):
    """The unknown value is a setting, so the rule as a whole has to wait for it."""


class Unknown:
    """Stands in for a value that is not known: reading anything from it is undecided."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __getattr__(self, name: str) -> NoReturn:
        raise Undecided(self._reason)


_MALFORMED = Unknown("malformed key")
_UNKNOWN_SUFFIX = Unknown("unknown key suffix")
_NO_ENTRY = Entry("", "")


@frozen(eq=False)
class DbFacts:
    """What follows from the DB's name and settings."""

    name: DbName
    memory_bytes: int | None = None


class Facts:
    """All that an expression can see of one entry. The key is parsed when that is needed.

    A caller may leave out what its expression does not read. `memo` holds the values of named
    sub-expressions.
    """

    __slots__ = ("_problem", "_sizes", "db", "entry", "find_config", "find_solvers", "key", "memo")

    def __init__(
        self,
        db: DbFacts,
        key: str = "",
        entry: Entry = _NO_ENTRY,
        find_solvers: Callable[[], Iterable[str]] = tuple,
        find_config: Callable[[], str | None] = str,
    ) -> None:
        self.db = db
        self.key = key
        self.entry = entry
        self.find_solvers = find_solvers
        self.find_config = find_config
        self.memo: dict[object, Any] = {}
        self._problem: Problem | Unknown | None = None
        self._sizes: Sizes | Unknown | None = None

    @property
    def problem(self) -> Problem | Unknown:
        if self._problem is None:
            self._problem = parse_key(self.key) or _MALFORMED
        return self._problem

    @property
    def sizes(self) -> Sizes | Unknown:
        if self._sizes is None:
            problem = self.problem
            if isinstance(problem, Unknown):
                return problem
            self._sizes = problem.sizes() or _UNKNOWN_SUFFIX
        return self._sizes

    @property
    def config(self) -> str:
        if "config" not in self.memo:
            if self.key:  # One whose sizes cannot be read has no certain perf key either.
                _ = self.sizes.max_elements
            self.memo["config"] = self.find_config()
        if self.memo["config"] is None:
            raise Undecided("the DB has no perf-db")
        return str(self.memo["config"])

    @classmethod
    def apart(cls, db: DbFacts, key: str, entry: Entry, config: str | None) -> "Facts":
        """They do not keep the DB in memory, and know no other entry of the line."""
        return cls(db, key, entry, find_config=lambda: config)

    def detached(self) -> "Facts":
        return Facts.apart(self.db, self.key, self.entry, self.find_config())

    def with_entry(self, entry: Entry) -> "Facts":
        return Facts(self.db, self.key, entry, self.find_solvers, self.find_config)

    def with_sizes(self, supposed: Sizes) -> "Facts":
        facts = self.with_entry(self.entry)
        facts._sizes = supposed
        return facts


def users_of(db_facts: DbFacts, db: Database, perf_key: str, config: Entry) -> list[Facts]:
    """The find entries that would use a config or, with none, the outermost that could."""
    solver = config.solver
    users = []
    for file, key in db.find_keys(perf_key):
        entries = db.files[file].entries(key)
        if solver in entries:
            users.append(Facts(db_facts, key, entries[solver], entries.keys, config.value.strip))
    if users:
        return users
    keys = outer_find_keys(perf_key) or [perf_key]
    return [Facts(db_facts, key, Entry(solver, ""), tuple, config.value.strip) for key in keys]


def may_hold(test: Callable[[Any], Any], facts: Facts) -> bool:
    """False only if the test is decided, and fails."""
    try:
        return bool(test(facts))
    except Undecided:
        return True
