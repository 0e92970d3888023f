"""From what fails in some DBs to the one migration that mends it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from attrs import Factory, define

from migrator.dbfiles.names import DbName
from migrator.drafting.rule_finding.finder import FoundRule
from migrator.drafting.rules import gates, missing_configs, rejected_entries, whole_solvers
from migrator.drafting.scope import DraftedRule, drafted_rules
from migrator.drafting.soundness import Soundness, nothing_drafted
from migrator.drafting.tested import Tested
from migrator.drafting.unexplained import SortedFailures
from migrator.drafting.writer import draft_text, write_migration
from migrator.engine.context import DbContext, files_of, load_migrations
from migrator.errors import InputError
from migrator.evidence.failures import CALLS_FOR_REMOVAL, Failure
from migrator.rules.expressions.facts import Facts
from migrator.state.workspace import Workspace
from migrator.support.reading import StrPath
from migrator.support.refusal import Refusal


class DraftOptions(NamedTuple):
    """Whether a draft may take much of a solver for no reason that shows, and may have no rule.

    `log` is the file that its errors name.
    """

    sweeping: bool = False
    lists_only: bool = False
    log: StrPath | None = None


@define
class Repair:
    """A draft. `path` is None if no failure needed one.

    Of the `drafted` failures, those that none of the `rules` matches are `listed`. Nothing is
    drafted for the solvers that are `unsound`, as the build may be broken for them.
    """

    failures: SortedFailures = Factory(SortedFailures)
    unsound: dict[str, Refusal] = Factory(dict)
    path: str | None = None
    rules: tuple[DraftedRule, ...] = ()
    drafted: int = 0
    listed: int = 0


@define
class _Share:
    """One DB's failures to draft for, with all that drafting needs of that DB."""

    name: DbName
    soundness: Soundness
    failures: list[Failure]
    rules: list[FoundRule] = Factory(list)
    rejected: list[Facts] = Factory(list)

    @property
    def drops(self) -> list[Failure]:
        return [failure for failure in self.failures if failure.check in CALLS_FOR_REMOVAL]

    def leave_out(self, unsound: dict[str, Refusal]) -> dict[str, Refusal]:
        """Their failures then count against the controls of the rest."""
        self.failures = [f for f in self.failures if f.solver not in unsound]
        self.rules = [rule for rule in self.rules if unsound.keys().isdisjoint(rule.solvers)]
        self.rejected = [facts for facts in self.rejected if facts.entry.solver not in unsound]
        return unsound

    def without_a_rule(self, rules: list[FoundRule]) -> list[Failure]:
        ruled = {entry for rule in rules for entry in rule.entries.get(self.name, ())}
        return [failure for failure in self.failures if failure.entry not in ruled]


def opening_in_turn(workspace: Workspace) -> Callable[[DbName], DbContext]:
    """A function that opens DBs. Only the last to be opened stays in memory."""
    graph = load_migrations(workspace)

    @lru_cache(maxsize=1)
    def open_db(name: DbName) -> DbContext:
        return DbContext(workspace, files_of(workspace, name), graph)

    return open_db


def draft_repair(
    workspace: Workspace, title: str, tested: Sequence[Tested], options: DraftOptions
) -> Repair:
    """Raises InputError if the failures look like those of a broken or mismatched build."""
    repair = Repair()
    shares = [share for db in tested if db.failures and (share := _share(db, repair, options))]
    while True:
        rules = gates(tested, [facts for share in shares for facts in share.rejected])
        rules += [rule for share in shares for rule in share.rules]
        unsound: dict[str, Refusal] = {}
        for share in shares:
            unsound |= share.leave_out(share.soundness.unsound_solvers(share.drops, rules))
        repair.unsound |= unsound
        if not unsound:
            break
    shares = [share for share in shares if share.failures]
    if not shares:
        if repair.unsound:
            raise nothing_drafted(next(iter(repair.unsound.values())), options.log)
        return repair
    if not options.sweeping:
        _require_a_reason(shares, rules, options.log)
    listed = {share.name: share.without_a_rule(rules) for share in shares}
    is_sweeping = any(share.soundness.too_many(share.drops, rules) for share in shares)
    repair.rules = drafted_rules(workspace, rules, tested)
    repair.path = write_migration(workspace, title, draft_text(repair.rules, listed, is_sweeping))
    repair.drafted = sum(len(share.failures) for share in shares)
    repair.listed = sum(map(len, listed.values()))
    return repair


def _share(tested: Tested, repair: Repair, options: DraftOptions) -> _Share | None:
    db = tested.open()
    unexplained = repair.failures.add(db, tested.failures)
    if not unexplained:
        return None
    share = _Share(db.name, Soundness(db, tested.failures), unexplained)
    while unsound := share.soundness.unsound_solvers(share.drops):
        repair.unsound |= share.leave_out(unsound)
    share.rules = whole_solvers(db, share.drops)
    if not options.lists_only:
        share.rules += missing_configs(db, share.drops)
        share.rejected = rejected_entries(db, share.drops)
    return share


def _require_a_reason(shares: list[_Share], rules: list[FoundRule], log: StrPath | None) -> None:
    on_the_problem = [rule for rule in rules if rule.is_on_the_problem]
    for share in shares:
        if wholesale := share.soundness.too_many(share.drops, on_the_problem):
            problem = f"{wholesale}, which is what a build with a mismatched part looks like"
            next_step = "Check the build. If it is right, write the rule, or add --sweeping."
            raise InputError(f"nothing was drafted: {problem}", next_step, file=log)
