"""Reading the keys of an `[[op]]` table that operations have in common."""

import keyword
from functools import cached_property

from migrator.dbfiles.keys import parse_key
from migrator.errors import InputError
from migrator.rules.expressions.compiler import compile_expression
from migrator.rules.expressions.expression import Expression
from migrator.rules.expressions.vocabulary import RESERVED, SOLVER_NAME, Kind
from migrator.rules.selector import ListedEntries, Selector
from migrator.support.toml_table import Table

COMMON_KEYS = ("kind", "solvers", "when", "let")


class OperationTable:
    """One `[[op]]` table, whose expressions can use the names under its `let`."""

    def __init__(self, toml: Table) -> None:
        self.toml = toml
        self.error = toml.error

    def selector(self, may_be_empty: bool = False, row_keys: tuple[str, ...] = ()) -> Selector:
        """`row_keys` are what the rows of `entries` may hold besides an entry's name and config."""
        _ = self._lets  # A mistake there is an error even if nothing uses it.
        solvers = self._solvers()
        when = None
        if "when" in self.toml.values:
            when = self.expression("when", Kind.CONDITION)
        selector = Selector(solvers, when, self._entries(row_keys))
        if not may_be_empty and not selector.meaning():
            raise self.error(None, "this operation would match every entry", "Set solvers or when.")
        names_neighbours = when is not None and "line_solvers" in when.names
        if solvers and not names_neighbours and (strays := selector.named_solvers - solvers):
            problem = f"{min(strays)!r} is not in solvers, so it never matches"
            raise self.error("solvers", problem, "Add it.")
        return selector

    def expression(self, key: str, expected: Kind) -> Expression:
        return _expression(self.toml, key, self._lets, expected)

    def solver(self, key: str) -> str:
        return _solver(self.toml, key, self.toml.require(key, str))

    @cached_property
    def _lets(self) -> dict[str, Expression]:
        table = self.toml.table("let")
        lets: dict[str, Expression] = {}
        for name, value in table.values.items():
            if name in RESERVED or keyword.iskeyword(name) or not name.isidentifier():
                problem = f"{name!r} cannot name a sub-expression"
                raise table.error(name, problem, "Choose another name.")
            if type(value) is float:
                table.values[name] = repr(value)
            lets[name] = _expression(table, name, lets).memoised()
        return lets

    def _solvers(self) -> frozenset[str] | None:
        names = filled_strings(self.toml, "solvers")
        if names is None:
            return None
        return frozenset(_solver(self.toml, "solvers", name) for name in names)

    def _entries(self, row_keys: tuple[str, ...]) -> ListedEntries | None:
        if "entries" not in self.toml.values:
            return None
        entries: ListedEntries = {}
        for table in self.toml.tables("entries"):
            table.allow("key", "solver", "config", *row_keys)
            key = table.require("key", str)
            solver = _solver(table, "solver", table.require("solver", str))
            if not parse_key(key):
                problem = f"{key!r} is not a find key"
                raise table.error("key", problem, "Copy it from the DB or the test's log.")
            entries.setdefault((key, solver), set()).add(table.get("config", str))
        if not entries:
            problem = "entries is empty, so nothing can match"
            raise self.error("entries", problem, "List the entries.")
        return entries


def filled_strings(table: Table, key: str) -> tuple[str, ...] | None:
    """A list that narrows a match. It may be left out, but not left empty."""
    values = table.strings(key)
    if values == ():
        problem = f"{key} is empty, so nothing can match"
        raise table.error(key, problem, "Fill it in, or leave it out.")
    return values


def _solver(table: Table, key: str, name: str) -> str:
    if not SOLVER_NAME.fullmatch(name) or name != name.strip():
        problem = f"{name!r} is not a solver name"
        raise table.error(key, problem, "Give whole names, one in each string.")
    return name


def _expression(
    table: Table, key: str, lets: dict[str, Expression], expected: Kind | None = None
) -> Expression:
    value = table.values.get(key)
    source = str(value) if type(value) is int else table.require(key, str)
    try:
        return compile_expression(source, lets, expected)
    except InputError as error:
        raise table.error(key, f"{key}: {error.problem}", error.next_step) from error
