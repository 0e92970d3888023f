"""Guessing, on a table, the few short rules that match its failing rows and no passing one.

A guess is believed only if it is shorter to write, in bits, than the list that it replaces. Chance
then hardly ever gives one, since there are far fewer such rules than such lists.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from math import lgamma, log, log2
from typing import NamedTuple

from migrator.drafting.rule_finding.conditions import Condition, conjunction, roundest, terms
from migrator.drafting.rule_finding.table import EntryTable, Rows, union
from migrator.evidence.methods.dbsync.controls import SHORT_LIST

_MOST_CONDITIONS = 3
_MOST_RULES = 6
_MOST_FITS = 2000
_BEAM_WIDTH = 40
_MARGIN_BITS = 6
# About what a listed entry takes.
_ENTRY_BITS = 12


class Guess(NamedTuple):
    """A rule: some solvers, and conditions that must all hold."""

    solvers: frozenset[str]
    conditions: tuple[Condition, ...]


class _Branch(NamedTuple):
    """Conditions on the way to a guess, and the rows that are still in."""

    conditions: tuple[Condition, ...]
    rows: Rows


class Search:
    """`passing` counts, by solver, all the passing entries of which the table holds a sample."""

    def __init__(self, table: EntryTable, passing: Mapping[str, int]) -> None:
        self._table = table
        self._passing = passing

    def cover(self) -> list[Guess]:
        """One for each cause, as far as causes can be found."""
        guesses: list[Guess] = []
        while (left := self._left_by(guesses)) and len(guesses) < _MOST_RULES:
            found = self.fits(left) or self._fits_for_a_part(left)
            if not found:
                break
            guesses.append(found[0])
        while (shorter := min([guesses, *self._refits(guesses)], key=self._length)) != guesses:
            guesses = shorter
        while doubtful := self._doubtful(guesses):
            guesses.remove(doubtful)
        return guesses

    def rivals(self, guess: Guess) -> list[Guess]:
        """Others, as short, that match the same rows."""
        rows = self._rows(guess)
        return [other for other in self.fits(rows) if other != guess and self._rows(other) == rows]

    def fits(self, target: Rows) -> list[Guess]:
        """The believable ones with the fewest conditions that match all of `target`. Best first."""
        guesses = (self._rounded(guess, target) for guess in self._shortest(target))
        believable = [guess for guess in guesses if self._is_believable(guess, target)]
        return sorted(believable, key=self._preference)

    def _shortest(self, target: Rows) -> list[Guess]:
        table = self._table
        solvers = table.solvers_in(target)
        passing = table.passing & table.rows_of(solvers)
        choices = []
        for column in table.columns.values():
            for condition in column.common_to(target):
                choices.append((condition, column.rows_where(condition)))
        for size in range(_MOST_CONDITIONS + 1):
            if found := list(islice(_shutting_out(passing, choices, size), _MOST_FITS)):
                return [Guess(solvers, conditions) for conditions in found]
        return []

    def _fits_for_a_part(self, left: Rows) -> list[Guess]:
        """Where no one rule matches all that is left, the part that gains most from a rule."""
        cores = sorted(self._cores(left), key=lambda core: -self._gain(core, left))
        for core in cores[:3]:
            found = self.fits(self._rows(self._widened(core, left)) & left)
            if found and (not found[0].conditions or self._gain(found[0], left) > 0):
                return found
        return []

    def _doubtful(self, guesses: list[Guess]) -> Guess | None:
        """One that is not believable beside the others, and the list of what they all leave."""
        for guess in guesses[::-1]:
            others = [other for other in guesses if other != guess]
            if not self._is_believable(guess, self._left_by(others)):
                return guess
        return None

    def _cores(self, left: Rows) -> Iterator[Guess]:
        """A beam search for conjunctions that match no passing row, on coarse thresholds."""
        table = self._table
        choices = []
        for column in table.columns.values():
            choices += [(each, column.rows_where(each)) for each in column.dividing(left)]
        solvers = sorted(table.solvers_in(left))
        starts = [table.rows_of(solvers), *(table.solvers[solver] for solver in solvers)]
        for start in dict.fromkeys(starts):
            branches = [_Branch((), start & (left | table.passing))]
            for size in range(_MOST_CONDITIONS + 1):
                for branch in branches:
                    if not branch.rows & table.passing:
                        yield Guess(table.solvers_in(branch.rows), branch.conditions)
                if size < _MOST_CONDITIONS:
                    branches = self._next_branches(branches, choices, start & left)

    def _next_branches(
        self, branches: list[_Branch], choices: list[tuple[Condition, Rows]], target: Rows
    ) -> list[_Branch]:
        """The most promising, one for each set of terms. Those that are done come on top."""
        passing = self._table.passing
        start = self._table.rows_of(self._table.solvers_in(target))
        at_first = target.bit_count() / (start & (target | passing)).bit_count()
        best: dict[object, tuple[float, _Branch]] = {}
        for branch in branches:
            if not branch.rows & passing:
                continue
            tests = frozenset(condition[:2] for condition in branch.conditions)
            for condition, where in choices:
                rows = branch.rows & where
                hits = (rows & target).bit_count()
                if hits < 2 or rows == branch.rows:
                    continue
                precision = hits / rows.bit_count()
                promise = hits * log2(precision / at_first)
                kind = tests | {condition[:2]}, precision == 1
                if kind not in best or promise > best[kind][0]:
                    best[kind] = promise, _Branch((*branch.conditions, condition), rows)
        ranked = [branch for _, branch in sorted(best.values(), key=lambda pair: -pair[0])]
        done = [branch for branch in ranked if not branch.rows & passing]
        still_open = [branch for branch in ranked if branch.rows & passing]
        return done[:_BEAM_WIDTH] + still_open[:_BEAM_WIDTH]

    def _widened(self, guess: Guess, left: Rows) -> Guess:
        """With each threshold as far out as it gains a row, and every solver for which it holds."""
        table = self._table
        for position, condition in enumerate(guess.conditions):
            if gap := self._gap(guess, position, left):
                low, high = gap
                edge = high if condition.operator == ">" else low
                guess = _with_value(guess, position, edge)
        rows = table.rows_where(guess.conditions)
        solvers = table.solvers_in(rows & left) - table.solvers_in(rows & table.passing)
        return guess._replace(solvers=solvers)

    def _rounded(self, guess: Guess, target: Rows) -> Guess:
        for position, condition in enumerate(guess.conditions):
            if gap := self._gap(guess, position, target):
                guess = _with_value(guess, position, roundest(*gap, nearest=condition.value))
        order = list(terms())
        conditions = sorted(guess.conditions, key=lambda condition: order.index(condition.term))
        return guess._replace(conditions=tuple(conditions))

    def _gap(self, guess: Guess, position: int, target: Rows) -> tuple[int, int] | None:
        """The values of one threshold that match most of `target`, and still no passing row."""
        condition = guess.conditions[position]
        if not condition.is_bound:
            return None
        others = guess.conditions[:position] + guess.conditions[position + 1 :]
        rows = self._rows(guess._replace(conditions=others))
        column = self._table.columns[condition.term]
        passing = column.extremes(rows & self._table.passing)
        if not passing:
            return None
        edge = passing[1] if condition.operator == ">" else passing[0] - 1
        failing = column.extremes(rows & target & column.rows_where(condition._replace(value=edge)))
        assert failing
        return (edge, failing[0] - 1) if condition.operator == ">" else (failing[1], edge)

    def _refits(self, guesses: list[Guess]) -> Iterator[list[Guess]]:
        """An early guess may have taken some of another cause's rows, or missed some of its own."""
        for size in (1, 2):
            for group in combinations(guesses, size):
                kept = [guess for guess in guesses if guess not in group]
                left = self._left_by(kept)
                yield kept
                for target in {left, left & union(map(self._rows, group))} - {0}:
                    yield [*kept, *self.fits(target)[:1]]

    def _rows(self, guess: Guess) -> Rows:
        return self._table.rows_of(guess.solvers) & self._table.rows_where(guess.conditions)

    def _left_by(self, guesses: Sequence[Guess]) -> Rows:
        return self._table.failing & ~union(map(self._rows, guesses))

    def _length(self, guesses: Sequence[Guess]) -> float:
        listed = self._left_by(guesses).bit_count()
        return sum(sorted(map(self._bits, guesses))) + listed * _ENTRY_BITS

    def _preference(self, guess: Guess) -> tuple[float, list[int], int]:
        order = list(terms())
        positions = [order.index(condition.term) for condition in guess.conditions]
        return self._bits(guess), positions, len(conjunction(guess.conditions))

    def _bits(self, guess: Guess) -> float:
        columns = self._table.columns
        bits = log2(len(self._table.solvers)) + 1
        for condition in guess.conditions:
            bits += log2(2 * len(columns)) + columns[condition.term].bits(condition)
        return bits

    def _gain(self, guess: Guess, target: Rows) -> float:
        """How many bits the rule saves on a list of `target`."""
        matched = (self._rows(guess) & target).bit_count()
        failing = (self._table.rows_of(guess.solvers) & target).bit_count()
        passing = sum(self._passing.get(solver, 0) for solver in guess.solvers)
        saved = _list_bits(failing, passing) - _list_bits(failing - matched, passing)
        return saved - self._bits(guess)

    def _is_believable(self, guess: Guess, target: Rows) -> bool:
        matched = (self._rows(guess) & target).bit_count()
        if not guess.conditions:
            return matched > SHORT_LIST
        return matched > 1 and self._gain(guess, target) >= _MARGIN_BITS


def _shutting_out(
    rows: Rows, choices: list[tuple[Condition, Rows]], size: int
) -> Iterator[tuple[Condition, ...]]:
    """The sets of at most `size` conditions that together hold in none of these rows."""
    if not rows:
        yield ()
    elif size == 1:
        yield from ((condition,) for condition, where in choices if not rows & where)
    elif size:
        # One of them has to shut out the first row.
        first = rows & -rows
        rest = [choice for choice in choices if choice[1] & rows != rows]
        for choice in [choice for choice in rest if not choice[1] & first]:
            rest.remove(choice)
            for others in _shutting_out(rows & choice[1], rest, size - 1):
                yield (choice[0], *others)


def _with_value(guess: Guess, position: int, value: int) -> Guess:
    conditions = list(guess.conditions)
    conditions[position] = conditions[position]._replace(value=value)
    return guess._replace(conditions=tuple(conditions))


def _list_bits(failing: int, passing: int) -> float:
    """How much it takes to say which entries fail: the logarithm of a binomial coefficient."""
    ways = lgamma(failing + passing + 1) - lgamma(failing + 1) - lgamma(passing + 1)
    return ways / log(2)
