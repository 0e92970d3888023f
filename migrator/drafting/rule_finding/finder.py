"""Rules that are exact on a whole DB: guess on a sample, add what is got wrong, and repeat."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from migrator.drafting.rule_finding.conditions import Condition, conjunction, terms, value_of
from migrator.drafting.rule_finding.search import Guess, Search
from migrator.drafting.rule_finding.table import Table, spread
from migrator.rules.expressions.compiler import compile_expression
from migrator.rules.expressions.facts import Facts
from migrator.support.words import counted

_FIRST_SAMPLE = 2000
_ADDED_EACH_ROUND = 200
_MOST_ROUNDS = 10
_RIVALS_TRIED = 6
_RIVALS_SHOWN = 3


class FoundRule(NamedTuple):
    """A rule, the failing entries that it matches, and what a reviewer should know of it.

    `when` is empty if it takes its solvers whole. One that `is_local` holds only for its own DB.
    """

    solvers: tuple[str, ...]
    when: str
    entries: frozenset[tuple[str, str]]
    notes: tuple[str, ...]
    is_on_the_problem: bool
    is_local: bool = False


def find_rules(failing: Sequence[Facts], passing: Sequence[Facts]) -> list[FoundRule]:
    """Each matches some of `failing` and none of `passing`. The largest comes first."""
    counts = Counter(facts.entry.solver for facts in passing)
    some_failing = dict.fromkeys(spread(failing, _FIRST_SAMPLE))
    some_passing = dict.fromkeys(spread(passing, _FIRST_SAMPLE))
    for _ in range(_MOST_ROUNDS):
        search = Search(Table(list(some_failing), list(some_passing)), counts)
        wrong = {guess: list(_matches(guess, passing)) for guess in search.cover()}
        matched = {facts for guess in wrong for facts in _matches(guess, failing)}
        missed = [facts for facts in failing if facts not in matched and facts not in some_failing]
        if not wrong or not (missed or any(wrong.values())):
            break
        some_failing |= dict.fromkeys(spread(missed, _ADDED_EACH_ROUND))
        for entries in wrong.values():
            some_passing |= dict.fromkeys(spread(entries, _ADDED_EACH_ROUND))
    exact = [guess for guess, entries in wrong.items() if not entries]
    rules = [_described(guess, search.rivals(guess), failing, passing) for guess in exact]
    return sorted(rules, key=lambda rule: -len(rule.entries))


def _matches(guess: Guess, entries: Collection[Facts]) -> Iterator[Facts]:
    """By the rule as it will be written, and not by the table's idea of it."""
    when = compile_expression(conjunction(guess.conditions) or "True", {})
    return (f for f in entries if f.entry.solver in guess.solvers and value_of(when, f))


def _described(
    guess: Guess, rivals: list[Guess], failing: Sequence[Facts], passing: Sequence[Facts]
) -> FoundRule:
    matched = list(_matches(guess, failing))
    spared = sum(facts.entry.solver in guess.solvers for facts in passing)
    notes = [f"Matches {counted(len(matched), 'failing entry')}, and none of {spared:,} that pass."]
    for condition in guess.conditions:
        if condition.is_bound:
            notes += _gap(guess, condition, matched, passing)

    def fits_as_well(rival: Guess) -> bool:
        return list(_matches(rival, failing)) == matched and not any(_matches(rival, passing))

    for rival in islice(filter(fits_as_well, rivals[:_RIVALS_TRIED]), _RIVALS_SHOWN):
        notes.append(f"This fits as well: {conjunction(rival.conditions)}")
    return FoundRule(
        solvers=tuple(sorted(guess.solvers)),
        when=conjunction(guess.conditions),
        entries=frozenset((facts.key, facts.entry.solver) for facts in matched),
        notes=tuple(notes),
        is_on_the_problem=any(condition.is_on_the_problem for condition in guess.conditions),
    )


def _gap(
    guess: Guess, bound: Condition, matched: list[Facts], passing: Sequence[Facts]
) -> Iterator[str]:
    """Where a threshold could lie: between the nearest passing and failing entries."""
    term = terms()[bound.term]
    is_lower = bound.operator == ">"
    known = [facts for facts in passing if value_of(term, facts) is not None]
    known.sort(key=term.evaluate, reverse=is_lower)
    others = tuple(condition for condition in guess.conditions if condition != bound)
    if nearest := next(_matches(guess._replace(conditions=others), known), None):
        passes = term.evaluate(nearest)
        fails = (min if is_lower else max)(map(term.evaluate, matched))
        yield f"The threshold is in this gap: {bound.term} = {passes:,} passes, {fails:,} fails."
