"""One intact receipt, judged. Nothing that it says of its own verdict is trusted."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from migrator.dbfiles.names import DbName, parse_db_name
from migrator.errors import InputError
from migrator.evidence.entry_lists import ENTRIES_FILE, rejoined
from migrator.evidence.host.environment import class_shown_by
from migrator.evidence.log import Logs
from migrator.evidence.methods.registry import METHODS
from migrator.evidence.receipt import Receipt
from migrator.evidence.receipt_files import ReceiptFiles
from migrator.evidence.signing import why_not_signed
from migrator.evidence.verdict import Standard, Verdict, wrong_device
from migrator.rules.migration import Migration
from migrator.state.policy import EvidenceClass, Policy, weakest
from migrator.state.upgrade import not_asked_of
from migrator.support import serial
from migrator.support.refusal import Refusal, RefusalKind

# Adds to an older receipt what today's rules need and it did not record.
Recount = Callable[[Receipt], Receipt]


class Subject(NamedTuple):
    """The migration that evidence is sought for. `sweeping` is None if only its event is known."""

    id: str
    checksum: str
    method: str
    sweeping: bool | None = None

    @classmethod
    def of(cls, migration: Migration) -> "Subject":
        return cls(migration.id, migration.checksum, migration.evidence, migration.sweeping)


class Terms(NamedTuple):
    """The terms on which receipts are judged: today's, or those of an earlier time.

    With `as_of`, a signature had to hold at that time, and a receipt meets the rules that held for
    it and an event of that `format`. The receipts `on_trial` count whatever the policy says of
    them, so that `verify` can tell what its own runs show. Nothing is written on such terms.
    """

    policy: Policy
    as_of: str | None = None
    format: int = 1
    on_trial: frozenset[str] = frozenset()


class CheckedReceipt:
    """A receipt whose files are intact. Its logs and entries are read when a verdict is needed."""

    def __init__(self, files: ReceiptFiles, db: DbName, recount: Recount | None = None) -> None:
        self.id = files.id
        self.files = files
        self.receipt = files.receipt
        self._db = db
        self._file_name = cache(db.own_name_for)
        tested = parse_db_name(files.receipt.db)
        if tested and tested != db and tested.is_same_gpu(db):
            # Its logs and its signature know the DB by the name that it had then.
            self._db = tested
            plain = serial.with_strings(serial.to_plain(files.receipt), db.own_name_for)
            self.receipt = serial.from_plain(Receipt, plain)
        self._recount = recount
        self._verdicts: dict[Standard, Verdict] = {}
        self._policy_refusals: dict[str, Refusal | None] = {}

    @property
    def class_(self) -> EvidenceClass:
        try:
            return _class_of(self.files.receipt, self.files.logs)
        except InputError:
            return self.receipt.class_  # It has no verdict either.

    def verdict(self, terms: Terms) -> Verdict:
        standard = Standard(terms.policy)
        if terms.as_of:
            standard = Standard(terms.policy, not_asked_of(self.receipt.format, terms.format))
        if standard not in self._verdicts:
            try:
                self._verdicts[standard] = self._judge(standard)
            except InputError as error:
                return _unusable(f"{Path(error.file or '').name}: {error.problem}")
        return self._verdicts[standard]

    def refusal(self, subject: Subject, terms: Terms) -> Refusal | None:
        """Why its logs do not confirm a migration."""
        verdict = self.verdict(terms)
        if verdict.whole:
            return verdict.whole
        if self.receipt.method != subject.method:
            method = self.receipt.method
            text = f"it is {method} evidence, and the migration asks for {subject.method}"
        elif claim := verdict.confirmed_claim(subject.checksum):
            if not claim.sweeping or subject.sweeping is not False:
                return None
            text = "it was verified with `sweeping = true`, which the migration no longer says"
        elif subject.checksum in verdict.refusals:
            return verdict.refusals[subject.checksum]
        elif any(claim.checksum == subject.checksum for claim in self.receipt.all_claims):
            text = "a migration that has to land before it, or with it, was not confirmed"
        else:
            text = "the migration's meaning has changed since it was verified"
        return Refusal(RefusalKind.NOT_COVERED, text)

    def policy_refusal(self, terms: Terms) -> Refusal | None:
        """Why it does not count, whatever it confirms."""
        question = repr((terms.policy, terms.as_of))
        if question not in self._policy_refusals:
            text = self._why_not_accepted(terms)
            self._policy_refusals[question] = Refusal(RefusalKind.POLICY, text) if text else None
        return self._policy_refusals[question]

    def concerns(self, subject: Subject) -> bool:
        claims = self.receipt.all_claims
        return any(subject.id == claim.id or subject.checksum == claim.checksum for claim in claims)

    def _judge(self, standard: Standard) -> Verdict:
        receipt = self.receipt
        if refusal := wrong_device(receipt, self._db):
            return Verdict(whole=refusal)
        if receipt.method not in METHODS:
            return _unusable(f"its method, {receipt.method}, is unknown to this release")
        try:
            receipt = rejoined(receipt, self.files.logs[ENTRIES_FILE].pieces(), self._file_name)
        except ValueError as error:
            return _unusable(f"{ENTRIES_FILE}: {error}")
        if self._recount and not standard.predates:
            receipt = self._recount(receipt)
        return METHODS[receipt.method].judge(receipt, self.files.logs, self._db, standard)

    def _why_not_accepted(self, terms: Terms) -> str | None:
        policy = terms.policy
        if self.class_ not in policy.accept:
            accepted = " or ".join(policy.accept) or "none"
            return f"it is {self.class_} evidence, and the policy accepts only {accepted}"
        if pin := policy.broken_pin(self.receipt.toolchain):
            return pin
        if policy.signers is None:
            return None
        files = self.files
        return why_not_signed(
            files.data, files.signature, policy.signers, self._db.base, terms.as_of
        )


def _class_of(receipt: Receipt, logs: Logs) -> EvidenceClass:
    """The weakest that the receipt or any of its logs shows."""
    classes = [receipt.class_]
    if receipt.emulator_signs:
        classes.append("emulator")
    if receipt.class_ != "simulated":
        consoles = (log for name, log in logs.items() if name.endswith(".log"))
        classes += [class_shown_by(log.abridged) for log in consoles]
    return weakest(*classes)


def _unusable(text: str) -> Verdict:
    return Verdict(whole=Refusal(RefusalKind.UNUSABLE_RECEIPT, text))
