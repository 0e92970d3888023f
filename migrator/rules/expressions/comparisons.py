"""Comparisons, and refusing one whose outcome is fixed: a typo must not pass for zero matches."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from migrator.errors import InputError
from migrator.rules.expressions.expression import Expression, Threshold, combine
from migrator.rules.expressions.facts import Undecided
from migrator.rules.expressions.vocabulary import (
    CONDITION,
    SIZE_NAMES,
    SOLVER,
    Domain,
    Evaluate,
    Kind,
)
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
        thresholds += _check_order(symbol, left, right)
        thresholds += _check_order(_MIRRORED[symbol], right, left)
    elif symbol in ("==", "!="):
        solvers += _check_equality(left, right)
        solvers += _check_equality(right, left)
    elif right.domain.kind is Kind.TUPLE:
        solvers += _check_in_tuple(left, right)
    else:
        _check_in_text(left, right)
    term = combine(symbol, CONDITION, _evaluator(symbol, left, right), [left, right])
    if term.is_constant and not term.value:
        problem = "a comparison of two constants can never hold"
        raise InputError(problem, "Use a name on one side.")
    size_is_larger = (symbol in (">", ">=")) == right.is_constant
    if thresholds and size_is_larger:
        term = term._replace(least_span=thresholds[0].limit)
    return term._replace(
        solver_names=term.solver_names.union(solvers),
        thresholds=term.thresholds.union(thresholds),
    )


def _evaluator(symbol: str, left: Expression, right: Expression) -> Evaluate:
    test = _TESTS[symbol]
    first = left.evaluate
    second = right.evaluate

    def evaluate(facts: Any) -> Any:
        try:
            return test(first(facts), second(facts))
        except TypeError:
            raise Undecided("text compared with a number") from None

    return evaluate


def _check_order(symbol: str, subject: Expression, other: Expression) -> list[Threshold]:
    domain = subject.domain
    if domain.kind not in (Kind.NUMBER, Kind.ANY):
        problem = f"only numbers have an order, and this is {domain.kind.value}"
        raise InputError(problem, "Use == or in.")
    if subject.is_constant or not other.is_constant or other.domain.kind is not Kind.NUMBER:
        return []
    extremes = domain.choices or (domain.least, float("inf"))
    if not any(_TESTS[symbol](extreme, other.value) for extreme in extremes):
        problem = f"{_label(subject)} is never {symbol} {other.value}"
        raise InputError(problem, "Correct the bound.")
    if subject.bare_name not in SIZE_NAMES:
        return []
    limit = int(other.value)
    if symbol in ("<", ">="):
        limit -= 1
    return [Threshold(subject.bare_name, limit)]


def _check_equality(subject: Expression, other: Expression) -> list[str]:
    _check_kinds(subject, subject.domain, other.domain)
    if subject.is_constant or not other.is_constant:
        return []
    return _check_values(subject, subject.domain, [other.value])


def _check_in_tuple(part: Expression, whole: Expression) -> list[str]:
    if whole.is_constant:
        if not whole.value:
            raise InputError("nothing is in an empty tuple", "List the values.")
        if part.is_constant:
            return []
        return _check_values(part, part.domain, whole.value)
    item = whole.domain.item
    assert item
    _check_kinds(part, part.domain, item)
    if not part.is_constant:
        return []
    return _check_values(whole, item, [part.value])


def _check_in_text(part: Expression, whole: Expression) -> None:
    if {whole.domain.kind, part.domain.kind} - {Kind.TEXT, Kind.ANY}:
        problem = f"{part.domain.kind.value} is never in {whole.domain.kind.value}"
        raise InputError(problem, "Put a tuple after in, such as (1, 2).")
    wholes = whole.domain.choices
    if part.is_constant and wholes and not any(part.value in choice for choice in wholes):
        problem = f"{_label(whole)} never holds {part.value!r}"
        raise InputError(problem, suggestion(part.value, wholes))
    parts = part.domain.choices
    if whole.is_constant and parts and not any(choice in whole.value for choice in parts):
        _check_values(part, part.domain, [whole.value])


def _check_kinds(subject: Expression, one: Domain, other: Domain) -> None:
    kinds = {one.kind, other.kind}
    if len(kinds) > 1 and not (Kind.ANY in kinds and Kind.TUPLE not in kinds):
        raise InputError(
            f"{_label(subject)} is {one.kind.value}, so it never equals {other.kind.value}",
            "Quote text, leave numbers bare, and index a tuple: filter[0].",
        )


def _check_values(subject: Expression, domain: Domain, values: Any) -> list[str]:
    """Returns the values that name solvers, which only the DBs can vouch for."""
    for value in values:
        if not _admits(domain, value):
            choices = [str(choice) for choice in domain.choices]
            hint = suggestion(str(value), choices) if choices else "Correct the value."
            raise InputError(f"{_label(subject)} is never {value!r}", hint)
    return list(values) if domain is SOLVER else []


def _admits(domain: Domain, value: Any) -> bool:
    if domain.kind is Kind.TUPLE:
        assert domain.item
        if not isinstance(value, tuple) or (domain.lengths and len(value) not in domain.lengths):
            return False
        return all(_admits(domain.item, item) for item in value)
    if domain.kind is Kind.NUMBER:
        if not isinstance(value, int | float) or value < domain.least:
            return False
        return not domain.choices or value in domain.choices
    if domain.kind is Kind.TEXT:
        if not isinstance(value, str):
            return False
        if domain.pattern:
            return value in domain.choices or bool(domain.pattern.fullmatch(value))
        return not domain.choices or value in domain.choices
    return True


def _label(term: Expression) -> str:
    return term.bare_name or "the value"
