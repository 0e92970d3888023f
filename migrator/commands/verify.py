"""`verify`: run MIOpen's own tests where the GPU is, and leave a receipt."""

import os

from attrs import evolve, frozen

from migrator.dbfiles.names import DbFiles
from migrator.drafting.during_verify import Drafter
from migrator.drafting.writer import require_draft_flags
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.engine.verify import VerifiedDb, require_verifiable, verify_db
from migrator.errors import InputError
from migrator.evidence import signing
from migrator.evidence.host.build import require_kernel_db
from migrator.evidence.host.device import Device, probe_device
from migrator.evidence.host.machine import Machine
from migrator.evidence.runner import DEFAULT_TIMEOUT_SECONDS, Runner, simulated_device
from migrator.state.policy import EvidenceClass
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.reading import StrPath


@frozen
class Verification:
    """The result of `verify`."""

    dbs: tuple[VerifiedDb, ...]
    strict: bool = False

    @property
    def confirmed(self) -> bool:
        """Whether all that is pending, and can be tested, was confirmed."""
        if any(db.not_drafted for db in self.dbs):
            return False
        return all(m.confirmed or m.unverifiable for db in self.dbs for m in db.migrations)

    @property
    def passed(self) -> bool:
        """`confirmed`, and under `strict` that StaticFDBSync then passes too."""
        return self.confirmed and (not self.strict or all(db.test_passes for db in self.dbs))


def verify(
    workspace: Workspace,
    selection: Selection = NO_SELECTION,
    *,
    gtest: StrPath | None = None,
    driver: StrPath | None = None,
    launcher: str | None = None,
    emulator: bool = False,
    simulate: bool = False,
    sign: StrPath | None = None,
    timeout: float | None = None,
    scratch: StrPath | None = None,
    kdb: StrPath | None = None,
    strict: bool = False,
    draft: str | None = None,
    sweeping: bool = False,
    full: bool = False,
) -> Verification:
    """Test the DB that this machine's GPU owns, and all that is pending for it.

    With `simulate` and no program, the simulator plays the GPU of each selected DB. `timeout` is
    for each process. `draft` is the title of a migration to write for the failures that none
    explains, which is then tested too. With `full`, a result is tested on every line, and not
    only on those that the migrations bear on.
    """
    if not (gtest or driver or simulate):
        raise InputError(
            "verify needs a test to run", "Add --gtest PATH, or --driver PATH for numerics."
        )
    if (strict or draft) and driver and not gtest:
        flag = "--strict" if strict else "--draft"
        raise InputError(f"{flag} needs StaticFDBSync", "Add --gtest PATH.")
    require_draft_flags(draft, sweeping)
    if simulate and not (gtest or driver) and (launcher or emulator):
        flag = "--launcher" if launcher else "--emulator"
        raise InputError(f"the simulator has no use for {flag}", "Leave it out, or add --gtest.")
    if (kdb or full) and driver and not gtest:
        raise InputError(
            f"{'--kdb' if kdb else '--full'} is for StaticFDBSync", "Add --gtest PATH."
        )
    if scratch and not os.path.isdir(scratch):
        raise InputError(
            "there is no such folder", "Create it, or leave --scratch out.", file=scratch
        )
    graph = load_migrations(workspace)
    machine = Machine(launcher)
    given = {"gtest": gtest, "driver": driver}
    programs = {name: machine.find_program(path) for name, path in given.items() if path}
    selected = workspace.select(selection, to_write=not programs)
    if sign:
        # A bad key should show now, not after an hour's run.
        signing.sign(b"", sign, "trial")
    runner = Runner(
        machine=machine,
        programs=programs,
        class_=_declared_class(simulate, emulator),
        kernel_db=require_kernel_db(machine, kdb) if kdb else None,
        key=sign,
        timeout=timeout or DEFAULT_TIMEOUT_SECONDS,
        scratch=scratch,
        full=full,
    )
    if programs:
        device = probe_device(machine)
        targets = [(files, device) for files in _dbs_for(device, selected, selection)]
    else:
        targets = [(files, simulated_device(files.name)) for files in selected]
    if len(targets) > 1:
        # Bad input in a later DB must show before an earlier one has its receipt.
        each_db(workspace, [files for files, _ in targets], graph, require_verifiable)
    dbs = []
    for files, device in targets:
        drafter = Drafter(draft, sweeping) if draft else None
        db = verify_db(DbContext(workspace, files, graph), runner, device, drafter)
        if drafter:
            db = evolve(db, drafted=drafter.path, not_drafted=drafter.refusal)
            db = evolve(db, drafted_matches=dict(drafter.matches))
        dbs.append(db)
    return Verification(tuple(dbs), strict)


def _declared_class(simulate: bool, emulator: bool) -> EvidenceClass:
    if simulate:
        return "simulated"
    return "emulator" if emulator else "hardware"


def _dbs_for(device: Device, selected: list[DbFiles], selection: Selection) -> list[DbFiles]:
    """The DB that the device owns, or else those it was offered for, to say why they still wait."""
    for files in selected:
        if files.name.is_owned_by(device.arch, device.cu):
            return [files]
    offered = [f for f in selected if selection.is_narrow or f.name.arch == device.arch]
    if not offered:
        raise InputError(
            f"no DB belongs to this GPU, {device}",
            "`migrate fleet` lists the machines that are needed.",
        )
    return offered
