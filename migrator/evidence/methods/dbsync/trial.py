"""Judging one trial: was each change needed, is the build sound, and does the result pass?"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from migrator.changes.changeset import EntryChange, KeyAndSolver
from migrator.dbfiles.solvers import is_mlir
from migrator.evidence.failures import Check, Failure, one_for_each_entry
from migrator.evidence.methods.dbsync.before import Before
from migrator.evidence.methods.dbsync.chains import (
    ADDS,
    ANSWERS_A_FAILURE,
    REMOVES,
    chains_of,
    was_needed,
)
from migrator.evidence.methods.dbsync.controls import Controls, list_too_long
from migrator.evidence.methods.dbsync.run_result import RunResult
from migrator.evidence.receipt import Claim, Trial
from migrator.evidence.verdict import Partner, Standard
from migrator.rules.operations.base import Findings
from migrator.state.upgrade import Rule
from migrator.support import words
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted

_MOST_NAMED = 10
_VERBS = {"spared": "spares", "promoted": "makes a line's winner", "sharing": "gives a new config"}


class TrialJudge:
    """Holds each claim of a trial against the runs before and after it.

    `after` need cover only the lines that the claims bear on.
    """

    def __init__(
        self, trial: Trial, before: Before, after: RunResult, controls: Controls, standard: Standard
    ) -> None:
        self._claims = trial.claims
        self._before = before
        self._after = after
        self._controls = controls
        self._standard = standard
        self._chains = chains_of(trial.claims)
        self._new_failures = before.new_among(after.failures)
        if not before.is_complete:
            # The crashed run vouches for nothing, but other solvers' entries were not touched.
            touched = {solver for _, solver in self._chains}
            self._new_failures = [f for f in self._new_failures if f.solver in touched]

    def refusals(self) -> dict[str, Refusal]:
        """By checksum. What no one migration is to blame for refuses them all."""
        refusals = {}
        listed_so_far: Counter[str] = Counter()
        for claim in self._claims:
            listed = listed_so_far + Counter(claim.listed)
            refusal = self.why_uncalled_for(claim, listed) or self._fails_afterwards(claim)
            if refusal:
                refusals[claim.checksum] = refusal
            elif not claim.sweeping:
                # A long list cannot be passed off as many short ones.
                listed_so_far = listed
        if not refusals and (refusal := self._bad_result()):
            return {claim.checksum: refusal for claim in self._claims}
        return refusals

    def why_uncalled_for(self, claim: Claim, listed: Counter[str]) -> Refusal | None:
        return self._not_needed(claim) or self._unsound_build(claim, listed)

    def partners(self) -> dict[EntryChange, list[Partner]]:
        partners = {}
        for chain in self._chains.values():
            if len(chain) > 1:
                for link in chain:
                    partners[link.change] = [other for other in chain if other is not link]
        return partners

    def findings(self, claim: Claim, is_confirmed: bool, is_sound: bool) -> Findings:
        changed = [change for change in claim.entries if change.action == "changed"]
        needless = []
        if changed and is_sound and self._before.is_complete and not self._after.error:
            needless = list(filter(None, map(self._needless_start, changed)))
        seen = {(file, key): line for file, key, line in claim.seen}
        needed = set(changed).intersection(self._lasting(claim)) if is_confirmed else ()
        return Findings(frozenset(needed), frozenset(needless), seen)

    def _needless_start(self, change: EntryChange) -> EntryChange | None:
        """The first of a run of changes to a workspace that did not fail, if they do no good.

        They have to end in the same value, in a failing one, or in an entry that is replaced: a
        build may check no workspace at all. An entry that the trial adds has yet to pass as it is.
        """
        chain = [link.change for link in self._chains[change.entry]]
        runs = [list(run) for _, run in groupby(chain, lambda each: each.action == "changed")]
        run = next(run for run in runs if change in run)
        first = run[0]
        if chain[-1].action in REMOVES:
            return None
        has_failed = self._before.calls_for_new_workspace(first)
        has_failed |= self._before.calls_for_removal(first)
        if has_failed and run is runs[0]:
            return None
        if run is not runs[-1]:
            return first if run is runs[0] else None
        is_same = run[-1].new_workspace == first.old_workspace
        return first if is_same or change.entry in self._wrong_after else None

    @cached_property
    def _wrong_after(self) -> set[KeyAndSolver]:
        return {f.entry for f in self._after.failures if f.check is Check.WRONG_WORKSPACE}

    @cached_property
    def _failing_after(self) -> dict[KeyAndSolver, Failure]:
        failures = one_for_each_entry(self._after.failures)
        failing = {failure.entry: failure for failure in failures}
        if any(c.action == "config-added" for claim in self._claims for c in claim.entries):
            failing |= {failure.perf_entry: failure for failure in failures if failure.key}
        return failing

    def _not_needed(self, claim: Claim) -> Refusal | None:
        passed = [c for c in claim.entries if not was_needed(c, self._chains, self._before)]
        if not passed:
            return None
        count = counted(len(passed), "entry")
        if len(passed) == sum(change.action in ANSWERS_A_FAILURE for change in claim.entries):
            text = f"the build lacks this gate: {count} matched and none failed"
        else:
            text = f"the rule changes more than the test flagged: {count} did not fail"
        example = f"{passed[0].solver} on {passed[0].key}"
        return Refusal(RefusalKind.NOT_NEEDED, f"{text}, such as {example}")

    def _unsound_build(self, claim: Claim, listed: Counter[str]) -> Refusal | None:
        solvers = set()
        for change in claim.entries:
            if change.solver in solvers:
                continue
            if change.action == "removed" and self._is_in_input(change):
                solvers.add(change.solver)
            # No missing part makes a solver cease to be tunable.
            if (
                change.action == "config-dropped"
                and change.solver not in self._before.untunable_solvers
            ):
                solvers.add(change.solver)
        for solver in sorted(solvers):
            if refusal := self._no_control(claim, solver, listed[solver]):
                return refusal
        return None

    def _no_control(self, claim: Claim, solver: str, listed: int) -> Refusal | None:
        controls = self._controls
        if not self._standard.asks(Rule.CONTROLS):
            return controls.refusal_by_own_entries(solver)
        allowed = controls.longest_list(solver)
        if solver not in claim.listed or listed <= allowed:
            return controls.refusal(solver)
        if claim.sweeping:
            return controls.refusal_by_part(solver)
        return controls.refusal_by_part(solver) or list_too_long(solver, listed, allowed)

    def failing_additions(self) -> Iterator[Failure]:
        """What fails of the claims that only add, each with the config that it was tested with."""
        for claim in self._claims:
            if _only_adds(claim):
                yield from self._failures_of(claim)

    def _fails_afterwards(self, claim: Claim) -> Refusal | None:
        if failures := self._failures_of(claim):
            count = counted(len(failures), "entry")
            actions = {change.entry: change.action for change in claim.entries}
            verb = _VERBS.get(actions.get(failures[0].entry, ""), "writes")
            text = f"{count} that it {verb} {'fails' if len(failures) == 1 else 'fail'} afterwards"
            text += f": {words.listed(map(str, failures), _MOST_NAMED)}"
            if _only_adds(claim):
                return Refusal(RefusalKind.FAILING_ADDITIONS, text)
            return Refusal(RefusalKind.FAILS_AFTERWARDS, text)
        for change in self._lasting(claim):
            if is_mlir(change.solver) and self._standard.asks(Rule.TARGET_EXAMINED):
                verb = _VERBS.get(change.action, "writes")
                text = f"it {verb} entries of {change.solver}, which the test never examines"
                return Refusal(RefusalKind.NOT_COVERED, text)
        # A failure that a claim has written is held against that one alone.
        if not self._new_failures or any(map(self._failures_of, self._claims)):
            return None
        touched = {change.perf_entry for change in claim.entries}
        for failure in self._new_failures:
            if failure.perf_entry in touched:
                return _regression(failure)
        return None

    def _failures_of(self, claim: Claim) -> list[Failure]:
        """An entry that only shares a config is held against a claim if it passed before."""
        failures = []
        for change in self._lasting(claim):
            if change.solver in self._after.unknown_solvers:
                failures.append(self._failing_after["", change.solver])
            elif failure := self._failing_after.get(change.entry):
                failures.append(failure._replace(config=change.config))
        sharing = {c.entry: c.config for c in claim.entries if c.action == "sharing"}
        for failure in self._new_failures:
            if failure.entry in sharing:
                failures.append(failure._replace(config=sharing[failure.entry]))
        return one_for_each_entry(failures)

    def _bad_result(self) -> Refusal | None:
        if self._after.error:
            return Refusal(RefusalKind.BAD_RUN, f"the run after the change {self._after.error}")
        if self._new_failures:
            return _regression(self._new_failures[0])
        return None

    def _lasting(self, claim: Claim) -> Iterator[EntryChange]:
        """What a claim writes or spares that is still there when the trial's result is tested."""
        for change in claim.entries:
            has_to_pass = change.action not in (*REMOVES, "deduplicated", "sharing")
            if has_to_pass and not self._is_overtaken(Partner(claim.id, change)):
                yield change

    def _is_in_input(self, change: EntryChange) -> bool:
        return self._chains[change.entry][0].change.action not in ADDS

    def _is_overtaken(self, link: Partner) -> bool:
        """Whether the trial goes on to remove its entry, or to add that anew."""
        chain = self._chains.get(link.change.entry, [])
        if chain and chain[-1].change.action in REMOVES:
            return True
        later = chain[chain.index(link) + 1 :] if link in chain else []
        return any(each.change.action == "added" for each in later)


def _only_adds(claim: Claim) -> bool:
    return all(change.action in (*ADDS, "sharing") for change in claim.entries)


def _regression(failure: Failure) -> Refusal:
    text = f"something fails afterwards that passed before: {failure}"
    return Refusal(RefusalKind.FAILS_AFTERWARDS, text)
