"""Holding a log to the controls that `verify` would, before anything is drafted from it."""

from collections import Counter

from migrator.drafting.rule_finding.finder import FoundRule
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.evidence.failures import REJECTIONS, Failure, unknown_solvers
from migrator.evidence.methods.dbsync.controls import Controls, count_entries, matched_entries
from migrator.evidence.receipt import Claim
from migrator.evidence.verdict import Standard
from migrator.support.reading import StrPath
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted


def holds(db: DbContext, failure: Failure) -> bool:
    return failure.solver in db.database.hip_find.entries(failure.key)


def nothing_drafted(refusal: Refusal, path: StrPath | None) -> InputError:
    next_step = "Such a build rejects good entries. Mend it, and run the test again."
    if refusal.kind is RefusalKind.UNKNOWN_PART:
        next_step = "Then run this command again."
    return InputError(f"nothing was drafted: {refusal}", next_step, file=path)


class Soundness:
    """What one DB's failures say of the build, given those of them that are `drafted`.

    It does not keep the DB in memory.
    """

    def __init__(self, db: DbContext, failures: list[Failure]) -> None:
        self._name = db.name
        self._standard = Standard(db.settings.policy)
        self._entries = count_entries(db.database)
        self._pending = matched_entries(map(Claim.of, db.planner.sequence()))
        self._held = {failure.entry for failure in failures if holds(db, failure)}
        self._rejected = self._held & {f.entry for f in failures if f.check in REJECTIONS}

    def unsound_solvers(
        self, drafted: list[Failure], rules: list[FoundRule] | None = None
    ) -> dict[str, Refusal]:
        """Those for which `verify` would find no control. Without `rules`, no list is long."""
        controls = self._controls(drafted)
        listed = Counter[str]() if rules is None else self._untaken(drafted, rules)
        unsound = {}
        for solver in sorted(self._untaken(drafted, []).keys() | controls.unknown_solvers):
            is_long = listed[solver] > controls.longest_list(solver)
            if refusal := controls.refusal_by_part(solver) if is_long else controls.refusal(solver):
                unsound[solver] = refusal
        return unsound

    def too_many(self, drafted: list[Failure], rules: list[FoundRule]) -> str | None:
        """Whether these rules leave more of a solver than a list may take, and how much."""
        controls = self._controls(drafted)
        for solver, count in self._untaken(drafted, rules).most_common():
            if count > controls.longest_list(solver):
                entries = f"{counted(count, 'entry')} of {solver}"
                return f"{entries} failed on {self._name.base}, of {self._entries[solver]:,}"
        return None

    def _untaken(self, drafted: list[Failure], rules: list[FoundRule]) -> Counter[str]:
        """By solver, the failing entries that none of these rules matches."""
        held = self._held.intersection(failure.entry for failure in drafted)
        taken = (rule.entries.get(self._name, ()) for rule in rules)
        return Counter(solver for _, solver in held.difference(*taken))

    def _controls(self, drafted: list[Failure]) -> Controls:
        matched = self._pending | self._held.intersection(failure.entry for failure in drafted)
        unknown = unknown_solvers(drafted)
        matched_counts = Counter(solver for _, solver in matched)
        for solver in unknown:  # These are drafted whole.
            matched_counts[solver] = self._entries[solver]
        return Controls(
            matched=matched_counts,
            unmatched=self._entries - matched_counts,
            failing=Counter(solver for _, solver in self._rejected - matched),
            unknown_solvers=unknown,
            standard=self._standard,
        )
