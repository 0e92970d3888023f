"""Verifying one DB: each evidence method's run, its receipt, and what that confirms."""

from attrs import Factory, frozen

from migrator.engine.approval import support_for
from migrator.engine.context import DbContext
from migrator.engine.notes import unverifiable_note
from migrator.evidence.checked_receipt import CheckedReceipt, Subject
from migrator.evidence.host.device import Device
from migrator.evidence.methods.base import EvidenceMethod
from migrator.evidence.methods.registry import METHODS
from migrator.evidence.pending import PendingWork
from migrator.evidence.receipt_files import receipt_writes, receipts_folder
from migrator.evidence.runner import Runner
from migrator.planning.plan import MigrationPlan
from migrator.state.journal import commit, exclusive, require_no_link


@frozen
class Confirmation:
    """What `verify` found of one migration.

    `entries` counts those that it changes, and `spared` those that it keeps from a gate. One that
    is `unverifiable` is not `confirmed`, but does not make `verify` fail.
    """

    id: str
    confirmed: bool
    entries: int = 0
    reason: str | None = None
    unverifiable: bool = False
    spared: int = 0


@frozen
class IssuedReceipt:
    """A receipt that `verify` has written.

    `policy_fault` is why `apply` will not accept it, and `error` why its runs prove nothing.
    `failing` counts the entries that failed StaticFDBSync before and, if anything was confirmed,
    after. `leftovers` are the failures that remain. `kernel_db` is None for an empty one.
    """

    id: str
    path: str
    method: str
    class_: str
    policy_fault: str | None
    leftovers: tuple[str, ...]
    toolchain: dict[str, str] = Factory(dict)
    kernel_db: str | None = None
    failing: tuple[int, ...] = ()
    error: str | None = None


@frozen
class VerifiedDb:
    """The result of `verify` for one DB. `disagreements` are with earlier runs on its files."""

    db: str
    device: str
    migrations: tuple[Confirmation, ...]
    receipts: tuple[IssuedReceipt, ...]
    disagreements: tuple[str, ...] = ()

    @property
    def test_passes(self) -> bool:
        """Whether StaticFDBSync ran, and finds nothing wrong once what was confirmed is applied."""
        tests = [receipt for receipt in self.receipts if receipt.failing]
        return bool(tests) and not any(receipt.leftovers for receipt in tests)


def require_verifiable(db: DbContext) -> None:
    """Raise whatever bad input would stop `verify_db`."""
    db.require_faithful_migrations()
    require_no_link(db.workspace, receipts_folder(db.workspace, db.name))
    _ = db.receipts, db.relaxed_planner.sequence()


def verify_db(db: DbContext, runner: Runner, device: Device) -> VerifiedDb:
    require_verifiable(db)
    plans = db.relaxed_planner.sequence()
    results: dict[str, Confirmation] = {}
    for plan in plans:
        if untestable := _untestable(db, plan):
            results[plan.migration.id] = untestable
    issued: dict[CheckedReceipt, str | None] = {}
    for method in METHODS.values():
        own = [plan for plan in plans if plan.migration.evidence == method.name]
        own = [plan for plan in own if plan.migration.id not in results]
        work = PendingWork(db.relaxed_planner, [plan.migration for plan in own])
        if not runner.can_run(method):
            results |= {s.migration.id: _by_earlier_receipts(db, s) for s in own if s.to_confirm}
        elif work.plans() or (method.tests_whole_db and db.name.hip_find_file in db.raw):
            checked, kernel_db = _collect(db, runner, method, work, device)
            issued[checked] = kernel_db
            claimed = {claim.id for claim in checked.receipt.all_claims}
            for plan in own:
                if plan.to_confirm or plan.migration.id in claimed:
                    results[plan.migration.id] = _confirmation(db, plan, checked)
    return VerifiedDb(
        db=db.name.base,
        device=str(device),
        migrations=tuple(results[s.migration.id] for s in plans if s.migration.id in results),
        receipts=tuple(_issued(db, checked, issued) for checked in issued),
        disagreements=tuple(
            str(found)
            for found in db.receipts.disagreements(db.terms)
            if found.second in issued and not found.is_conflict
        ),
    )


def _untestable(db: DbContext, plan: MigrationPlan) -> Confirmation | None:
    migration = plan.migration
    if plan.refusal:
        return Confirmation(migration.id, False, reason=plan.refusal.text)
    if plan.unverifiable and not plan.to_confirm:
        count = len(plan.unverifiable)
        return Confirmation(migration.id, False, count, unverifiable_note(plan), unverifiable=True)
    if METHODS[migration.evidence].tests_planned_entries or not plan.changes:
        return None
    if db.relaxed_planner.plan(migration).changes:
        return None
    reason = "its entries exist only once earlier migrations are applied"
    return Confirmation(migration.id, False, reason=reason)


def _collect(
    db: DbContext, runner: Runner, method: EvidenceMethod, work: PendingWork, device: Device
) -> tuple[CheckedReceipt, str | None]:
    workspace = db.workspace
    files, raw_logs, kernel_db = runner.run(method, work, device, workspace)
    folder = receipts_folder(workspace, db.name) / files.id
    with exclusive(workspace):
        commit(workspace, receipt_writes(folder, files, raw_logs))
    return db.receipts.add(files), kernel_db


def _confirmation(db: DbContext, plan: MigrationPlan, checked: CheckedReceipt) -> Confirmation:
    migration = plan.migration
    subject = Subject.of(migration)
    entries = plan.changes.find_count
    refusal = db.receipts.conflict(subject, db.terms) or checked.refusal(subject, db.terms)
    if refusal:
        no_test = METHODS[migration.evidence].why_no_test(db.name)
        reason = "; ".join(filter(None, (refusal.text, no_test)))
        return Confirmation(migration.id, False, entries, reason)
    confirmed = {claim.id: claim for claim in checked.verdict(db.terms).confirmed}
    if migration.id not in confirmed:  # Only another with the same operations was.
        reason = "a migration that it depends on was not confirmed"
        return Confirmation(migration.id, False, entries, reason)
    changes = confirmed[migration.id].entries
    spared = sum(change.action == "spared" for change in changes)
    if changes != plan.to_confirm:  # It was tested without some of the others.
        entries = len(changes) - spared
    note = unverifiable_note(plan) if plan.unverifiable else None
    return Confirmation(migration.id, True, entries, note, spared=spared)


def _by_earlier_receipts(db: DbContext, plan: MigrationPlan) -> Confirmation:
    migration = plan.migration
    entries = plan.changes.find_count
    if support_for(db, plan).refusal:
        reason = f"it needs `{METHODS[migration.evidence].command}`"
        return Confirmation(migration.id, False, entries, reason)
    return Confirmation(migration.id, True, entries, "by an earlier receipt")


def _issued(
    db: DbContext, checked: CheckedReceipt, issued: dict[CheckedReceipt, str | None]
) -> IssuedReceipt:
    verdict = checked.verdict(db.terms)
    not_accepted = checked.policy_refusal(db.terms)
    return IssuedReceipt(
        id=checked.id,
        path=db.workspace.relative(receipts_folder(db.workspace, db.name) / checked.id),
        method=checked.receipt.method,
        class_=checked.class_,
        policy_fault=not_accepted.text if not_accepted else None,
        leftovers=_leftovers(db, checked, [other for other in issued if other is not checked]),
        toolchain=checked.receipt.toolchain,
        kernel_db=issued[checked] if verdict.runs else None,
        failing=verdict.failing,
        error=verdict.whole.text if verdict.whole else None,
    )


def _leftovers(
    db: DbContext, checked: CheckedReceipt, others: list[CheckedReceipt]
) -> tuple[str, ...]:
    """An entry whose removal another method has just confirmed will not be left."""
    verdict = checked.verdict(db.terms)
    if not verdict.runs:
        return ()
    claims = [claim for other in others for claim in other.verdict(db.terms).confirmed]
    going = {change.entry for claim in claims for change in claim.entries}
    last = verdict.result or verdict.runs[0]
    return tuple(str(f) for f in last.failures if (f.key, f.solver) not in going)
