"""Telling a gate from a broken build, which rejects entries wholesale and would confirm any rule.

A solver that loses entries needs a *control*: entries that no pending rule matches, and that pass.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import tomli_w
from attrs import frozen

from migrator.changes.changeset import KeyAndSolver
from migrator.dbfiles.database import Database
from migrator.dbfiles.records import ALGORITHMS, items_on
from migrator.dbfiles.solvers import PARTS, is_mlir
from migrator.evidence.receipt import Claim
from migrator.evidence.verdict import Standard
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted

# An explicit list may always take this many of a solver's entries.
SHORT_LIST = 20


@frozen(kw_only=True)
class Controls:
    """What one run showed of the entries that no pending rule matches. The tables go by solver.

    `failing` counts those of the `unmatched` that failed in a way that calls for removal.
    """

    matched: Mapping[str, int]
    unmatched: Mapping[str, int]
    failing: Mapping[str, int]
    unknown_solvers: set[str]
    standard: Standard

    def entries_of(self, solver: str) -> int:
        return self.matched.get(solver, 0) + self.unmatched.get(solver, 0)

    def longest_list(self, solver: str) -> int:
        """How many of a solver's entries explicit lists may take, unless they are `sweeping`."""
        share = self.entries_of(solver) * self.standard.policy.max_failing_percent / 100
        return max(SHORT_LIST, int(share))

    def refusal(self, solver: str) -> Refusal | None:
        """The control is the solver's other entries or, where it has none, its parts'."""
        if self.unmatched.get(solver):
            return self.refusal_by_own_entries(solver)
        return self.refusal_by_part(solver)

    def refusal_by_own_entries(self, solver: str) -> Refusal | None:
        return self._judge([solver], solver, self.standard.parts_of(solver))

    def refusal_by_part(self, solver: str) -> Refusal | None:
        """Each part that it needs must have a control. One that is not known has none to lend."""
        parts = self.standard.parts_of(solver)
        if not parts and solver not in self.unknown_solvers:
            return _unknown_part(solver)
        for part in parts:
            if refusal := self._refusal_by_others(solver, part):
                return refusal
        return None

    def has_control(self, part: str) -> bool:
        parts_of = self.standard.parts_of
        return any(count and part in parts_of(solver) for solver, count in self.unmatched.items())

    def broken_parts(self) -> dict[str, list[str]]:
        """The parts of which nearly every unmatched entry fails, each with its solvers."""
        solvers = defaultdict(list)
        for solver in self.unmatched.keys() - self.unknown_solvers:
            for part in self.standard.parts_of(solver):
                solvers[part].append(solver)
        solvers.pop("none", None)
        broken = {}
        for part, own in sorted(solvers.items()):
            entries = sum(self.unmatched[solver] for solver in own)
            passing = entries - sum(map(self._failing, own))
            if passing * 100 < self.standard.policy.max_failing_percent * entries:
                broken[part] = own
        return broken

    def _refusal_by_others(self, solver: str, part: str) -> Refusal | None:
        others = []
        for other, entries in self.unmatched.items():
            if entries and other != solver and part in self.standard.parts_of(other):
                others.append(other)
        name = "general" if part == "none" else part
        if others:
            return self._judge(others, f"other {name} solvers'", [part])
        if solver in self.unknown_solvers:
            return None
        return Refusal(
            RefusalKind.UNSOUND_BUILD,
            f"{solver} has no control: no entry of the {name} solvers is left to pass, "
            f"so a gate cannot be told from a broken build{_suspicion([part])}",
        )

    def _judge(self, solvers: list[str], whose: str, parts: Iterable[str]) -> Refusal | None:
        entries = sum(self.unmatched.get(solver, 0) for solver in solvers)
        failing = sum(map(self._failing, solvers))
        percent = self.standard.policy.max_failing_percent
        if failing * 100 <= percent * entries:
            return None
        return Refusal(
            RefusalKind.UNSOUND_BUILD,
            f"the build is implausible: it also rejects {failing:,} of the {entries:,} {whose} "
            f"entries that no pending migration matches, more than {percent:g}%{_suspicion(parts)}",
        )

    def _failing(self, solver: str) -> int:
        if solver in self.unknown_solvers:
            return self.unmatched.get(solver, 0)
        return self.failing.get(solver, 0)


def list_too_long(solver: str, listed: int, allowed: int) -> Refusal:
    return Refusal(
        RefusalKind.UNSOUND_BUILD,
        f"lists take {counted(listed, 'entry')} of {solver}, more than the {allowed:,} allowed, "
        "which is what a mismatched build looks like; "
        "write the rule, or set `sweeping = true` and verify again",
    )


def count_entries(db: Database) -> Counter[str]:
    """By solver, the entries that the test examines."""
    find_db = db.hip_find
    lines: Counter[frozenset[str]] = Counter()
    seen = set()
    for slot in find_db.order():
        line = find_db.line(slot)
        key = line.partition("=")[0]
        if key not in seen and (items := items_on(line)):
            seen.add(key)
            # Far fewer sets of solvers occur than lines.
            lines[frozenset([item.partition(":")[0] for item in items if ":" in item])] += 1
    counts: Counter[str] = Counter()
    for names, count in lines.items():
        # A legacy item starts with its algorithm.
        solvers = [name for name in names - ALGORITHMS if name and not is_mlir(name)]
        counts.update(dict.fromkeys(solvers, count))
    return counts


def matched_entries(claims: Iterable[Claim]) -> set[KeyAndSolver]:
    """The entries of the input that the claims are about, as key and solver."""
    in_input: dict[KeyAndSolver, bool] = {}
    for claim in claims:
        for change in claim.entries:
            if change.action in ("removed", "added", "changed", "spared"):
                in_input.setdefault(change.entry, change.action != "added")
    return {entry for entry, is_in_input in in_input.items() if is_in_input}


def count_unmatched(entries: Counter[str], claims: Iterable[Claim]) -> dict[str, int]:
    counts = entries.copy()
    counts.subtract(solver for _, solver in matched_entries(claims))
    return dict(sorted(counts.items()))


def _unknown_part(solver: str) -> Refusal:
    line = tomli_w.dumps({solver: "PART"}).strip()
    return Refusal(
        RefusalKind.UNKNOWN_PART,
        f"{solver} has no control, as it is not known which part of the build it needs; "
        f"add the lines `[solvers]` and `{line}` to migrate.toml, "
        f"where PART is one of {', '.join(PARTS)}",
    )


def _suspicion(parts: Iterable[str]) -> str:
    text = ""
    for part in parts:
        if needs := PARTS.get(part):
            text += f"; the {part} solvers look broken, so check that the build has {needs}"
    return text
