"""All the receipts of one DB, and whether they support a change."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from attrs import Factory, evolve, frozen

from migrator.changes.changeset import EntryChange
from migrator.dbfiles.database import Digests
from migrator.dbfiles.names import DbName
from migrator.evidence.checked_receipt import CheckedReceipt, Recount, Subject, Terms
from migrator.evidence.disagreements import Disagreement, find_disagreements, in_question
from migrator.evidence.receipt_files import (
    DamagedReceiptError,
    ReceiptFiles,
    read_receipt_files,
    receipt_folders,
)
from migrator.evidence.verdict import Partner, Verdict
from migrator.rules.operations.base import Findings
from migrator.state.events import Citation
from migrator.state.policy import EVIDENCE_CLASSES
from migrator.state.workspace import Workspace
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted


@frozen(kw_only=True)
class Request:
    """The changes of one migration that need evidence.

    `input` is the digests of the files that they were planned on. `absent` are other migrations'
    changes that will not be made, so that nothing which was tested only with them counts.
    """

    subject: Subject
    entries: Collection[EntryChange]
    terms: Terms
    input: Digests = Factory(dict)
    absent: Collection[EntryChange] = ()


@frozen
class Support:
    """The receipts that cover every entry of a request, or else the refusal.

    `partners` are the changes that have to be made along with these, or that were found absent.
    The support of an applied event `is_outdated` if only today's rules refuse it, and those that
    were recorded with the event do not.
    """

    citations: tuple[Citation, ...] = ()
    partners: frozenset[Partner] = frozenset()
    refusal: Refusal | None = None
    is_outdated: bool = False


class ReceiptStore:
    """One DB's receipts: the `intact` ones, newest first, and what is wrong with the `damaged`."""

    def __init__(
        self,
        workspace: Workspace,
        db: DbName,
        retractions: Mapping[str, str],
        recount: Recount | None = None,
    ) -> None:
        self.intact: list[CheckedReceipt] = []
        self.damaged: dict[str, str] = {}
        self._db = db
        self._retractions = retractions
        self._recount = recount
        for folder in receipt_folders(workspace, db):
            try:
                self.add(read_receipt_files(folder, workspace.max_unpacked_bytes))
            except DamagedReceiptError as error:
                self.damaged[folder.name] = str(error)

    def add(self, files: ReceiptFiles) -> CheckedReceipt:
        checked = CheckedReceipt(files, self._db, self._recount)
        others = [other for other in self.intact if other.id != files.id]
        self.intact = sorted([checked, *others], key=lambda c: c.receipt.time, reverse=True)
        return checked

    def get(self, id: str) -> CheckedReceipt | None:
        return next((checked for checked in self.intact if checked.id == id), None)

    def why_not_counted(self, checked: CheckedReceipt, terms: Terms) -> Refusal | None:
        """Whatever it confirms. Nothing else decides whether a receipt counts."""
        if checked.id in self._retractions:
            text = f"it was retracted: {self._retractions[checked.id]}"
            return Refusal(RefusalKind.UNUSABLE_RECEIPT, text)
        return None if checked.id in terms.on_trial else checked.policy_refusal(terms)

    def accepted(
        self, terms: Terms, among: Iterable[CheckedReceipt] | None = None
    ) -> Iterator[CheckedReceipt]:
        """Those that count, newest first."""
        receipts = self.intact if among is None else among
        return (checked for checked in receipts if not self.why_not_counted(checked, terms))

    def disagreements(self, terms: Terms) -> list[Disagreement]:
        terms = terms._replace(on_trial=frozenset())
        receipts = reversed(in_question(self._standing()))
        return list(find_disagreements(self.accepted(terms, receipts), terms))

    def findings(self, checksum: str, terms: Terms) -> Findings:
        """A receipt that does not count has still seen the DB's lines."""
        findings = Findings()
        for checked in reversed(self.intact):
            if any(claim.checksum == checksum for claim in checked.receipt.all_claims):
                own = checked.verdict(terms).findings.get(checksum, Findings())
                if self.why_not_counted(checked, terms):
                    own = Findings(seen=own.seen)
                findings = findings.followed_by(own)
        return findings

    def conflict(self, subject: Subject, terms: Terms) -> Refusal | None:
        """Two accepted runs disagree on one input and toolchain. The later one does not win."""
        for found in self.disagreements(terms):
            if found.is_conflict and (
                found.first.concerns(subject) or found.second.concerns(subject)
            ):
                return Refusal(RefusalKind.CONFLICT, f"conflict: {found}")
        return None

    def support(self, request: Request) -> Support:
        """For a change that is yet to be made."""
        if conflict := self.conflict(request.subject, request.terms):
            return Support(refusal=conflict)
        return self._cover(request, self._standing())

    def support_from(self, cited: Collection[str], request: Request) -> Support:
        """For a recorded change: only the receipts that it cites count."""
        for id in cited:
            if not self.get(id):
                text = f"receipt {id}: {self.damaged.get(id, 'it is missing')}"
                return Support(refusal=Refusal(RefusalKind.UNUSABLE_RECEIPT, text))
            if id in self._retractions:
                text = f"receipt {id} was retracted"
                return Support(refusal=Refusal(RefusalKind.UNUSABLE_RECEIPT, text))
        return self._cover(request, [checked for checked in self.intact if checked.id in cited])

    def support_since(self, time: str, request: Request) -> Support:
        """For a recorded change whose own receipts no longer count: those made after it."""
        return self._cover(request, self.made_since(time))

    def made_since(self, time: str) -> list[CheckedReceipt]:
        return [checked for checked in self._standing() if checked.receipt.time > time]

    def _standing(self) -> list[CheckedReceipt]:
        return [checked for checked in self.intact if checked.id not in self._retractions]

    def _cover(self, request: Request, receipts: list[CheckedReceipt]) -> Support:
        subject = request.subject
        terms = request.terms
        concerned = [checked for checked in receipts if checked.concerns(subject)]

        def is_carried(checked: CheckedReceipt) -> bool:
            return checked.receipt.input != request.input

        def preference(checked: CheckedReceipt) -> tuple[int, bool]:
            return EVIDENCE_CLASSES.index(checked.receipt.class_), is_carried(checked)

        missing = set(map(_as_tested, request.entries))
        citations = []
        partners: set[Partner] = set()
        absent_partners: dict[EntryChange, Partner] = {}
        for checked in sorted(concerned, key=preference):
            if not missing:
                break
            if self._why_unusable(checked, request):
                continue
            verdict = checked.verdict(terms)
            covered = set()
            for change in _confirmed_among(missing, verdict):
                needed = verdict.partners.get(change, ())
                if absent := [partner for partner in needed if partner.change in request.absent]:
                    absent_partners[_as_tested(change)] = absent[0]
                else:
                    covered.add(_as_tested(change))
                    partners.update(needed)
            if covered:
                missing -= covered
                citations.append(Citation(checked.id, checked.class_, is_carried(checked)))
        if citations and not missing:
            return Support(tuple(citations), frozenset(partners))
        if lacking := {absent_partners[change] for change in missing & absent_partners.keys()}:
            return Support(partners=frozenset(lacking), refusal=_tested_only_with(lacking))
        return Support(refusal=self._why_not_covered(request, missing, concerned))

    def _why_not_covered(
        self, request: Request, missing: set[EntryChange], concerned: list[CheckedReceipt]
    ) -> Refusal:
        if not concerned:
            return self._why_no_receipt(request.subject)
        newest = concerned[0]
        if refusal := self._why_unusable(newest, request):
            return evolve(refusal.within(f"receipt {newest.id} does not count"), receipt=newest.id)
        text = f"no receipt confirms {counted(len(missing), 'entry')} that it now matches"
        if missing:
            key, solver = min(change.entry for change in missing)
            text += f", new or with a changed config, such as {solver} on {key}"
        return Refusal(RefusalKind.NOT_COVERED, text)

    def _why_no_receipt(self, subject: Subject) -> Refusal:
        if self.damaged:
            id = max(self.damaged)
            text = f"receipt {id} does not count: {self.damaged[id]}"
            return Refusal(RefusalKind.UNUSABLE_RECEIPT, text)
        for checked in self.intact:
            if checked.id in self._retractions and checked.concerns(subject):
                text = f"receipt {checked.id} was retracted: {self._retractions[checked.id]}"
                return Refusal(RefusalKind.UNUSABLE_RECEIPT, text)
        return Refusal(RefusalKind.NO_EVIDENCE, f"no evidence from {self._db.machine}")

    def _why_unusable(self, checked: CheckedReceipt, request: Request) -> Refusal | None:
        refusal = checked.refusal(request.subject, request.terms)
        return refusal or self.why_not_counted(checked, request.terms)


def _confirmed_among(wanted: set[EntryChange], verdict: Verdict) -> list[EntryChange]:
    """Any claim will do: an earlier migration may have taken an entry that a later one matches."""
    changes = (change for claim in verdict.confirmed for change in claim.entries)
    return [change for change in changes if _as_tested(change) in wanted]


def _as_tested(change: EntryChange) -> EntryChange:
    """A spared entry and an added one are confirmed by the same thing: they pass."""
    return change._replace(action="added") if change.action == "spared" else change


def _tested_only_with(partners: set[Partner]) -> Refusal:
    migration = min(partner.migration for partner in partners)
    text = f"only its net effect with {migration} was tested"
    return Refusal(RefusalKind.NOT_COVERED, text)
