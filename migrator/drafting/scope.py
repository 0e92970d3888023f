"""Drafted rules as `new` reports them, with what each would match in the other DBs."""

from collections.abc import Mapping

from attrs import frozen

from migrator.dbfiles.names import DbName, discover
from migrator.drafting.rule_finding.finder import FoundRule
from migrator.engine.context import DbContext, each_db
from migrator.review.query import Question, answer, selector_of
from migrator.rules.graph import MigrationGraph
from migrator.state.workspace import Workspace


@frozen
class DraftedRule:
    """A rule that matches `entries` failing entries of one DB, and no passing one.

    `when` is empty if it takes its solvers whole. `elsewhere` counts its matches in each other DB.
    """

    db: str
    solvers: tuple[str, ...]
    when: str
    entries: int
    notes: tuple[str, ...]
    elsewhere: dict[str, int]


def drafted_rules(
    workspace: Workspace, by_db: Mapping[DbName, list[FoundRule]]
) -> tuple[DraftedRule, ...]:
    rules = [(name, rule) for name, own in by_db.items() for rule in own]

    def count_matches(db: DbContext) -> dict[FoundRule, int]:
        counts = {}
        for name, rule in rules:
            if name != db.name:
                question = Question(selector_of(rule.solvers, rule.when or None), {}, limit=0)
                counts[rule] = answer(db, question, None).count
        return counts

    dbs = [files for files in discover(workspace.dbs) if any(n != files.name for n, _ in rules)]
    counts = each_db(workspace, dbs, MigrationGraph(()), count_matches)
    drafted = []
    for name, rule in rules:
        others = zip(dbs, counts, strict=True)
        elsewhere = {files.name.base: own[rule] for files, own in others if files.name != name}
        drafted.append(
            DraftedRule(
                name.base, rule.solvers, rule.when, len(rule.entries), rule.notes, elsewhere
            )
        )
    return tuple(drafted)
