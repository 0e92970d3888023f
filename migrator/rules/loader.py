"""Reading one migration file."""

import re
from datetime import date
from pathlib import Path

from migrator.dbfiles.names import plain_arch
from migrator.errors import InputError
from migrator.rules.migration import DEFAULT_METHOD, Deferral, Migration
from migrator.rules.operations.base import Operation
from migrator.rules.operations.registry import OPERATIONS
from migrator.rules.operations.table import COMMON_KEYS, OperationTable, filled_strings
from migrator.support.toml_table import Table

MIGRATION_FORMAT = 1
_ID = re.compile(r"\w[\w.+-]*")
_KEYS = (
    "format",
    "title",
    "reason",
    "links",
    "depends_on",
    "archs",
    "except_archs",
    "evidence",
    "sweeping",
    "max_slowdown",
    "op",
    "defer",
)


def load_migration(path: Path) -> Migration:
    if not _ID.fullmatch(path.stem):
        raise InputError(
            "this is no valid migration id", "Name it with letters, digits, _ and -.", file=path
        )
    table = Table.load(path)
    table.require_format(MIGRATION_FORMAT, optional=True)
    table.allow(*_KEYS)
    title = table.require("title", str)
    operations = tuple(map(_operation, table.tables("op")))
    if not operations:
        next_step = 'Add an [[op]] table, such as one with kind = "drop".'
        raise table.error(None, "it has no operation", next_step)
    evidence = DEFAULT_METHOD
    if "evidence" in table.values:
        evidence = table.require("evidence", str)
    archs = filled_strings(table, "archs")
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
        max_slowdown=_max_slowdown(table),
        deferrals=tuple(map(_deferral, table.tables("defer"))),
    )


def _deferral(table: Table) -> Deferral:
    table.allow("archs", "until", "reason")
    archs = filled_strings(table, "archs")
    if not archs:
        raise table.error("archs", "archs is missing", "List the archs or DBs that are put off.")
    try:
        # A date that was typed in quotes, or with a time, says the same.
        until = date.fromisoformat(re.split("[T ]", str(table.values.get("until")).strip())[0])
    except ValueError as error:
        next_step = "Write the last day as year-month-day: until = 2027-02-01"
        raise table.error("until", "until must be a date", next_step) from error
    reason = table.require("reason", str)
    if not reason.strip():
        raise table.error("reason", "reason is empty", "Say what the work is waiting for.")
    return Deferral(tuple(map(plain_arch, archs)), until, reason)


def _max_slowdown(table: Table) -> float | None:
    limit: float | None = table.values.get("max_slowdown")
    if limit is not None and (type(limit) not in (int, float) or not limit >= 1):
        next_step = "Write 1.5 to allow half as long again, or inf to allow anything."
        raise table.error("max_slowdown", "max_slowdown must be a number from 1 up", next_step)
    return limit


def _operation(table: Table) -> Operation:
    if "kind" not in table.values:
        # If it is only misspelt, say that.
        table.allow(*COMMON_KEYS, *(key for kind in OPERATIONS.values() for key in kind.own_keys))
    kind = OPERATIONS[table.choice("kind", OPERATIONS)]
    for key, (problem, next_step) in kind.refused_keys.items():
        if key in table.values:
            raise table.error(key, problem, next_step)
    table.allow(*COMMON_KEYS, *kind.own_keys)
    return kind.parse(OperationTable(table))
