"""`verify`: run MIOpen's own tests where the GPU is, and leave a receipt."""

import os

from attrs import frozen

from migrator.commands.advice import verify_command
from migrator.commands.decide import support_for
from migrator.commands.opened import OpenDb, load_catalog
from migrator.commands.remarks import unverifiable_note
from migrator.dbfiles.names import DbFiles
from migrator.errors import InputError
from migrator.evidence import signing
from migrator.evidence.checked_receipt import CheckedReceipt, Subject
from migrator.evidence.host.device import Device, probe_device
from migrator.evidence.host.machine import Machine
from migrator.evidence.reach import missing_parameter
from migrator.evidence.receipt import receipt_writes
from migrator.evidence.runner import Runner
from migrator.rules.migration import Method, Migration
from migrator.rules.step import Step
from migrator.state.journal import commit, exclusive, require_no_link
from migrator.state.policy import EvidenceClass
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.reading import Place

_DEFAULT_TIMEOUT_SECONDS = 3600


@frozen
class Confirmation:
    """An unverifiable migration is not `confirmed`, but does not make the visit fail."""

    id: str
    confirmed: bool
    entries: int = 0
    reason: str | None = None
    unverifiable: bool = False


@frozen
class IssuedReceipt:
    """`policy_fault` is why `apply` will not accept it, whatever it confirms."""

    id: str
    path: str
    method: str
    class_: str
    policy_fault: str | None
    leftovers: tuple[str, ...]


@frozen
class VerifiedDb:
    db: str
    device: str
    migrations: tuple[Confirmation, ...]
    receipts: tuple[IssuedReceipt, ...]


@frozen
class Verification:
    dbs: tuple[VerifiedDb, ...]

    @property
    def confirmed(self) -> bool:
        return all(m.confirmed or m.unverifiable for db in self.dbs for m in db.migrations)


def verify(
    workspace: Workspace,
    selection: Selection = NO_SELECTION,
    *,
    gtest: Place | None = None,
    driver: Place | None = None,
    launcher: str | None = None,
    emulator: bool = False,
    simulate: bool = False,
    sign: Place | None = None,
    timeout: float | None = None,
    scratch: Place | None = None,
) -> Verification:
    """Test all that is pending for the DB that this machine's GPU owns. `timeout` is for each process.

    With `simulate` and no program, the simulator plays the GPU of each selected DB.
    """
    if not (gtest or driver or simulate):
        raise InputError("verify needs a test to run", "Add --gtest PATH, or --driver PATH for numerics.")
    if scratch and not os.path.isdir(scratch):
        raise InputError("there is no such folder", "Create it, or leave --scratch out.", file=scratch)
    catalog, machine = load_catalog(workspace), Machine(launcher)
    given: dict[Method, Place | None] = {"dbsync": gtest, "numerics": driver}
    programs = {method: machine.find_program(path) for method, path in given.items() if path}
    selected = workspace.select(selection, to_write=not programs)
    if sign:
        signing.sign(b"", sign, "trial")  # A bad key should show now, not after an hour's run.
    class_: EvidenceClass = "simulated" if simulate else "emulator" if emulator else "hardware"
    rig = Runner(machine, programs, class_, sign, timeout or _DEFAULT_TIMEOUT_SECONDS, scratch)
    if programs:
        device = probe_device(machine)
        targets = [(files, device) for files in _dbs_for(device, selected, selection)]
    else:
        targets = [(f, Device(f.name.arch, f.name.cu or 256, "simulator", "none")) for f in selected]
    return Verification(tuple(_verify_db(OpenDb(workspace, files, catalog), rig, device) for files, device in targets))


def _dbs_for(device: Device, selected: list[DbFiles], selection: Selection) -> list[DbFiles]:
    """The DB that the device owns; failing that, those it was offered for, whose receipts will say why not."""
    if owned := [files for files in selected if files.name.is_owned_by(device.arch, device.cu)]:
        return owned[:1]
    offered = [files for files in selected if selection.is_narrow or files.name.arch == device.arch]
    if not offered:
        raise InputError(f"no DB belongs to this GPU, {device}", "`migrate fleet` lists the machines that are needed.")
    return offered


def _verify_db(db: OpenDb, rig: Runner, device: Device) -> VerifiedDb:
    db.require_faithful_migrations()
    require_no_link(db.workspace, db.workspace.state_of(db.name) / "receipts")
    planned = db.planner.sequence()
    results = {step.migration.id: result for step in planned if (result := _untestable(db, step))}
    # A migration whose entries an earlier one takes is tested too, in case that one is not confirmed.
    matching = [step for step in planned if step.changes or db.planner.step(step.migration).changes]
    steps = [step for step in matching if step.migration.id not in results]
    receipts = []
    for method in sorted({step.migration.evidence for step in steps}):
        own = [step for step in steps if step.migration.evidence == method]
        if rig.can_run(method):
            exhibit = _visit(db, rig, device, [step.migration for step in own])
            results |= {step.migration.id: _confirmation(db, step, exhibit) for step in own}
            receipts.append(_issued(db, exhibit))
        else:
            results |= {step.migration.id: _from_earlier_visits(db, step) for step in own}
    in_order = tuple(results[step.migration.id] for step in planned if step.migration.id in results)
    return VerifiedDb(db.name.base, str(device), in_order, tuple(receipts))


def _untestable(db: OpenDb, step: Step) -> Confirmation | None:
    migration = step.migration
    if step.hindrance:
        return Confirmation(migration.id, False, reason=step.hindrance)
    if step.unverifiable and not step.changes:
        return Confirmation(migration.id, False, len(step.unverifiable), unverifiable_note(step), unverifiable=True)
    if migration.evidence == "numerics" and step.changes and not db.planner.step(migration).changes:
        return Confirmation(migration.id, False, reason="its entries exist only once earlier migrations are applied")
    return None


def _visit(db: OpenDb, rig: Runner, device: Device, migrations: list[Migration]) -> CheckedReceipt:
    workspace = db.workspace
    bundle, logs = rig.visit(workspace, db.planner, device, migrations)
    with exclusive(workspace):
        commit(workspace, receipt_writes(workspace, db.name, bundle, logs))
    return db.receipts.add(bundle)


def _confirmation(db: OpenDb, step: Step, exhibit: CheckedReceipt) -> Confirmation:
    migration, policy = step.migration, db.settings.policy
    subject = Subject.of(migration)
    if fault := db.receipts.conflict(subject, policy) or exhibit.objection(subject, policy):
        route = missing_parameter(migration, db.name)
        return Confirmation(migration.id, False, step.changes.find_count, f"{fault}; {route}" if route else fault)
    (claim,) = [claim for claim in exhibit.verdict(policy).confirmed if claim.id == migration.id]
    count = step.changes.find_count if claim.entries == step.changes.entries else len(claim.entries)
    return Confirmation(migration.id, True, count, unverifiable_note(step) if step.unverifiable else None)


def _from_earlier_visits(db: OpenDb, step: Step) -> Confirmation:
    is_covered = not support_for(db, step).refusal
    reason = "by an earlier receipt" if is_covered else f"it needs `{verify_command(step.migration.evidence)}`"
    return Confirmation(step.migration.id, is_covered, step.changes.find_count, reason)


def _issued(db: OpenDb, exhibit: CheckedReceipt) -> IssuedReceipt:
    policy = db.settings.policy
    path = db.workspace.relative(db.workspace.state_of(db.name) / "receipts" / exhibit.id)
    leftovers = tuple(exhibit.verdict(policy).leftovers)
    return IssuedReceipt(
        exhibit.id, path, exhibit.receipt.method, exhibit.class_, exhibit.policy_fault(policy), leftovers
    )
