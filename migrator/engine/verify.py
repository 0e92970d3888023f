"""Verifying one DB: each evidence method's run, its receipt, and what that confirms."""

from collections.abc import Callable, Iterator
from functools import partial

from attrs import Factory, asdict, define, evolve, frozen

from migrator.changes.changeset import EntryChange, KeyAndSolver
from migrator.engine import next_step
from migrator.engine.assessment import Assessment, assess
from migrator.engine.context import DbContext
from migrator.engine.replay import Replay
from migrator.evidence.checked_receipt import CheckedReceipt, Subject
from migrator.evidence.failures import Failure, one_for_each_entry
from migrator.evidence.host.device import Device
from migrator.evidence.methods.base import EvidenceMethod
from migrator.evidence.methods.registry import METHODS, why_not_allowed
from migrator.evidence.pending import PendingWork, Work
from migrator.evidence.receipt_files import receipt_writes, receipts_folder
from migrator.evidence.receipt_summary import ReceiptSummary, summary_of
from migrator.evidence.runner import Runner
from migrator.planning.plan import MigrationPlan
from migrator.planning.planner import Planner
from migrator.rules.migration import Migration
from migrator.rules.operations.base import Findings
from migrator.state.journal import commit, exclusive, require_no_link
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted

# Told what fails in a DB, it may write a migration. It returns the DB as that leaves it.
Draft = Callable[[DbContext, list[Failure]], DbContext]


@frozen
class Confirmation:
    """What `verify` found of one migration.

    `entries` counts those that it changes, and `spared` those that it keeps from a gate. One that
    is `unverifiable` is not `confirmed`, but does not make `verify` fail. `applied` is true of
    changes that were made before, and whose evidence no longer counted. It has a `next_step` if
    that is anything but a test on another build.
    """

    id: str
    confirmed: bool
    entries: int = 0
    reason: str | None = None
    unverifiable: bool = False
    spared: int = 0
    applied: bool = False
    perf_entries: int = 0
    method: str | None = None
    next_step: str | None = None


@frozen(kw_only=True)
class IssuedReceipt(ReceiptSummary):
    """A receipt that `verify` has written.

    `policy_fault` is why `apply` will not accept it. `leftovers` are the failures that remain, and
    `draft_command` drafts a migration for them. `failing_additions` are the failures of entries
    that were to be added. The build fails nearly every entry of its `broken_parts`. `kernel_db` is
    None for an empty one.
    """

    path: str
    policy_fault: str | None
    leftovers: tuple[str, ...]
    failing_additions: tuple[str, ...]
    broken_parts: tuple[str, ...]
    kernel_db: str | None
    draft_command: str | None


@frozen
class VerifiedDb:
    """The result of `verify` for one DB. `disagreements` are with earlier runs on its files.

    `drafted` is the path of the migration that it wrote, and `not_drafted` why it wrote none.
    `drafted_matches` counts what that migration's rules match in each other DB.
    """

    db: str
    device: str
    migrations: tuple[Confirmation, ...]
    receipts: tuple[IssuedReceipt, ...]
    disagreements: tuple[str, ...] = ()
    drafted: str | None = None
    drafted_matches: dict[str, int] = Factory(dict)
    not_drafted: str | None = None

    @property
    def test_passes(self) -> bool:
        """Whether StaticFDBSync ran, and finds nothing wrong once what was confirmed is applied."""
        tests = [receipt for receipt in self.receipts if receipt.failing]
        return bool(tests) and not any(receipt.leftovers for receipt in tests)


def require_verifiable(db: DbContext) -> None:
    """Raise whatever bad input would stop `verify_db`."""
    db.require_faithful_migrations()
    require_no_link(db.workspace, receipts_folder(db.workspace, db.name))
    _ = db.receipts, db.planner.sequence()


def verify_db(db: DbContext, runner: Runner, device: Device, draft: Draft | None) -> VerifiedDb:
    """A migration is confirmed if `apply` would now accept it, the policy apart."""
    require_verifiable(db)
    runs = _Runs(db, runner, device)
    lapsed = [each.migration for each in assess(db) if each.lapse] if db.ledger.applied() else []
    replays = [checked for method in runs.methods for checked in runs.replay(method, lapsed)]
    # The DB as it is comes last, so that its test is the newest.
    tests = {method.name: runs.test_pending(method, draft) for method in runs.methods}

    db = runs.db
    lapsed_ids = {migration.id for migration in lapsed}
    on_trial = frozenset(checked.id for checked in runs.kernel_dbs)
    assessments = assess(db.with_rules(terms=db.terms._replace(on_trial=on_trial)))
    results = [_renewal(each, replays) for each in assessments if each.migration.id in lapsed_ids]
    for each in assessments:
        if result := _confirmation(each, runs.planner, tests.get(each.migration.evidence)):
            results.append(result)
    disagreements = []
    for found in db.receipts.disagreements(db.terms):
        if found.second.id in on_trial and not found.is_conflict:
            disagreements.append(str(found))
    receipts = tuple(map(runs.summary, runs.kernel_dbs))
    return VerifiedDb(db.name.base, str(device), tuple(results), receipts, tuple(disagreements))


@define
class _Runs:
    """One DB on one machine, and each receipt so far with the kernel db that it was made with."""

    db: DbContext
    runner: Runner
    device: Device
    kernel_dbs: dict[CheckedReceipt, str | None] = Factory(dict)
    planner: Planner = Factory(lambda self: planner_to_test(self.db), takes_self=True)

    @property
    def methods(self) -> list[EvidenceMethod]:
        return list(filter(self.runner.can_run, METHODS.values()))

    def replay(self, method: EvidenceMethod, lapsed: list[Migration]) -> Iterator[CheckedReceipt]:
        own = [migration for migration in lapsed if migration.evidence == method.name]
        tested: set[EntryChange] = set()
        while own and (plans := (work := Replay(self.db, self.planner, own, tested)).plans()):
            claimed = {change for plan in plans for change in plan.to_confirm}
            if claimed <= tested:
                break
            tested |= claimed
            yield self._collect(method, work)

    def test_pending(self, method: EvidenceMethod, draft: Draft | None) -> CheckedReceipt | None:
        def with_draft(failures: list[Failure]) -> Planner:
            if draft and (drafted := draft(self.db, failures)) is not self.db:
                self.db = drafted
                self.planner = planner_to_test(drafted)
            return self.planner

        tests_whole_db = method.tests_whole_db and self.db.name.hip_find_file in self.db.raw
        draft_first = with_draft if tests_whole_db else None
        work = PendingWork(self.planner, partial(testable, method), draft_first)
        return self._collect(method, work) if tests_whole_db or work.plans() else None

    def summary(self, checked: CheckedReceipt) -> IssuedReceipt:
        db = self.db
        verdict = checked.verdict(db.terms)
        not_counted = db.receipts.why_not_counted(checked, db.terms)
        path = db.receipt_path(checked.id)
        leftovers = self._leftovers(checked)
        can_draft = any(not verdict.blames_the_build(failure) for failure in leftovers)
        return IssuedReceipt(
            **asdict(summary_of(checked, db.terms), recurse=False),
            path=path,
            policy_fault=not_counted.text if not_counted else None,
            leftovers=tuple(map(str, leftovers)),
            broken_parts=tuple(verdict.broken_parts),
            failing_additions=tuple(map(str, one_for_each_entry(verdict.failing_additions))),
            kernel_db=self.kernel_dbs[checked] if verdict.runs else None,
            draft_command=next_step.draft(path) if can_draft else None,
        )

    def _collect(self, method: EvidenceMethod, work: Work) -> CheckedReceipt:
        workspace = self.db.workspace
        files, packed, kernel_db = self.runner.run(method, work, self.device, workspace)
        folder = receipts_folder(workspace, self.db.name) / files.id
        with exclusive(workspace):
            commit(workspace, receipt_writes(folder, files, packed))
        checked = self.db.receipts.add(files)
        self.kernel_dbs[checked] = kernel_db
        return checked

    def _leftovers(self, checked: CheckedReceipt) -> list[Failure]:
        """An entry whose removal another method has just confirmed will not be left."""
        verdict = checked.verdict(self.db.terms)
        if not verdict.runs:
            return []
        going: set[KeyAndSolver] = set()
        for other in self.kernel_dbs.keys() - {checked}:
            for claim in other.verdict(self.db.terms).confirmed:
                going.update(c.entry for c in claim.entries if c.action in ("removed", "changed"))
        last = verdict.result or verdict.runs[0]
        return [failure for failure in last.failures if failure.entry not in going]


def planner_to_test(db: DbContext) -> Planner:
    """It takes nothing from earlier tests for granted, since this build may answer otherwise."""
    earlier = db.planner.options.findings
    findings = {checksum: Findings(seen=found.seen) for checksum, found in earlier.items()}
    return db.planner.assuming(unproven=frozenset(), findings=findings)


def testable(method: EvidenceMethod, planner: Planner) -> list[Migration]:
    plans = [plan for plan in planner.sequence() if plan.migration.evidence == method.name]
    return [plan.migration for plan in plans if not _why_untestable(planner, plan)]


def _why_untestable(planner: Planner, plan: MigrationPlan) -> Refusal | None:
    if refusal := plan.refusal or why_not_allowed(plan.migration, plan.changes):
        return refusal
    if plan.nothing_to_test:
        return plan.nothing_to_test
    if METHODS[plan.migration.evidence].tests_planned_entries or not plan.changes:
        return None
    if planner.plan(plan.migration).changes:
        return None
    text = "its entries exist only once earlier migrations are applied"
    return Refusal(RefusalKind.PREREQUISITE, text)


def _confirmation(
    assessment: Assessment, planner: Planner, checked: CheckedReceipt | None
) -> Confirmation | None:
    """None if there was nothing to confirm. `checked` is this run's receipt for its method."""
    migration = assessment.migration
    tested = planner.in_turn(migration)
    result = Confirmation(migration.id, False, tested.changes.find_count)
    if refusal := _why_untestable(planner, tested):
        is_unverifiable = refusal.kind is RefusalKind.UNVERIFIABLE
        entries = len(tested.unverifiable) if is_unverifiable else 0
        return Confirmation(migration.id, False, entries, refusal.text, is_unverifiable)
    claimed = {claim.id for claim in checked.receipt.all_claims} if checked else ()
    if not tested.to_confirm and migration.id not in claimed:
        return None
    method = METHODS[migration.evidence]
    if not checked:
        if assessment.refusal:
            return evolve(result, reason=f"it needs `{method.command}`")
        return evolve(result, confirmed=True, reason="by an earlier receipt")
    found = checked.verdict(assessment.db.terms).findings.get(migration.checksum)
    if found and found.needless and not assessment.is_waiting:
        count = counted(tested.changes.find_count, "entry")
        reason = f"it has nothing to do: this build finds {count} right without it"
        return Confirmation(migration.id, True, reason=reason)
    if refusal := _own_refusal(assessment, [checked]) or assessment.refusal:
        reason = "; ".join(filter(None, (refusal.text, method.why_no_test(assessment.db.name))))
        step = assessment.next_step
        return evolve(result, reason=reason, next_step=step.text if step and step.is_news else None)
    return _confirmed(assessment.plan)


def _renewal(assessment: Assessment, replays: list[CheckedReceipt]) -> Confirmation:
    migration = assessment.migration
    result = Confirmation(migration.id, True, applied=True, method=migration.evidence)
    own = [checked for checked in replays if checked.concerns(Subject.of(migration))]
    lapse = assessment.lapse
    step = assessment.renewal
    if not lapse or not step:
        entries = sum(event.entries for event in assessment.applied)
        perf_entries = sum(event.perf_entries for event in assessment.applied)
        return evolve(result, entries=entries, perf_entries=perf_entries)
    reason = _own_refusal(assessment, own) or lapse.refusal
    return evolve(result, confirmed=False, reason=str(reason), next_step=step.text)


def _own_refusal(assessment: Assessment, receipts: list[CheckedReceipt]) -> Refusal | None:
    """What these runs say against a migration, even if earlier ones confirm it."""
    db = assessment.db
    subject = Subject.of(assessment.migration)
    refusals = (checked.refusal(subject, db.terms) for checked in receipts)
    return db.receipts.conflict(subject, db.terms) or next(filter(None, refusals), None)


def _confirmed(plan: MigrationPlan) -> Confirmation:
    return Confirmation(
        id=plan.migration.id,
        confirmed=True,
        entries=plan.changes.find_count,
        reason=plan.unverifiable_note if plan.unverifiable else None,
        spared=len(plan.spared),
        perf_entries=plan.changes.perf_count,
        method=plan.migration.evidence,
    )
