"""Verifying one DB: each evidence method's run, its receipt, and what that confirms."""

from collections.abc import Iterator

from attrs import Factory, define, evolve, frozen

from migrator.changes.changeset import EntryChange
from migrator.dbfiles.names import is_find_file
from migrator.drafting.during_verify import DraftingWork, DraftRequest
from migrator.engine.assessment import support_for
from migrator.engine.context import DbContext
from migrator.engine.notes import unverifiable_note
from migrator.engine.replay import Replay, lapsed_events
from migrator.evidence.checked_receipt import CheckedReceipt, Subject
from migrator.evidence.host.device import Device
from migrator.evidence.methods.base import EvidenceMethod
from migrator.evidence.methods.registry import METHODS
from migrator.evidence.pending import PendingWork, Work
from migrator.evidence.receipt_files import receipt_writes, receipts_folder
from migrator.evidence.runner import Runner
from migrator.planning.plan import MigrationPlan
from migrator.planning.planner import Planner
from migrator.review.winners import too_slow
from migrator.rules.migration import Migration
from migrator.state.events import Event
from migrator.state.journal import commit, exclusive, require_no_link
from migrator.support.words import counted


@frozen
class Confirmation:
    """What `verify` found of one migration.

    `entries` counts those that it changes, and `spared` those that it keeps from a gate. One that
    is `unverifiable` is not `confirmed`, but does not make `verify` fail. `applied` is true of
    changes that were made before, and whose evidence no longer counted.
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


@frozen
class IssuedReceipt:
    """A receipt that `verify` has written.

    `policy_fault` is why `apply` will not accept it, and `error` why its runs prove nothing.
    `failing` counts the entries that failed StaticFDBSync before and, if anything was confirmed,
    after. `leftovers` are the failures that remain. `kernel_db` is None for an empty one.
    `retested_lines` counts the lines on which the result was tested, unless that was all of them.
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
    retested_lines: int | None = None


@frozen
class VerifiedDb:
    """The result of `verify` for one DB. `disagreements` are with earlier runs on its files.

    `drafted` is the path of the migration that it wrote, and `not_drafted` why it wrote none.
    """

    db: str
    device: str
    migrations: tuple[Confirmation, ...]
    receipts: tuple[IssuedReceipt, ...]
    disagreements: tuple[str, ...] = ()
    drafted: str | None = None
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
    _ = db.receipts, db.testing_planner().sequence()


def verify_db(
    db: DbContext, runner: Runner, device: Device, draft: DraftRequest | None
) -> VerifiedDb:
    require_verifiable(db)
    session = _Session(db, runner, device, draft)
    # The DB as it is comes last, so that its test is the newest.
    results = [*_confirm_applied(session), *_confirm_pending(session)]
    disagreements = []
    for found in db.receipts.disagreements(db.terms):
        if found.second in session.issued and not found.is_conflict:
            disagreements.append(str(found))
    return VerifiedDb(
        db=db.name.base,
        device=str(device),
        migrations=tuple(results),
        receipts=tuple(_issued(db, checked, session.issued) for checked in session.issued),
        disagreements=tuple(disagreements),
        drafted=session.drafted,
        not_drafted=session.not_drafted,
    )


@define
class _Session:
    """One DB on one machine, and each receipt so far with the kernel db that it was made with."""

    db: DbContext
    runner: Runner
    device: Device
    draft: DraftRequest | None
    issued: dict[CheckedReceipt, str | None] = Factory(dict)
    drafted: str | None = None
    not_drafted: str | None = None

    def collect(self, method: EvidenceMethod, work: Work) -> CheckedReceipt:
        workspace = self.db.workspace
        files, packed, kernel_db = self.runner.run(method, work, self.device, workspace)
        folder = receipts_folder(workspace, self.db.name) / files.id
        with exclusive(workspace):
            commit(workspace, receipt_writes(folder, files, packed))
        checked = self.db.receipts.add(files)
        self.issued[checked] = kernel_db
        return checked


def _confirm_pending(session: _Session) -> list[Confirmation]:
    results: dict[str, Confirmation] = {}
    for method in METHODS.values():
        results |= {result.id: result for result in _confirm_by(session, method)}
    return [results[migration.id] for migration in session.db.graph if migration.id in results]


def _confirm_by(session: _Session, method: EvidenceMethod) -> Iterator[Confirmation]:
    checked = _test_pending(session, method) if session.runner.can_run(method) else None
    db = session.db
    planner = db.testing_planner()
    claimed = set()
    with_work = set()
    if checked:
        claimed = {claim.id for claim in checked.receipt.all_claims}
        work = PendingWork(planner, _testable(db, method))
        plans = work.plans(right_values=checked.verdict(db.terms).right_values)
        with_work = {plan.migration.id for plan in plans}
    for plan in planner.sequence():
        id = plan.migration.id
        if plan.migration.evidence != method.name:
            continue
        if untestable := _untestable(planner, plan):
            yield untestable
        elif id in claimed - with_work:
            yield _already_right(plan)
        elif checked and (plan.to_confirm or id in claimed):
            yield _confirmation(db, plan, checked)
        elif plan.to_confirm:
            yield _by_earlier_receipts(db, plan)


def _testable(db: DbContext, method: EvidenceMethod) -> list[Migration]:
    planner = db.testing_planner()
    plans = [plan for plan in planner.sequence() if plan.migration.evidence == method.name]
    return [plan.migration for plan in plans if not _untestable(planner, plan)]


def _test_pending(session: _Session, method: EvidenceMethod) -> CheckedReceipt | None:
    db = session.db
    migrations = _testable(db, method)
    tests_whole_db = method.tests_whole_db and db.name.hip_find_file in db.raw
    if not (tests_whole_db and session.draft):
        work = PendingWork(db.testing_planner(), migrations)
        return session.collect(method, work) if tests_whole_db or work.plans() else None
    drafting = DraftingWork(db, migrations, session.draft)
    checked = session.collect(method, drafting)
    session.db = drafting.context
    session.drafted = drafting.path
    session.not_drafted = drafting.refusal
    return checked


def _already_right(plan: MigrationPlan) -> Confirmation:
    count = counted(plan.changes.find_count, "entry")
    reason = f"it has nothing to do: this build finds the workspace of {count} right as it is"
    return Confirmation(plan.migration.id, True, reason=reason)


def _confirm_applied(session: _Session) -> Iterator[Confirmation]:
    lapsed = lapsed_events(session.db)
    for method in METHODS.values():
        events = {m: own for m, own in lapsed.items() if m.evidence == method.name}
        if not session.runner.can_run(method):
            for migration in events:
                reason = f"it needs `{method.command}`"
                yield Confirmation(migration.id, False, reason=reason, applied=True)
        elif events:
            yield from _replay(session, method, events)


def _replay(
    session: _Session, method: EvidenceMethod, events: dict[Migration, list[Event]]
) -> Iterator[Confirmation]:
    db = session.db
    results: dict[Migration, Confirmation] = {}
    tested: set[EntryChange] = set()
    while plans := (work := Replay(db, events, tested)).plans():
        claimed = {change for plan in plans for change in plan.to_confirm}
        if claimed <= tested:
            break
        tested |= claimed
        checked = session.collect(method, work)
        for plan in plans:
            if plan.migration not in results or results[plan.migration].confirmed:
                results[plan.migration] = _confirmation(db, plan, checked)
    for migration in events:
        untested = Confirmation(migration.id, False, reason="nothing is left of it to test")
        yield evolve(results.get(migration, untested), applied=True)


def _untestable(planner: Planner, plan: MigrationPlan) -> Confirmation | None:
    migration = plan.migration
    if refusal := plan.refusal or too_slow(migration, plan.changes):
        return Confirmation(migration.id, False, reason=refusal.text)
    if plan.unverifiable and not plan.to_confirm:
        count = len(plan.unverifiable)
        return Confirmation(migration.id, False, count, unverifiable_note(plan), unverifiable=True)
    if METHODS[migration.evidence].tests_planned_entries or not plan.changes:
        return None
    if planner.plan(migration).changes:
        return None
    reason = "its entries exist only once earlier migrations are applied"
    return Confirmation(migration.id, False, reason=reason)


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
        entries = sum(
            is_find_file(c.file) and c.action not in ("spared", "promoted", "sharing")
            for c in changes
        )
    note = unverifiable_note(plan) if plan.unverifiable else None
    return Confirmation(
        id=migration.id,
        confirmed=True,
        entries=entries,
        reason=note,
        spared=spared,
        perf_entries=plan.changes.perf_count,
        method=migration.evidence,
    )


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
        retested_lines=checked.receipt.trials[-1].run.lines if verdict.result else None,
    )


def _leftovers(
    db: DbContext, checked: CheckedReceipt, others: list[CheckedReceipt]
) -> tuple[str, ...]:
    """An entry whose removal another method has just confirmed will not be left."""
    verdict = checked.verdict(db.terms)
    if not verdict.runs:
        return ()
    claims = [claim for other in others for claim in other.verdict(db.terms).confirmed]
    going = {
        c.entry for claim in claims for c in claim.entries if c.action in ("removed", "changed")
    }
    last = verdict.result or verdict.runs[0]
    return tuple(str(f) for f in last.failures if (f.key, f.solver) not in going)
