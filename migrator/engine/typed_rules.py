"""Expressions and selectors that are given as options, and not in a migration."""

from collections.abc import Sequence

from migrator.errors import InputError
from migrator.rules.expressions.compiler import compile_expression
from migrator.rules.expressions.expression import Expression, ExpressionError
from migrator.rules.expressions.vocabulary import Kind
from migrator.rules.selector import Selector


def expression_of(flag: str, source: str, expected: Kind | None = None) -> Expression:
    try:
        return compile_expression(source, {}, expected)
    except ExpressionError as error:
        raise InputError(f"{flag}: {error.problem}", error.next_step) from error


def selector_of(solvers: Sequence[str], when: str | None) -> Selector:
    names = frozenset([solvers] if isinstance(solvers, str) else solvers)
    rule = None if when is None else expression_of("--when", when, Kind.CONDITION)
    return Selector(names or None, rule)
