"""The conditions that a drafted rule is made of, and the thresholds that code tends to have."""

from collections.abc import Iterable
from functools import cache
from math import log2
from typing import Any, NamedTuple

from migrator.rules.expressions.compiler import compile_expression
from migrator.rules.expressions.expression import Expression
from migrator.rules.expressions.vocabulary import CONSTANTS, DB_NAMES, NAMES, Kind

# No gate reads a measurement or the rest of the line, and a rule names its solvers apart.
_NO_CAUSE = DB_NAMES | {"key", "time", "line_solvers", "solver", "algorithm"}
_CONSTANT_NAMES = {value: name for name, value in CONSTANTS.items()}
# Below this, a power of two reads better as a number.
_LEAST_POWER = 2**16


@cache
def terms() -> dict[str, Expression]:
    """All that a condition may test, by its source. Of two that fit alike, the earlier wins."""
    sources = []
    for name, known in NAMES.items():
        if name in _NO_CAUSE:
            continue
        if known.domain.kind is Kind.TUPLE:
            sources += [f"max({name})", f"min({name})"]
        else:
            sources.append(name)
    sources.sort(key=lambda source: not source.startswith("max_"))
    return {source: compile_expression(source, {}) for source in sources}


class Condition(NamedTuple):
    """One test of a term. The operator is `>`, `<=`, `==`, `!=`, `in` or `not in`."""

    term: str
    operator: str
    value: Any

    @property
    def is_bound(self) -> bool:
        return self.operator in (">", "<=")

    @property
    def is_on_the_problem(self) -> bool:
        """A mismatched library rejects configs whatever the problem, split-K or workspace."""
        return self.term in ("split_k", "workspace") or not terms()[self.term].needs_entry

    def __str__(self) -> str:
        term, operator, value = self
        if isinstance(value, bool):
            return term if value == (operator == "==") else f"not {term}"
        if operator.endswith("in"):
            return f"{value!r} {operator} {term}"
        if not self.is_bound:
            return f"{term} {operator} {value!r}"
        if value in _CONSTANT_NAMES:
            return f"{term} {operator} {_CONSTANT_NAMES[value]}"
        if value > 2 and _is_power_of_two(value + 1):
            return f"{term} {'>=' if operator == '>' else '<'} {_number(value + 1)}"
        return f"{term} {operator} {_number(value)}"


def conjunction(conditions: Iterable[Condition]) -> str:
    """What needs only the key comes first, since that spares most entries the rest."""
    ordered = sorted(conditions, key=lambda condition: terms()[condition.term].needs_entry)
    return " and ".join(map(str, ordered))


def roundest(low: int, high: int, nearest: int) -> int:
    """The likeliest threshold from `low` to `high`. Of equals, the one nearest to `nearest`."""
    powers = [2**exponent for exponent in range(high.bit_length() + 1)]
    for kind in (CONSTANTS.values(), powers, [power - 1 for power in powers]):
        if inside := [value for value in kind if low <= value <= high]:
            return min(inside, key=lambda value: abs(value - nearest))
    step = 10 ** len(str(high))
    while high // step * step < low:
        step //= 10
    return int(high // step * step)


def threshold_bits(value: int) -> float:
    """How much it takes to name a threshold: least for those that code tends to have."""
    if value in _CONSTANT_NAMES:
        return 1 + list(_CONSTANT_NAMES).index(value)
    if _is_power_of_two(value) or _is_power_of_two(value + 1):
        return 6
    digits = str(abs(value))
    return log2(10) * (1 + len(digits.rstrip("0")))


def _is_power_of_two(value: int) -> bool:
    return value > 0 and value.bit_count() == 1


def _number(value: int) -> str:
    if value >= _LEAST_POWER and _is_power_of_two(value):
        return f"2**{value.bit_length() - 1}"
    return f"{value:_}" if value >= 10_000 else str(value)
