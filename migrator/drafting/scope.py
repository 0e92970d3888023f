"""The DBs for which a drafted rule holds. A gate in C++ holds for every GPU unless it says not."""

from collections.abc import Sequence

from attrs import frozen

from migrator.dbfiles.names import DbName, discover
from migrator.drafting.rule_finding.finder import FoundRule
from migrator.drafting.tested import Tested, examined
from migrator.engine.context import DbContext, each_db
from migrator.rules.expressions.compiler import compile_expression
from migrator.rules.graph import NO_MIGRATIONS
from migrator.state.workspace import Workspace


@frozen
class DraftedRule:
    """A rule that matches `entries` failing entries, most of them in `db`, and no passing one.

    `when` is empty if it takes its solvers whole. `elsewhere` counts its matches in each other DB
    of its scope. It has `archs` if it mends one DB's data, or if such entries pass in some DB.
    """

    db: str
    solvers: tuple[str, ...]
    when: str
    entries: int
    notes: tuple[str, ...]
    elsewhere: dict[str, int]
    archs: tuple[str, ...] = ()


def drafted_rules(
    workspace: Workspace, rules: list[FoundRule], tested: Sequence[Tested]
) -> tuple[DraftedRule, ...]:
    rules = _merged(rules)
    runs = {db.name: db for db in tested}

    def counts_in(db: DbContext) -> list[int | None]:
        return [_count(db, rule, runs.get(db.name)) for rule in rules]

    dbs = discover(workspace.dbs)
    counts = each_db(workspace, dbs, NO_MIGRATIONS, counts_in)
    names = [files.name for files in dbs]
    drafted = []
    for rule, own in zip(rules, zip(*counts, strict=True), strict=True):
        scope = {name: count for name, count in zip(names, own, strict=True) if count is not None}
        first = max(rule.entries, key=lambda name: len(rule.entries[name]))
        archs = _shortest_names(list(scope), names) if len(scope) < len(names) else ()
        drafted.append(
            DraftedRule(
                db=first.base,
                solvers=rule.solvers,
                when=rule.when,
                entries=rule.size,
                notes=rule.notes,
                elsewhere={name.base: count for name, count in scope.items() if name != first},
                archs=tuple(name.base for name in scope) if rule.is_local else archs,
            )
        )
    return tuple(drafted)


def _merged(rules: list[FoundRule]) -> list[FoundRule]:
    """Several DBs may each give the same rule."""
    merged: dict[object, FoundRule] = {}
    for rule in rules:
        earlier = merged.setdefault((rule.solvers, rule.when), rule)
        earlier.entries.update(rule.entries)
    return list(merged.values())


def _count(db: DbContext, rule: FoundRule, tested: Tested | None) -> int | None:
    """Its matches in a DB, or None if it does not hold there."""
    if db.name in rule.entries:
        return sum(bool(key) for key, _ in rule.entries[db.name])
    if rule.is_local:
        return None
    when = compile_expression(rule.when or "True", {})
    matches = [facts for facts in examined(db, rule.solvers) if when.value_for(facts)]
    return None if tested and any(tested.passing(matches)) else len(matches)


def _shortest_names(scope: list[DbName], dbs: list[DbName]) -> tuple[str, ...]:
    """An arch stands for its DBs where the scope has them all."""
    split = {db.arch for db in dbs if db not in scope}
    return tuple(dict.fromkeys(db.base if db.arch in split else db.arch for db in scope))
