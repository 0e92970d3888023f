"""Some entries' values as bit sets, in which a conjunction is an `&`."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, groupby
from math import log2
from operator import or_
from typing import Any, TypeVar

from migrator.drafting.rule_finding.conditions import Condition, terms, threshold_bits
from migrator.rules.expressions.facts import Facts
from migrator.rules.expressions.vocabulary import Kind

T = TypeVar("T")
# A set of a table's rows, one bit for each.
Rows = int

_IDENTIFIER = re.compile(r"[A-Za-z]\w*", re.ASCII)
_FEW_VALUES = 12


def spread(items: Sequence[T], most: int) -> Sequence[T]:
    """At most so many, evenly spaced, with the first and the last."""
    if len(items) <= most:
        return items
    return [items[(len(items) - 1) * step // (most - 1)] for step in range(most)]


def union(sets: Iterable[Rows]) -> Rows:
    return reduce(or_, sets, 0)


class Column:
    """One term's value in each row. No condition holds in a row where it is undecided."""

    def __init__(self, term: str, values: Iterable[Any]) -> None:
        self._term = term
        self._rows = _rows_by_value(values)
        self._values = sorted(self._rows)
        self._up_to = list(accumulate(map(self._rows.__getitem__, self._values), or_, initial=0))
        self._known = self._up_to[-1]
        domain = terms()[term].domain
        self._is_number = domain.kind is not Kind.TEXT and domain.kind is not Kind.CONDITION
        is_free_text = domain.kind is Kind.TEXT and not domain.choices
        self._words = _rows_by_word(self._rows) if is_free_text else {}

    def rows_where(self, condition: Condition) -> Rows:
        _, operator, value = condition
        if condition.is_bound:
            rows = self._up_to[bisect_right(self._values, value)]
        elif operator.endswith("in"):
            rows = self._words[value]
        else:
            rows = self._rows[value]
        return self._known & ~rows if operator in (">", "!=", "not in") else rows

    def extremes(self, rows: Rows) -> tuple[Any, Any] | None:
        """The least and the greatest value in these rows."""
        rows &= self._known
        if not rows:
            return None
        first = bisect_left(self._up_to, True, key=lambda up_to: bool(rows & up_to))
        last = bisect_left(self._up_to, True, key=lambda up_to: not rows & ~up_to)
        return self._values[first - 1], self._values[last - 1]

    def common_to(self, rows: Rows) -> list[Condition]:
        """The tightest conditions that hold in all of these rows."""
        conditions = self._around(self.extremes(rows) or ())
        return [each for each in conditions if not rows & ~self.rows_where(each)]

    def dividing(self, rows: Rows) -> list[Condition]:
        """A choice of conditions that each hold in a share of these rows."""
        present = [value for value in self._values if self._rows[value] & rows]
        if self._is_number:
            return self._around(spread(present, _FEW_VALUES))
        present.sort(key=lambda value: -(self._rows[value] & rows).bit_count())
        return self._around(present[:_FEW_VALUES])

    def bits(self, condition: Condition) -> float:
        """How much it takes to name the condition's value."""
        if condition.operator.endswith("in"):
            return log2(len(self._words))
        any_value = log2(len(self._values))
        if condition.is_bound:
            return min(any_value, threshold_bits(condition.value))
        return any_value

    def _around(self, values: Iterable[Any]) -> list[Condition]:
        tests: list[tuple[str, Any]] = []
        for value in dict.fromkeys(values):
            tests.append(("==", value))
            if self._is_number:
                tests += [(">", value - 1), ("<=", value)]
        if not self._is_number and not self._words and len(self._values) <= _FEW_VALUES:
            tests += [("!=", value) for value in self._values]
        for word in self._words:
            tests += [("in", word), ("not in", word)]
        return [Condition(self._term, *test) for test in tests]


class EntryTable:
    """Failing and passing entries, a row for each, with a column for each term."""

    def __init__(self, failing: Sequence[Facts], passing: Sequence[Facts]) -> None:
        entries = [*failing, *passing]
        self.failing: Rows = 2 ** len(failing) - 1
        self.passing: Rows = 2 ** len(entries) - 1 - self.failing
        self.solvers: dict[str, Rows] = _rows_by_value(facts.entry.solver for facts in entries)
        self.columns = {}
        for source, term in terms().items():
            self.columns[source] = Column(source, (term.value_for(facts) for facts in entries))

    def rows_where(self, conditions: Iterable[Condition]) -> Rows:
        rows = self.failing | self.passing
        for condition in conditions:
            rows &= self.columns[condition.term].rows_where(condition)
        return rows

    def rows_of(self, solvers: Iterable[str]) -> Rows:
        return union(self.solvers[solver] for solver in solvers)

    def solvers_in(self, rows: Rows) -> frozenset[str]:
        return frozenset(solver for solver, own in self.solvers.items() if own & rows)


def _rows_by_value(values: Iterable[Any]) -> dict[Any, Rows]:
    rows: dict[Any, Rows] = defaultdict(int)
    for number, value in enumerate(values):
        if value is not None:
            rows[value] |= 1 << number
    return dict(rows)


def _rows_by_word(texts: dict[str, Rows]) -> dict[str, Rows]:
    """A word is a piece of an identifier. Two that never part, as in Large_Tensor, are one."""
    identifiers = sorted({found for text in texts for found in _IDENTIFIER.findall(text)})

    def rows_with(word: str) -> Rows:
        return union(rows for text, rows in texts.items() if word in text)

    parts = {part for identifier in identifiers for part in identifier.split("_")}
    by_part = {part: rows_with(part) for part in parts}

    def words() -> Iterator[str]:
        for identifier in identifiers:
            for _, run in groupby(identifier.split("_"), by_part.__getitem__):
                yield "_".join(run)

    return {word: rows_with(word) for word in dict.fromkeys(words()) if len(word) > 1}
