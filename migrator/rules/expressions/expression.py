"""A checked, compiled expression or part of one."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from migrator.errors import InputError
from migrator.rules.expressions.facts import Facts, Undecided
from migrator.rules.expressions.vocabulary import Domain, Evaluate


class Threshold(NamedTuple):
    """A comparison that separates sizes up to `limit` from those above it."""

    size: str
    limit: int


class Expression(NamedTuple):
    """An expression, ready to evaluate, with all that is known of it beforehand.

    `meaning` feeds the checksum. The prefilter uses two tests that fail only where the expression
    does: `guard`, which needs only the key, and that some tensor spans `least_span` bytes.
    """

    domain: Domain
    evaluate: Evaluate
    meaning: str
    names: frozenset[str] = frozenset()
    needs_entry: bool = False
    levels: int = 1
    guard: Evaluate | None = None
    least_span: float = 0
    bare_name: str = ""
    solver_names: frozenset[str] = frozenset()
    thresholds: frozenset[Threshold] = frozenset()

    @property
    def is_constant(self) -> bool:
        return not self.names

    @property
    def value(self) -> Any:
        return self.evaluate(None)

    @property
    def key_test(self) -> Evaluate | None:
        return self.guard if self.needs_entry else self.evaluate

    def value_for(self, facts: Facts) -> Any:
        """None where it is undecided."""
        try:
            return self.evaluate(facts)
        except Undecided:
            return None

    def memoised(self) -> "Expression":
        """Evaluated once for each entry: chained names would otherwise take exponential time."""
        if self.is_constant or self.levels == 1:
            return self
        return self._replace(evaluate=_once(self.evaluate), guard=self.guard and _once(self.guard))


def meaning_of(*parts: str) -> str:
    """Part of checksum scheme 1. Hashing each node keeps it short however often names repeat."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def combine(
    label: str, domain: Domain, evaluate: Evaluate, operands: Sequence[Expression]
) -> Expression:
    term = Expression(
        domain,
        evaluate,
        meaning_of(label, *(operand.meaning for operand in operands)),
        names=frozenset().union(*(operand.names for operand in operands)),
        needs_entry=any(operand.needs_entry for operand in operands),
        levels=1 + max((operand.levels for operand in operands), default=0),
        solver_names=frozenset().union(*(operand.solver_names for operand in operands)),
        thresholds=frozenset().union(*(operand.thresholds for operand in operands)),
    )
    if label == "config_field":  # It reads the entry, whatever its operand reads.
        return term
    if not term.is_constant:
        return term
    try:
        value = term.value
    except Undecided as error:
        raise InputError(str(error), "Correct the arithmetic.") from error
    return term._replace(evaluate=lambda facts: value)


def _once(evaluate: Evaluate) -> Evaluate:
    def remembered(facts: Any) -> Any:
        if evaluate not in facts.memo:
            try:
                facts.memo[evaluate] = evaluate(facts)
            except Undecided as undecided:
                facts.memo[evaluate] = undecided
        if isinstance(value := facts.memo[evaluate], Undecided):
            raise value.with_traceback(None)
        return value

    return remembered
