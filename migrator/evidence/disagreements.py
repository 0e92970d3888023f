"""Runs that had the same input, and did not find the same failures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from attrs import frozen

from migrator.dbfiles.database import Digests
from migrator.evidence.checked_receipt import CheckedReceipt, Terms
from migrator.evidence.receipt import Run
from migrator.evidence.verdict import Observation
from migrator.support.words import counted, listed

_DIGEST_LENGTH = 64
_SHORT_DIGEST = 12


@frozen
class Disagreement:
    """Two runs on one input, the older first, with what failed in each of them alone."""

    staged: Digests
    first: CheckedReceipt
    second: CheckedReceipt
    only_first: frozenset[str]
    only_second: frozenset[str]

    @property
    def is_conflict(self) -> bool:
        """With the same toolchain too, one of the two runs must be wrong."""
        return self.first.receipt.toolchain == self.second.receipt.toolchain

    @property
    def entries(self) -> list[str]:
        return sorted(self.only_first | self.only_second)

    @property
    def differing_parts(self) -> dict[str, tuple[str, ...]]:
        """Each part of the toolchain that differs, with its two values."""
        one = self.first.receipt.toolchain
        other = self.second.receipt.toolchain
        return {
            part: (_shown(one.get(part)), _shown(other.get(part)))
            for part in one | other
            if one.get(part) != other.get(part)
        }

    def __str__(self) -> str:
        if self.first is self.second:
            return f"in receipt {self.first.id}, {listed(self.entries)} does not reproduce"
        sides = []
        for checked, only in ((self.first, self.only_first), (self.second, self.only_second)):
            if only:
                sides.append(f"only {checked.id} has {listed(sorted(only), 3)}")
        opening = f"receipts {self.first.id} and {self.second.id} disagree on"
        if self.is_conflict:
            opening += " the same input and toolchain"
            ending = f"the machines differ in {self._machines() or 'nothing that was recorded'}"
        else:
            opening += f" {counted(len(self.entries), 'entry')}"
            ending = f"their toolchains differ in {_differences(self.differing_parts)}"
        return f"{opening}: {'; '.join(sides)}; {ending}"

    def _machines(self) -> str:
        one = _machine(self.first)
        other = _machine(self.second)
        return _differences({n: (one[n], other[n]) for n in one if one[n] != other[n]})


def find_disagreements(receipts: Iterable[CheckedReceipt], terms: Terms) -> Iterator[Disagreement]:
    """`receipts` come oldest first."""
    by_input: dict[tuple[str, ...], list[tuple[CheckedReceipt, Observation]]] = defaultdict(list)
    for checked in receipts:
        for observation in checked.verdict(terms).observations:
            runs = by_input[(observation.entry, *observation.staged.values())]
            if not any(c is checked and seen.failing == observation.failing for c, seen in runs):
                runs.append((checked, observation))
    for runs in by_input.values():
        for (first, one), (second, other) in combinations(runs, 2):
            if one.failing != other.failing:
                only_first = one.failing - other.failing
                only_second = other.failing - one.failing
                yield Disagreement(one.staged, first, second, only_first, only_second)


def in_question(receipts: Sequence[CheckedReceipt]) -> list[CheckedReceipt]:
    """Those that share an input with another run, and do not record the same findings."""
    by_input: dict[tuple[str, ...], list[tuple[CheckedReceipt, Run]]] = defaultdict(list)
    for checked in receipts:
        for run in checked.receipt.all_runs:
            by_input[tuple(run.staged.values())].append((checked, run))
    questioned: set[CheckedReceipt] = set()
    for runs in by_input.values():
        findings = {run.findings for _, run in runs}
        if len(runs) > 1 and (len(findings) > 1 or None in findings):
            questioned.update(checked for checked, _ in runs)
    return [checked for checked in receipts if checked in questioned]


def _machine(checked: CheckedReceipt) -> dict[str, str]:
    return {"device": checked.receipt.device.name, "class": checked.class_}


def _differences(pairs: dict[str, tuple[str, ...]]) -> str:
    return ", ".join(f"{name} ({' / '.join(values)})" for name, values in pairs.items())


def _shown(value: str | None) -> str:
    if value is None:
        return "unknown"
    is_digest = len(value) == _DIGEST_LENGTH and value.isalnum()
    return value[:_SHORT_DIGEST] if is_digest else value
