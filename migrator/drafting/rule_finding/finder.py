"""Rules that are exact on whole DBs: guess on a sample, add what is got wrong, and repeat."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from migrator.changes.changeset import KeyAndSolver
from migrator.dbfiles.names import DbName
from migrator.drafting.rule_finding.conditions import Condition, conjunction, terms
from migrator.drafting.rule_finding.search import Guess, Search
from migrator.drafting.rule_finding.table import EntryTable, spread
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

    `when` is empty if it takes its solvers whole. One that `is_local` mends a DB's data, and holds
    for no other.
    """

    solvers: tuple[str, ...]
    when: str
    entries: dict[DbName, set[KeyAndSolver]]
    notes: tuple[str, ...]
    is_on_the_problem: bool
    is_local: bool = False

    @property
    def size(self) -> int:
        return sum(bool(key) for own in self.entries.values() for key, _ in own)

    def takes(self, facts: Facts) -> bool:
        return (facts.key, facts.entry.solver) in self.entries.get(facts.db.name, ())


def find_rules(
    failing: Sequence[Facts], each_passing: Callable[[], Iterable[Sequence[Facts]]]
) -> list[FoundRule]:
    """Each matches some of `failing`, and no passing entry. The largest comes first.

    `each_passing` gives those of one DB after another, and only a sample of them is kept.
    """
    counts: Counter[str] = Counter()
    sample: list[Facts] = []
    for passing in each_passing():
        counts.update(facts.entry.solver for facts in passing)
        sample += map(Facts.detached, spread(passing, _FIRST_SAMPLE))
    sample = list(spread(sample, _FIRST_SAMPLE))
    some_failing = dict.fromkeys(spread(failing, _FIRST_SAMPLE))
    for _ in range(_MOST_ROUNDS):
        search = Search(EntryTable(list(some_failing), sample), counts)
        rivals = {guess: search.rivals(guess)[:_RIVALS_TRIED] for guess in search.cover()}
        for passing in each_passing() if rivals else ():
            for guess, own in rivals.items():
                sample += map(Facts.detached, _telling(guess, own, passing))
        exact = [guess for guess in rivals if not any(_matches(guess, sample))]
        matched = {facts for guess in rivals for facts in _matches(guess, failing)}
        missed = [facts for facts in failing if facts not in matched and facts not in some_failing]
        if not rivals or (len(exact) == len(rivals) and not missed):
            break
        some_failing |= dict.fromkeys(spread(missed, _ADDED_EACH_ROUND))
    rules = [_described(guess, rivals[guess], failing, sample, counts) for guess in exact]
    return sorted(rules, key=lambda rule: -rule.size)


def _telling(guess: Guess, rivals: list[Guess], passing: Sequence[Facts]) -> Iterator[Facts]:
    """The passing entries that refute a guess or else its rivals, and that lie nearest to it."""
    if wrong := list(_matches(guess, passing)):
        yield from spread(wrong, _ADDED_EACH_ROUND)
        return
    for rival in rivals:
        yield from islice(_matches(rival, passing), 1)
    for bound in guess.conditions:
        if bound.is_bound and (nearest := _nearest(guess, bound, passing)):
            yield nearest


def _matches(guess: Guess, entries: Collection[Facts]) -> Iterator[Facts]:
    """By the rule as it will be written, and not by the table's idea of it."""
    when = compile_expression(conjunction(guess.conditions) or "True", {})
    return (f for f in entries if f.entry.solver in guess.solvers and when.value_for(f))


def _described(
    guess: Guess,
    rivals: list[Guess],
    failing: Sequence[Facts],
    sample: Sequence[Facts],
    passing: Counter[str],
) -> FoundRule:
    matched = list(_matches(guess, failing))
    spared = sum(passing[solver] for solver in guess.solvers)
    rest = f"none of {spared:,} that pass" if spared else "its solvers have none that passes"
    notes = [f"Matches {counted(len(matched), 'failing entry')}, and {rest}."]
    for bound in guess.conditions:
        if bound.is_bound and (nearest := _nearest(guess, bound, sample)):
            notes.append(_gap(bound, nearest, matched))

    def fits_as_well(rival: Guess) -> bool:
        return list(_matches(rival, failing)) == matched and not any(_matches(rival, sample))

    for rival in islice(filter(fits_as_well, rivals), _RIVALS_SHOWN):
        notes.append(f"This fits as well: {conjunction(rival.conditions)}")
    entries: dict[DbName, set[KeyAndSolver]] = {}
    for facts in matched:
        entries.setdefault(facts.db.name, set()).add((facts.key, facts.entry.solver))
    return FoundRule(
        solvers=tuple(sorted(guess.solvers)),
        when=conjunction(guess.conditions),
        entries=entries,
        notes=tuple(notes),
        is_on_the_problem=any(condition.is_on_the_problem for condition in guess.conditions),
    )


def _nearest(guess: Guess, bound: Condition, passing: Sequence[Facts]) -> Facts | None:
    """Of the entries that only this threshold keeps out."""
    term = terms()[bound.term]
    others = tuple(condition for condition in guess.conditions if condition != bound)
    kept_out = _matches(guess._replace(conditions=others), passing)
    known = (facts for facts in kept_out if term.value_for(facts) is not None)
    return (max if bound.operator == ">" else min)(known, key=term.evaluate, default=None)


def _gap(bound: Condition, nearest: Facts, matched: list[Facts]) -> str:
    term = terms()[bound.term]
    passes = term.evaluate(nearest)
    fails = (min if bound.operator == ">" else max)(map(term.evaluate, matched))
    return f"The threshold is in this gap: {bound.term} = {passes:,} passes, {fails:,} fails."
