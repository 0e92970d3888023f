"""The rules for one DB's failures. The kind of failure chooses the kind of rule."""

from migrator.drafting.rule_finding.finder import FoundRule, find_rules
from migrator.drafting.soundness import holds
from migrator.engine.context import DbContext
from migrator.evidence.failures import CALLS_FOR_REMOVAL, Check, Failure
from migrator.evidence.methods.dbsync.controls import SHORT_LIST
from migrator.review.find_entries import FindEntries
from migrator.rules.expressions.facts import Facts


def whole_solvers(db: DbContext, drops: list[Failure]) -> list[FoundRule]:
    """A solver that the build does not know has gone for every GPU."""
    unknown = [failure for failure in drops if failure.check is Check.UNKNOWN_SOLVER]
    solvers = tuple(dict.fromkeys(failure.solver for failure in unknown))
    if not solvers:
        return []
    entries = {(held.key, held.entry.solver) for held in FindEntries(db).of(solvers)}
    entries.update(failure.entry for failure in unknown)
    return [FoundRule(solvers, "", frozenset(entries), (), is_on_the_problem=False)]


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
    return [FoundRule(solvers, "config == ''", frozenset(bare), notes, True, is_local=True)]


def gates(db: DbContext, drops: list[Failure], failures: list[Failure]) -> list[FoundRule]:
    """A rule is free to match an entry that failed for another reason, or to leave it."""
    rejected = [failure for failure in drops if failure.check is not Check.NO_PERF_ENTRY]
    wanted = set()
    for failure in rejected:
        # The log may be of another revision, in which the entry had another config.
        if holds(db, failure) and failure.config in ("", db.database.config(*failure.entry)):
            wanted.add(failure.entry)
    if len(wanted) < 2:
        return []
    free = {f.entry for f in failures if f.check in CALLS_FOR_REMOVAL} - {f.entry for f in rejected}
    db.say("looking for the rule")
    entries = FindEntries(db)
    failing: list[Facts] = []
    passing: list[Facts] = []
    for held in entries.of({solver for _, solver in wanted}):
        entry = held.key, held.entry.solver
        if held.file != db.name.hip_find_file or entry in free:
            continue
        (failing if entry in wanted else passing).append(entries.facts(held))
    return find_rules(failing, passing)
