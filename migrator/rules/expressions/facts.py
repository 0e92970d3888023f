"""What an expression can see of one entry."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from attrs import frozen

from migrator.dbfiles.keys import Problem, Sizes, parse_key
from migrator.dbfiles.names import DbName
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


@frozen(eq=False)
class DbFacts:
    """What follows from the DB's name and settings."""

    name: DbName
    memory_bytes: int | None = None


class KeyFacts:
    """What follows from the DB and the key alone. The key is parsed when that is needed.

    `memo` holds named sub-expressions' values.
    """

    __slots__ = ("_problem", "_sizes", "db", "key", "memo")

    def __init__(self, db: DbFacts, key: str) -> None:
        self.db = db
        self.key = key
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

    @sizes.setter
    def sizes(self, supposed: Sizes) -> None:
        self._sizes = supposed


class EntryFacts(NamedTuple):
    """What follows from the DB and the entry alone."""

    db: DbFacts
    entry: Entry
    memo: dict[object, Any]


class ConfigFacts(NamedTuple):
    """What follows from the DB and a config alone."""

    db: DbFacts
    config: str
    memo: dict[object, Any]


class Facts(KeyFacts):
    """All that an expression can see of one entry."""

    __slots__ = ("entry", "find_config", "line_solvers")

    def __init__(
        self,
        db: DbFacts,
        key: str,
        entry: Entry,
        line_solvers: tuple[str, ...],
        find_config: Callable[[], str | None],
    ) -> None:
        super().__init__(db, key)
        self.entry = entry
        self.line_solvers = line_solvers
        self.find_config = find_config

    @property
    def config(self) -> str:
        if "config" not in self.memo:
            # A key whose sizes cannot be read has no certain perf key either.
            _ = self.sizes.max_elements
            self.memo["config"] = self.find_config()
        if self.memo["config"] is None:
            raise Undecided("the DB has no perf-db")
        return str(self.memo["config"])

    def detached(self) -> "Facts":
        """A copy that does not keep its DB in memory."""
        config = self.find_config()
        return Facts(self.db, self.key, self.entry, self.line_solvers, lambda: config)

    def with_entry(self, entry: Entry) -> "Facts":
        return Facts(self.db, self.key, entry, self.line_solvers, self.find_config)


def may_hold(test: Callable[[Any], Any], facts: KeyFacts | EntryFacts | ConfigFacts) -> bool:
    """False only if the test is decided, and fails."""
    try:
        return bool(test(facts))
    except Undecided:
        return True
