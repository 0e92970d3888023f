"""The DBs for which a drafted rule holds. A gate in C++ holds for every GPU unless it says not."""

from attrs import frozen

from migrator.dbfiles.names import discover
from migrator.drafting.rule_finding.finder import FoundRule
from migrator.drafting.unexplained import SortedFailures
from migrator.engine.context import DbContext, each_db
from migrator.review.query import DbAnswer, Question, answer, selector_of
from migrator.rules.graph import MigrationGraph
from migrator.state.workspace import Workspace


@frozen
class DraftedRule:
    """A rule that matches `entries` failing entries of one DB, and no passing one.

    `when` is empty if it takes its solvers whole. `elsewhere` counts its matches in each other DB.
    It `is_local` to its own if it mends that DB's data, or if the log shows such entries passing in
    another.
    """

    db: str
    solvers: tuple[str, ...]
    when: str
    entries: int
    notes: tuple[str, ...]
    elsewhere: dict[str, int]
    is_local: bool = False


def drafted_rules(workspace: Workspace, found: SortedFailures) -> tuple[DraftedRule, ...]:
    rules = [(name, rule) for name, own in found.rules.items() for rule in own]

    def ask(db: DbContext) -> dict[FoundRule, DbAnswer]:
        answers = {}
        for name, rule in rules:
            if name != db.name:
                question = Question(selector_of(rule.solvers, rule.when or None), {}, limit=0)
                answers[rule] = answer(db, question, found.failures.get(db.name))
        return answers

    dbs = [files for files in discover(workspace.dbs) if any(n != files.name for n, _ in rules)]
    by_db = each_db(workspace, dbs, MigrationGraph(()), ask)
    drafted = []
    for name, rule in rules:
        others = [own[rule] for own in by_db if rule in own and own[rule].db != name.base]
        passes = any(other.failing not in (None, other.count) for other in others)
        drafted.append(
            DraftedRule(
                db=name.base,
                solvers=rule.solvers,
                when=rule.when,
                entries=sum(bool(key) for key, _ in rule.entries),
                notes=rule.notes,
                elsewhere={other.db: other.count for other in others},
                is_local=rule.is_local or passes,
            )
        )
    return tuple(drafted)
