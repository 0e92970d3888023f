"""The rules for some DBs' failures. The kind of failure chooses the kind of rule."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from migrator.drafting.rule_finding.finder import FoundRule, find_rules
from migrator.drafting.soundness import holds
from migrator.drafting.tested import Tested, examined
from migrator.engine.context import DbContext
from migrator.evidence.failures import Check, Failure
from migrator.evidence.methods.dbsync.controls import SHORT_LIST
from migrator.review.find_entries import FindEntries
from migrator.rules.expressions.facts import Facts

# A rule that takes this share of its solvers' failures is their one cause.
_NEARLY_ALL = 0.9
# A rule is as much to review as this many listed entries.
_ENTRIES_IN_A_RULE = 10


def whole_solvers(db: DbContext, drops: list[Failure]) -> list[FoundRule]:
    """A solver that the build does not know has gone for every GPU."""
    unknown = [failure for failure in drops if failure.check is Check.UNKNOWN_SOLVER]
    solvers = tuple(dict.fromkeys(failure.solver for failure in unknown))
    if not solvers:
        return []
    entries = {(held.key, held.entry.solver) for held in FindEntries(db).of(solvers)}
    entries.update(failure.entry for failure in unknown)
    return [FoundRule(solvers, "", {db.name: entries}, (), is_on_the_problem=False)]


def missing_configs(db: DbContext, drops: list[Failure]) -> list[FoundRule]:
    """A fault of this DB's data, which says nothing of shapes. A few are listed instead."""
    failing = {f.entry for f in drops if f.check is Check.NO_PERF_ENTRY and holds(db, f)}
    if len(failing) <= SHORT_LIST or not db.database.perf:
        return []
    solvers = tuple(sorted({solver for _, solver in failing}))
    held = {(each.key, each.entry.solver) for each in FindEntries(db).of(solvers)}
    bare = {entry for entry in held if not db.database.config(*entry)}
    if not failing <= bare <= {failure.entry for failure in drops}:
        return []  # The log is of other files.
    notes = (f"{len(bare):,} tunable entries have no perf entry. Adding those mends them too.",)
    return [FoundRule(solvers, "config == ''", {db.name: bare}, notes, True, is_local=True)]


def rejected_entries(db: DbContext, drops: list[Failure]) -> list[Facts]:
    """Those that a gate has to match."""
    rejected = {}
    for failure in drops:
        entry = db.database.hip_find.entries(failure.key).get(failure.solver)
        config = db.database.known_config(*failure.entry)
        # The log may be of another revision, in which the entry had another config.
        if entry and failure.config in ("", config) and failure.check is not Check.NO_PERF_ENTRY:
            rejected[failure.entry] = Facts.apart(db.facts, failure.key, entry, config)
    return list(rejected.values())


def gates(tested: Sequence[Tested], rejected: list[Facts]) -> list[FoundRule]:
    """Rules that hold on all the DBs or, for want of those, on as many as there can be."""
    rules = _likeliest(tested, rejected)
    if not rules or len(tested) == 1:
        return rules
    return rules + gates(tested, [f for f in rejected if not any(rule.takes(f) for rule in rules)])


def _likeliest(tested: Sequence[Tested], rejected: list[Facts]) -> list[FoundRule]:
    """It tries all the DBs together, then those that have failures, then each of those alone."""
    affected = {facts.db.name for facts in rejected}
    failing = [db for db in tested if db.name in affected]
    attempts = []
    for groups in dict.fromkeys([(tuple(tested),), (tuple(failing),), tuple(zip(failing))]):
        rules = [rule for group in groups for rule in _gates_on(group, rejected)]
        causes = [rule for rule in rules if _is_sole_cause(rule, rejected)]
        if causes and len(tested) > 1:
            return causes
        attempts.append(rules)
    return max(attempts, key=lambda rules: sum(rule.size - _ENTRIES_IN_A_RULE for rule in rules))


def _gates_on(group: Sequence[Tested], rejected: list[Facts]) -> list[FoundRule]:
    names = {db.name for db in group}
    failing = [facts for facts in rejected if facts.db.name in names]
    solvers = {facts.entry.solver for facts in failing}

    @lru_cache(maxsize=1)
    def passing_in(tested: Tested) -> list[Facts]:
        db = tested.open()
        db.say("looking for the rule")
        return list(tested.passing(examined(db, solvers)))

    def each_passing() -> Iterator[list[Facts]]:
        return map(passing_in, group)

    return find_rules(failing, each_passing) if len(failing) > 1 else []


def _is_sole_cause(rule: FoundRule, rejected: list[Facts]) -> bool:
    counts = Counter(facts.entry.solver for facts in rejected)
    return rule.size >= _NEARLY_ALL * sum(counts[solver] for solver in rule.solvers)
