"""Asking one DB which of its entries match, and how they divide."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from attrs import frozen

from migrator.dbfiles.keys import sizes_of
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.evidence.failures import EntrySet, Failure
from migrator.review.find_entries import FindEntries, FindEntry, Held
from migrator.rules.expressions.compiler import compile_expression
from migrator.rules.expressions.expression import Expression
from migrator.rules.expressions.facts import Facts, MissingFact, Undecided
from migrator.rules.expressions.vocabulary import Kind
from migrator.rules.selector import Selector
from migrator.support.arguments import several


class Question(NamedTuple):
    """Which entries to count, by which expressions, and how many to list. None lists all.

    With no expression they are counted by solver.
    """

    selector: Selector
    by: Mapping[str, Expression]
    limit: int | None


@frozen
class Group:
    """The entries with these values, by expression. A value is None where it is undecided."""

    values: dict[str, Any]
    count: int
    failing: int | None


@frozen
class MatchedEntry(FindEntry):
    """One find entry. `sizes` is empty for an unreadable key."""

    sizes: dict[str, int]
    failing: bool | None


@frozen
class DbAnswer:
    """One DB's matching entries. Without a log, every `failing` is None.

    `undecided` counts the entries for which the condition could not be worked out.
    """

    db: str
    count: int
    failing: int | None
    undecided: int
    groups: tuple[Group, ...]
    entries: tuple[MatchedEntry, ...]


def expression_of(flag: str, source: str, expected: Kind | None = None) -> Expression:
    try:
        return compile_expression(source, {}, expected)
    except InputError as error:
        raise InputError(f"{flag}: {error.problem}", error.next_step) from error


def selector_of(solvers: Sequence[str], when: str | None) -> Selector:
    names = frozenset(several(solvers))
    rule = None if when is None else expression_of("--when", when, Kind.CONDITION)
    return Selector(names or None, rule)


def answer(db: DbContext, question: Question, failures: Sequence[Failure] | None) -> DbAnswer:
    """With a log, `limit` applies to failing and to passing entries apart."""
    entries = FindEntries(db)
    failed = EntrySet.failing(failures or ())
    tested_file = db.name.hip_find_file
    selector, by, limit = question
    groups: Counter[tuple[tuple[Any, ...], bool]] = Counter()
    listed: dict[bool, list[Held]] = {True: [], False: []}
    undecided = 0
    for held in entries.of(selector.solvers):
        values: tuple[Any, ...] = (held.entry.solver,)
        if selector.when or by:
            facts = entries.facts(held)
            is_match = _value(selector.when, facts) if selector.when else True
            undecided += is_match is None
            if not is_match:
                continue
            values = tuple(_value(term, facts) for term in by.values()) or values
        is_failing = (held.key, held.entry.solver) in failed and held.file == tested_file
        groups[values, is_failing] += 1
        if limit is None or len(listed[is_failing]) < limit:
            listed[is_failing].append(held)

    has_log = failures is not None
    shown = []
    for is_failing, own in listed.items():
        shown += [_entry(entries.facts(h), h, is_failing if has_log else None) for h in own]
    found = _groups(groups, list(by) or ["solver"], has_log)
    return DbAnswer(
        db=db.name.base,
        count=groups.total(),
        failing=sum(group.failing or 0 for group in found) if has_log else None,
        undecided=undecided,
        groups=found,
        entries=tuple(shown),
    )


def _value(term: Expression, facts: Facts) -> Any:
    try:
        return term.evaluate(facts)
    except MissingFact as missing:
        raise InputError("the query needs a setting", f"First {missing}.") from missing
    except Undecided:
        return None


def _groups(
    counts: Counter[tuple[tuple[Any, ...], bool]], names: list[str], has_log: bool
) -> tuple[Group, ...]:
    """Those with the most failures first, and then the largest."""
    groups = []
    for values in dict.fromkeys(values for values, _ in counts):
        failing = counts[values, True]
        count = failing + counts[values, False]
        named = dict(zip(names, values, strict=True))
        groups.append(Group(named, count, failing if has_log else None))
    return tuple(sorted(groups, key=lambda group: (-(group.failing or 0), -group.count)))


def _entry(facts: Facts, held: Held, failing: bool | None) -> MatchedEntry:
    return MatchedEntry(
        file=held.file,
        key=held.key,
        solver=held.entry.solver,
        time=held.entry.time,
        workspace=held.entry.workspace,
        config=facts.find_config() or "",
        sizes=sizes_of(held.key),
        failing=failing,
    )
