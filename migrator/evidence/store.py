"""All the receipts of one DB, and whether they support a change under a policy."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

from migrator.dbfiles.database import Digests
from migrator.dbfiles.names import DbName
from migrator.evidence.checked_receipt import CheckedReceipt, Subject
from migrator.evidence.receipt import Claim, DamagedReceiptError, ReceiptFiles, read_bundle, receipt_folders
from migrator.rules.changeset import EntryChange
from migrator.state.events import Citation
from migrator.state.policy import EVIDENCE_CLASSES, Policy
from migrator.state.workspace import Workspace
from migrator.support.words import counted, listed


class Support(NamedTuple):
    """Either the receipts that cover every entry, or why there are none."""

    citations: tuple[Citation, ...] = ()
    partners: frozenset[Claim] = frozenset()
    refusal: str | None = None
    needs_retraction: bool = False


class ReceiptStore:
    def __init__(self, workspace: Workspace, db: DbName, retractions: Mapping[str, str]) -> None:
        self.db = db
        self.retractions = retractions
        self.exhibits: list[CheckedReceipt] = []
        self.damaged: dict[str, str] = {}
        self._policy_faults: dict[tuple[str, str, str | None], str | None] = {}
        for folder in receipt_folders(workspace, db):
            try:
                self.add(read_bundle(folder, workspace.max_unpacked_bytes))
            except DamagedReceiptError as damage:
                self.damaged[folder.name] = str(damage)

    def add(self, bundle: ReceiptFiles) -> CheckedReceipt:
        """Exhibits are kept newest first."""
        exhibit = CheckedReceipt(bundle, self.db)
        others = [other for other in self.exhibits if other.id != bundle.id]
        self.exhibits = sorted([exhibit, *others], key=lambda e: e.receipt.time, reverse=True)
        return exhibit

    def judge_all(self, policy: Policy) -> None:
        for exhibit in self.exhibits:
            exhibit.verdict(policy)

    def support(self, subject: Subject, entries: Collection[EntryChange], input: Digests, policy: Policy) -> Support:
        """For a new change to files with the digests `input`."""
        if conflict := self.conflict(subject, policy):
            return Support(refusal=conflict, needs_retraction=True)
        exhibits = [exhibit for exhibit in self.exhibits if exhibit.id not in self.retractions]
        return self._cover(subject, entries, input, policy, exhibits)

    def support_of_record(
        self,
        subject: Subject,
        entries: Collection[EntryChange],
        cited: Collection[str],
        policy: Policy,
        time: str | None,
    ) -> Support:
        """For a recorded change: only the receipts that it cites count."""
        for id in cited:
            if all(exhibit.id != id for exhibit in self.exhibits):
                return Support(refusal=f"receipt {id}: {self.damaged.get(id, 'it is missing')}")
        exhibits = [exhibit for exhibit in self.exhibits if exhibit.id in cited]
        return self._cover(subject, entries, {}, policy, exhibits, time)

    def conflict(self, subject: Subject, policy: Policy) -> str | None:
        """Two accepted runs that disagree on the same input and toolchain. The later one does not win."""
        runs = [
            (exhibit, observation)
            for exhibit in reversed(self.exhibits)
            if exhibit.id not in self.retractions and not self._policy_fault(exhibit, policy, None)
            for observation in exhibit.verdict(policy).observations
        ]
        by_setting: dict[str, dict[frozenset[str], list[CheckedReceipt]]] = {}
        for exhibit, (input, failing) in runs:
            setting = repr((input, sorted(exhibit.receipt.toolchain.items())))
            by_setting.setdefault(setting, {}).setdefault(failing, []).append(exhibit)
        for outcomes in by_setting.values():
            for (one, ones), (other, others) in combinations(outcomes.items(), 2):
                if any(exhibit.concerns(subject) for exhibit in [*ones, *others]):
                    return _describe_conflict(ones[0], others[0], one, other)
        return None

    def _cover(
        self,
        subject: Subject,
        entries: Collection[EntryChange],
        input: Digests,
        policy: Policy,
        exhibits: list[CheckedReceipt],
        time: str | None = None,
    ) -> Support:
        faults = {
            exhibit: exhibit.objection(subject, policy) or self._policy_fault(exhibit, policy, time)
            for exhibit in exhibits
            if exhibit.concerns(subject)
        }
        usable = [exhibit for exhibit, fault in faults.items() if not fault]
        usable.sort(key=lambda exhibit: (EVIDENCE_CLASSES.index(exhibit.class_), exhibit.receipt.input != input))
        missing, citations, partners = set(entries), [], set[Claim]()
        for exhibit in usable:
            verdict = exhibit.verdict(policy)
            # A migration planned earlier in the same trial may have taken an entry that this one matches too.
            confirmed = {entry for claim in verdict.confirmed for entry in claim.entries}
            if not missing.isdisjoint(confirmed):
                missing -= confirmed
                citations.append(Citation(exhibit.id, exhibit.class_, exhibit.receipt.input != input))
                partners |= verdict.partners.get(subject.checksum, set())
        if not missing:
            return Support(tuple(citations), frozenset(partners))
        newest = next(iter(faults), None)
        if newest and faults[newest]:
            return Support(refusal=f"receipt {newest.id} does not count: {faults[newest]}")
        if usable:
            example = min(change.entry for change in missing)
            return Support(
                refusal=f"no receipt confirms {counted(len(missing), 'entry')} that it now matches, "
                f"new or with a changed config, such as {example[1]} on {example[0]}"
            )
        return Support(refusal=next(self._excuses(subject), f"no evidence from {self.db.machine}"))

    def _policy_fault(self, exhibit: CheckedReceipt, policy: Policy, time: str | None) -> str | None:
        question = (exhibit.id, repr(policy), time)
        if question not in self._policy_faults:
            self._policy_faults[question] = exhibit.policy_fault(policy, time)
        return self._policy_faults[question]

    def _excuses(self, subject: Subject) -> Iterator[str]:
        for id, damage in sorted(self.damaged.items(), reverse=True):
            yield f"receipt {id} does not count: {damage}"
        for exhibit in self.exhibits:
            if exhibit.id in self.retractions and exhibit.concerns(subject):
                yield f"receipt {exhibit.id} was retracted: {self.retractions[exhibit.id]}"


def _describe_conflict(
    one: CheckedReceipt, other: CheckedReceipt, failing: frozenset[str], failing_too: frozenset[str]
) -> str:
    if one is other:
        return f"conflict: in receipt {one.id}, {listed(sorted(failing ^ failing_too))} does not reproduce"
    sides = [
        f"only {exhibit.id} has {listed(sorted(own), 3)}"
        for exhibit, own in ((one, failing - failing_too), (other, failing_too - failing))
        if own
    ]
    first, second = (
        {"host": e.receipt.host, "device": e.receipt.device.name, "class": e.class_, "launcher": e.receipt.launcher}
        for e in (one, other)
    )
    differences = [f"{name} ({first[name]} / {second[name]})" for name in first if first[name] != second[name]]
    return (
        f"conflict: receipts {one.id} and {other.id} disagree on the same input and toolchain: {'; '.join(sides)}; "
        f"the machines differ in {', '.join(differences) or 'nothing that was recorded'}"
    )
