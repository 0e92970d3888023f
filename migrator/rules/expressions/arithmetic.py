"""Arithmetic that cannot grow without bound, and logic in which a value may be undecided."""

from collections.abc import Callable, Sequence
from typing import Any

from migrator.rules.expressions.facts import MissingFact, Undecided
from migrator.support.limits import INTEGER_BITS

_LARGEST = 1 << INTEGER_BITS
_TOO_LARGE = f"a number grows beyond {INTEGER_BITS} bits"


def bounded(value: Any) -> Any:
    if not -_LARGEST < value < _LARGEST:
        raise OverflowError(_TOO_LARGE)
    return value


def number(value: Any) -> Any:
    if not isinstance(value, int | float):
        raise Undecided("text where a number is needed")
    return value


def power(base: Any, exponent: Any) -> Any:
    return base ** _exponent(exponent)


def shift(value: Any, bits: Any) -> Any:
    return value << _exponent(bits)


def product(values: Sequence[Any]) -> Any:
    result = 1
    for value in values:
        result = bounded(result * value)
    return result


def trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1 if value else 0


def decided_by(decisive: bool, operands: Sequence[Callable[[Any], Any]]) -> Callable[[Any], bool]:
    """`or` if `decisive` is true, else `and`. One decisive operand outweighs any undecided one."""

    def evaluate(facts: Any) -> bool:
        doubt: Undecided | None = None
        for operand in operands:
            try:
                if bool(operand(facts)) == decisive:
                    return decisive
            except Undecided as undecided:
                if doubt is None or isinstance(undecided, MissingFact):
                    doubt = undecided
        if doubt:
            raise doubt
        return not decisive

    return evaluate


def _exponent(value: Any) -> int:
    if not isinstance(value, int) or not 0 <= value <= INTEGER_BITS:
        raise OverflowError(f"an exponent or shift must be a whole number from 0 to {INTEGER_BITS}")
    return value
