"""Comparisons, and refusing one whose outcome is fixed: a typo must not pass for zero matches."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from migrator.rules.expressions.expression import Expression, ExpressionError, Threshold, combine
from migrator.rules.expressions.facts import Undecided
from migrator.rules.expressions.vocabulary import CONDITION, SIZE_NAMES, SOLVER, Domain, Kind
from migrator.support.words import suggestion

SYMBOLS: dict[type[ast.cmpop], str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
}
_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda part, whole: part in whole,
    "not in": lambda part, whole: part not in whole,
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def compare(symbol: str, left: Expression, right: Expression) -> Expression:
    solvers: list[str] = []
    thresholds: list[Threshold] = []
    if symbol in _MIRRORED:
        thresholds = _check_order(symbol, left, right) + _check_order(
            _MIRRORED[symbol], right, left
        )
    elif symbol in ("==", "!="):
        solvers = _check_equality(left, right) + _check_equality(right, left)
    else:
        solvers = _check_membership(left, right)
    test, first, second = _TESTS[symbol], left.evaluate, right.evaluate

    def evaluate(facts: Any) -> Any:
        try:
            return test(first(facts), second(facts))
        except TypeError:
            raise Undecided("text compared with a number") from None

    if (
        right.is_constant
        and not left.is_constant
        and Kind.ANY not in (left.domain.kind, right.domain.kind)
    ):
        # The usual case, at one call less.
        value = right.value
        term = combine(symbol, CONDITION, lambda facts: test(first(facts), value), [left, right])
    else:
        term = combine(symbol, CONDITION, evaluate, [left, right])
    if term.is_constant and not term.value:
        raise ExpressionError(
            "a comparison of two constants can never hold", "Use a name on one side."
        )
    size_is_larger = (symbol in (">", ">=")) == right.is_constant
    if thresholds and size_is_larger:
        term = term._replace(least_span=thresholds[0].limit)
    return term._replace(
        solver_names=term.solver_names.union(solvers), thresholds=term.thresholds.union(thresholds)
    )


def _check_order(symbol: str, subject: Expression, other: Expression) -> list[Threshold]:
    domain = subject.domain
    if domain.kind not in (Kind.NUMBER, Kind.ANY):
        raise ExpressionError(
            f"only numbers have an order, and this is {domain.kind.value}", "Use == or in."
        )
    if subject.is_constant or not other.is_constant or other.domain.kind is not Kind.NUMBER:
        return []
    extremes = domain.choices or (domain.least, float("inf"))
    if not any(_TESTS[symbol](extreme, other.value) for extreme in extremes):
        raise ExpressionError(
            f"{_label(subject)} is never {symbol} {other.value}", "Correct the bound."
        )
    if subject.bare_name not in SIZE_NAMES:
        return []
    return [Threshold(subject.bare_name, int(other.value) - (symbol in ("<", ">=")))]


def _check_equality(subject: Expression, other: Expression) -> list[str]:
    _check_kinds(subject, subject.domain, other.domain)
    if subject.is_constant or not other.is_constant:
        return []
    return _check_values(subject, subject.domain, [other.value])


def _check_membership(part: Expression, whole: Expression) -> list[str]:
    domain = whole.domain
    if domain.kind is Kind.TUPLE:
        if whole.is_constant:
            if not whole.value:
                raise ExpressionError("nothing is in an empty tuple", "List the values.")
            return [] if part.is_constant else _check_values(part, part.domain, whole.value)
        assert domain.item
        _check_kinds(part, part.domain, domain.item)
        return _check_values(whole, domain.item, [part.value]) if part.is_constant else []
    if {domain.kind, part.domain.kind} - {Kind.TEXT, Kind.ANY}:
        raise ExpressionError(
            f"{part.domain.kind.value} is never in {domain.kind.value}",
            "Put a tuple after in, such as (1, 2).",
        )
    if (
        part.is_constant
        and domain.choices
        and not any(part.value in choice for choice in domain.choices)
    ):
        raise ExpressionError(
            f"{_label(whole)} never holds {part.value!r}", suggestion(part.value, domain.choices)
        )
    if (
        whole.is_constant
        and part.domain.choices
        and not any(c in whole.value for c in part.domain.choices)
    ):
        _check_values(part, part.domain, [whole.value])
    return []


def _check_kinds(subject: Expression, one: Domain, other: Domain) -> None:
    kinds = {one.kind, other.kind}
    if len(kinds) > 1 and not (Kind.ANY in kinds and Kind.TUPLE not in kinds):
        raise ExpressionError(
            f"{_label(subject)} is {one.kind.value}, so it never equals {other.kind.value}",
            "Quote text, leave numbers bare, and index a tuple: filter[0].",
        )


def _check_values(subject: Expression, domain: Domain, values: Any) -> list[str]:
    """Returns the values that name solvers, which only the DBs can vouch for."""
    for value in values:
        if not _admits(domain, value):
            choices = [str(choice) for choice in domain.choices]
            hint = suggestion(str(value), choices) if choices else "Correct the value."
            raise ExpressionError(f"{_label(subject)} is never {value!r}", hint)
    return list(values) if domain is SOLVER else []


def _admits(domain: Domain, value: Any) -> bool:
    if domain.kind is Kind.TUPLE:
        assert domain.item
        fits = isinstance(value, tuple) and (not domain.lengths or len(value) in domain.lengths)
        return fits and all(_admits(domain.item, item) for item in value)
    if domain.kind is Kind.NUMBER:
        fits = isinstance(value, int | float) and value >= domain.least
        return fits and (not domain.choices or value in domain.choices)
    if domain.kind is Kind.TEXT:
        if not isinstance(value, str) or not (domain.choices or domain.pattern):
            return isinstance(value, str)
        return value in domain.choices or bool(domain.pattern and domain.pattern.fullmatch(value))
    return True


def _label(term: Expression) -> str:
    return term.bare_name or "the value"
