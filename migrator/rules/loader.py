"""Reading one migration file."""

import keyword
import re
from pathlib import Path
from typing import cast, get_args

from migrator.dbfiles.keys import parse_key
from migrator.dbfiles.names import plain_arch
from migrator.dbfiles.records import ALGORITHMS
from migrator.errors import InputError
from migrator.rules.expressions.compiler import compile_expression
from migrator.rules.expressions.expression import Expression, ExpressionError
from migrator.rules.expressions.vocabulary import RESERVED, SOLVER_NAME, Kind
from migrator.rules.migration import (
    Drop,
    Method,
    Migration,
    Operation,
    Rename,
    Restore,
    Selector,
    SetWorkspace,
)
from migrator.support.toml_table import Table

MIGRATION_FORMAT = 1
_ID = re.compile(r"\w[\w.+-]*")
_OWN_KEYS = {
    "drop": ("entries", "perf"),
    "rename": ("to",),
    "set": ("workspace",),
    "restore": ("from",),
}


def load_migration(path: Path) -> Migration:
    if not _ID.fullmatch(path.stem):
        raise InputError(
            "this is no valid migration id", "Name it with letters, digits, _ and -.", file=path
        )
    table = Table.load(path)
    table.require_format(MIGRATION_FORMAT, optional=True)
    table.allow(
        "format",
        "title",
        "reason",
        "links",
        "depends_on",
        "archs",
        "except_archs",
        "evidence",
        "sweeping",
        "op",
    )
    title = table.require("title", str)
    operations = tuple(map(_operation, table.tables("op")))
    if not operations:
        raise table.error(
            None, "it has no operation", 'Add an [[op]] table, such as one with kind = "drop".'
        )
    evidence = cast(Method, table.choice("evidence", get_args(Method), "dbsync"))
    if evidence == "numerics" and not all(isinstance(op, Drop) for op in operations):
        raise table.error(
            "evidence", "numerics can confirm only drops", "Move the others to another file."
        )
    archs = _not_empty(table, "archs")
    return Migration(
        id=path.stem,
        path=path,
        title=title,
        operations=operations,
        reason=table.get("reason", str) or "",
        links=table.strings("links") or (),
        depends_on=table.strings("depends_on") or (),
        archs=archs and tuple(map(plain_arch, archs)),
        except_archs=tuple(map(plain_arch, table.strings("except_archs") or ())),
        evidence=evidence,
        sweeping=table.get("sweeping", bool) or False,
    )


def _operation(table: Table) -> Operation:
    common = ("kind", "solvers", "when", "let")
    if "kind" not in table.values:
        table.allow(*common, *(key for keys in _OWN_KEYS.values() for key in keys))
    kind = table.choice("kind", _OWN_KEYS)
    if kind == "set" and (measured := {"time", "config"} & table.values.keys()):
        key = min(measured)
        raise table.error(
            key, f"{key} is a measurement and cannot be set", "Drop the entry and tune again."
        )
    table.allow(*common, *_OWN_KEYS[kind])
    lets = _lets(table.table("let"))
    solvers = _not_empty(table, "solvers")
    selector = Selector(
        solvers=frozenset(_solver(table, "solvers", name) for name in solvers) if solvers else None,
        when=_expression(table, "when", lets, Kind.CONDITION) if "when" in table.values else None,
        entries=_entries(table) if "entries" in table.values else None,
    )
    names_neighbours = selector.when is not None and "line_solvers" in selector.when.names
    if solvers and not names_neighbours and (strays := selector.named_solvers.difference(solvers)):
        raise table.error(
            "solvers", f"{min(strays)!r} is not in solvers, so it never matches", "Add it."
        )
    if kind == "restore":
        return Restore(selector, table.require("from", str))
    if not selector.meaning():
        raise table.error(None, "this operation would match every entry", "Set solvers or when.")
    if kind == "drop":
        return Drop(selector, table.choice("perf", ("follow", "keep"), "follow"))
    if kind == "set":
        return SetWorkspace(selector, _expression(table, "workspace", lets, Kind.NUMBER))
    target = _solver(table, "to", table.require("to", str))
    if target in (solvers or ()) or target in ALGORITHMS:
        raise table.error("to", f"cannot rename to {target!r}", "Give the solver's new name.")
    return Rename(selector, target)


def _not_empty(table: Table, key: str) -> tuple[str, ...] | None:
    values = table.strings(key)
    if values == ():
        raise table.error(
            key, f"{key} is empty, so nothing can match", "Fill it in, or leave it out."
        )
    return values


def _solver(table: Table, key: str, name: str) -> str:
    if not SOLVER_NAME.fullmatch(name) or name != name.strip():
        raise table.error(
            key, f"{name!r} is not a solver name", "Give whole names, one in each string."
        )
    return name


def _lets(table: Table) -> dict[str, Expression]:
    lets: dict[str, Expression] = {}
    for name, value in table.values.items():
        if name in RESERVED or keyword.iskeyword(name) or not name.isidentifier():
            raise table.error(
                name, f"{name!r} cannot name a sub-expression", "Choose another name."
            )
        if type(value) in (int, float):
            table.values[name] = repr(value)
        lets[name] = _expression(table, name, lets).memoised()
    return lets


def _expression(
    table: Table, key: str, lets: dict[str, Expression], expected: Kind | None = None
) -> Expression:
    value = table.values.get(key)
    source = str(value) if type(value) is int else table.require(key, str)
    try:
        return compile_expression(source, lets, expected)
    except ExpressionError as error:
        raise table.error(key, f"{key}: {error.problem}", error.next_step) from error


def _entries(operation: Table) -> dict[tuple[str, str], set[str | None]]:
    entries: dict[tuple[str, str], set[str | None]] = {}
    for table in operation.tables("entries"):
        table.allow("key", "solver", "config")
        key, solver = (
            table.require("key", str),
            _solver(table, "solver", table.require("solver", str)),
        )
        if not parse_key(key):
            raise table.error(
                "key", f"{key!r} is not a find key", "Copy it from the DB or the test's log."
            )
        entries.setdefault((key, solver), set()).add(table.get("config", str))
    if not entries:
        raise operation.error(
            "entries", "entries is empty, so nothing can match", "List the entries."
        )
    return entries
