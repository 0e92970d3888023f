"""The names and functions of the expression language, with the values that each can take."""

import re
from collections.abc import Callable, Collection
from enum import Enum
from functools import partial
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

from migrator.dbfiles.keys import LAYOUTS, TYPE_BYTES, Sizes
from migrator.dbfiles.names import ARCH
from migrator.dbfiles.records import ALGORITHMS
from migrator.rules.expressions import arithmetic
from migrator.rules.expressions.facts import Facts, MissingFact, Undecided

Evaluate = Callable[[Any], Any]

SOLVER_NAME = re.compile(r"[^\x00-\x1f:;=,*?]+")
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_INDEX_SUFFIX = re.compile(r"\[[0-9]*\]$")


class Kind(Enum):
    """The type of a value, as messages word it."""

    CONDITION = "a condition"
    NUMBER = "a number"
    TEXT = "text"
    TUPLE = "a tuple"
    ANY = "a number or text"


class Domain(NamedTuple):
    """What a value can be. `pattern` admits more than the `choices` that are worth suggesting."""

    kind: Kind
    choices: Collection[Any] = ()
    pattern: re.Pattern[str] | None = None
    least: float = -inf
    item: "Domain | None" = None
    lengths: Collection[int] = ()


class Name(NamedTuple):
    """A name that expressions can use: its values, and how to get it from the facts."""

    domain: Domain
    evaluate: Evaluate
    needs_entry: bool = False


CONDITION = Domain(Kind.CONDITION)
NUMBER = Domain(Kind.NUMBER)
TEXT = Domain(Kind.TEXT)
ANY = Domain(Kind.ANY)
SOLVER = Domain(Kind.TEXT, pattern=SOLVER_NAME)
_SOLVERS = Domain(Kind.TUPLE, item=SOLVER)
_ALGORITHM = Domain(Kind.TEXT, ALGORITHMS)
_COUNT = Domain(Kind.NUMBER, least=0)
_SPATIAL = Domain(Kind.TUPLE, item=_COUNT, lengths=(2, 3))
_DTYPE = Domain(Kind.TEXT, tuple(TYPE_BYTES), re.compile(f"(?:{'|'.join(TYPE_BYTES)}){{3}}"))


def _known(path: str, reason: str) -> Evaluate:
    """A fact that is undecided where it is None or empty."""
    get = attrgetter(path)

    def evaluate(facts: Facts) -> Any:
        value = get(facts)
        if value is None or value == "":
            raise Undecided(reason)
        return value

    return evaluate


def _memory_bytes(facts: Facts) -> int:
    if facts.db.memory_bytes is None:
        raise MissingFact(f"set memory_bytes under [db.{facts.db.name.base}] in migrate.toml")
    return facts.db.memory_bytes


def _suffix(name: str, facts: Facts) -> bool:
    settings = facts.problem.settings
    is_set: bool = getattr(settings, name)
    if not is_set and settings.unknown_suffix:
        raise Undecided("unknown key suffix")
    return is_set


def _split_k(facts: Facts) -> int:
    _, plus, suffix = facts.config.rpartition("+")
    if plus and not _INTEGER.fullmatch(suffix):
        raise Undecided("unreadable split-K suffix")
    return int(suffix) if plus else 1


def config_field(facts: Facts, position: Any) -> int | str:
    fields = facts.config.split(",") if facts.config else []
    if not isinstance(position, int) or not -len(fields) <= position < len(fields):
        raise Undecided("the config has no such field")
    field = _INDEX_SUFFIX.sub("", fields[position].strip())
    return int(field) if _INTEGER.fullmatch(field) else field


def _of_key(domain: Domain, path: str) -> Name:
    return Name(domain, attrgetter(path))


SIZE_NAMES = Sizes._fields
CONSTANTS = {"INT_MAX": 2**31 - 1, "UINT_MAX": 2**32 - 1}
NAMES: dict[str, Name] = {
    "direction": _of_key(Domain(Kind.TEXT, ("F", "B", "W")), "problem.settings.direction"),
    "dtype": _of_key(_DTYPE, "problem.settings.dtype"),
    "layout": _of_key(Domain(Kind.TEXT, LAYOUTS), "problem.settings.layout"),
    "rank": _of_key(Domain(Kind.NUMBER, (2, 3)), "problem.rank"),
    "groups": _of_key(Domain(Kind.NUMBER, least=1), "problem.settings.groups"),
    "key": _of_key(TEXT, "key"),
    "tf32": Name(CONDITION, partial(_suffix, "tf32")),
    "deterministic": Name(CONDITION, partial(_suffix, "deterministic")),
    "n": _of_key(_COUNT, "problem.n"),
    "c": _of_key(_COUNT, "problem.c"),
    "k": _of_key(_COUNT, "problem.k"),
    "in_channels": _of_key(_COUNT, "problem.shape.in_channels"),
    "out_channels": _of_key(_COUNT, "problem.shape.out_channels"),
    "x_size": _of_key(_SPATIAL, "problem.x_size"),
    "y_size": _of_key(_SPATIAL, "problem.y_size"),
    "filter": _of_key(_SPATIAL, "problem.shape.filter"),
    "pad": _of_key(_SPATIAL, "problem.settings.pad"),
    "stride": _of_key(_SPATIAL, "problem.settings.stride"),
    "dilation": _of_key(_SPATIAL, "problem.settings.dilation"),
    **{name: _of_key(_COUNT, f"sizes.{name}") for name in SIZE_NAMES},
    "solver": Name(SOLVER, attrgetter("entry.solver"), needs_entry=True),
    "time": Name(NUMBER, _known("entry.time", "unreadable time"), needs_entry=True),
    "workspace": Name(_COUNT, _known("entry.workspace", "unreadable workspace"), needs_entry=True),
    "algorithm": Name(
        _ALGORITHM, _known("entry.algorithm", "unreadable algorithm"), needs_entry=True
    ),
    "line_solvers": Name(_SOLVERS, lambda facts: tuple(facts.find_solvers()), needs_entry=True),
    "config": Name(TEXT, attrgetter("config"), needs_entry=True),
    "split_k": Name(Domain(Kind.NUMBER, least=-1), _split_k, needs_entry=True),
    "arch": _of_key(Domain(Kind.TEXT, pattern=re.compile(ARCH)), "db.name.arch"),
    "cu": Name(_COUNT, _known("db.name.cu", "the DB's name has no CU count")),
    "memory_bytes": Name(_COUNT, _memory_bytes),
}
DB_NAMES = frozenset({"arch", "cu", "memory_bytes"})
# The names that an entry alone can answer.
KEYLESS_NAMES = DB_NAMES | {"solver", "time", "workspace", "algorithm"}
# And those that a config alone can.
CONFIG_NAMES = DB_NAMES | {"config", "split_k"}
Functions = dict[str, Callable[[Any], Any]]
OF_A_TUPLE: Functions = {"min": min, "max": max, "prod": arithmetic.product}
OF_A_NUMBER: Functions = {
    "abs": abs,
    "bit_length": int.bit_length,
    "trailing_zeros": arithmetic.trailing_zeros,
}
FUNCTIONS = (*OF_A_TUPLE, *OF_A_NUMBER, "config_field")
# Migrations that were written before a name came may use it under [op.let].
RESERVED = {*NAMES, *CONSTANTS, *FUNCTIONS} - {"key", "tf32", "deterministic"}
