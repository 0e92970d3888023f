"""One intact receipt, judged. Nothing that it says of its own verdict is trusted."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from migrator.dbfiles.names import DbName
from migrator.evidence.host.environment import class_shown_by
from migrator.evidence.host.toolchain import broken_pin
from migrator.evidence.methods.dbsync.verdict import judge_dbsync
from migrator.evidence.methods.numerics.verdict import judge_numerics
from migrator.evidence.receipt import Receipt, ReceiptFiles
from migrator.evidence.signing import signature_fault
from migrator.evidence.verdict import Verdict, setting_fault
from migrator.rules.migration import Migration
from migrator.state.policy import EvidenceClass, Policy, weakest


class Subject(NamedTuple):
    """The migration that evidence is sought for."""

    id: str
    checksum: str
    method: str

    @classmethod
    def of(cls, migration: Migration) -> "Subject":
        return cls(migration.id, migration.checksum, migration.evidence)


class CheckedReceipt:
    def __init__(self, bundle: ReceiptFiles, db: DbName) -> None:
        self.id = bundle.id
        self.bundle = bundle
        self.receipt = bundle.receipt
        self._db = db
        self._verdicts: dict[float, Verdict] = {}

    @cached_property
    def class_(self) -> EvidenceClass:
        signs: EvidenceClass = "emulator" if self.receipt.emulator_signs else "hardware"
        return weakest(self.receipt.class_, signs, *map(class_shown_by, self.bundle.logs.values()))

    def verdict(self, policy: Policy) -> Verdict:
        percent = policy.max_failing_percent
        if percent not in self._verdicts:
            self._verdicts[percent] = _judge(self.receipt, self.bundle.logs, self._db, percent)
        return self._verdicts[percent]

    def objection(self, subject: Subject, policy: Policy) -> str | None:
        """Why its logs do not confirm a migration."""
        verdict = self.verdict(policy)
        if verdict.void:
            return verdict.void
        if self.receipt.method != subject.method:
            return f"it is {self.receipt.method} evidence, and the migration asks for {subject.method}"
        if verdict.confirms(subject.checksum):
            return None
        if all(claim.checksum != subject.checksum for claim in self.receipt.all_claims):
            return "the migration's meaning has changed since it was verified"
        return verdict.objections.get(subject.checksum, "a migration that it depends on was not confirmed")

    def policy_fault(self, policy: Policy, time: str | None = None) -> str | None:
        if self.class_ not in policy.accept:
            return f"it is {self.class_} evidence, and the policy accepts only {' or '.join(policy.accept) or 'none'}"
        if pin := broken_pin(self.receipt.toolchain, policy.toolchain):
            return pin
        if policy.signers is None:
            return None
        return signature_fault(self.bundle.data, self.bundle.signature, policy.signers, self._db.base, time)

    def concerns(self, subject: Subject) -> bool:
        return any(subject.id == c.id or subject.checksum == c.checksum for c in self.receipt.all_claims)


def _judge(receipt: Receipt, logs: Mapping[str, str], db: DbName, max_failing_percent: float) -> Verdict:
    if fault := setting_fault(receipt, db):
        return Verdict(void=fault)
    if receipt.method == "numerics":
        return judge_numerics(receipt, logs)
    return judge_dbsync(receipt, logs, db, max_failing_percent)
