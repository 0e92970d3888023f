"""Running an evidence method on a machine, and sealing what it saw into a receipt."""

from typing import NamedTuple

from attrs import Factory, evolve, frozen

from migrator.dbfiles.database import Database
from migrator.dbfiles.names import DbName
from migrator.evidence.entry_lists import ENTRIES_FILE, split_off
from migrator.evidence.host.build import find_kernel_db, find_toolchain
from migrator.evidence.host.device import Device
from migrator.evidence.host.environment import (
    SIMULATOR_GATES_VARIABLE,
    emulator_signs,
    spoofs,
)
from migrator.evidence.host.machine import Machine
from migrator.evidence.log import Log, Logs
from migrator.evidence.methods.base import EvidenceMethod
from migrator.evidence.pending import Work
from migrator.evidence.privacy import Redactor
from migrator.evidence.receipt import Claim, Receipt
from migrator.evidence.receipt_files import Packed, ReceiptFiles, digests_of, receipt_id
from migrator.evidence.sandbox import Finished, Program, Sandbox
from migrator.evidence.scratch import scratch_folder
from migrator.evidence.signing import sign
from migrator.evidence.verdict import Standard, wrong_device
from migrator.state.attachments import pack
from migrator.state.events import now
from migrator.state.git import head_commit
from migrator.state.policy import EvidenceClass, weakest
from migrator.state.workspace import Workspace
from migrator.support.python import module_command
from migrator.support.reading import StrPath, sha256

DEFAULT_TIMEOUT_SECONDS = 3600
_SIMULATOR = module_command("migrator.sample.simulator")
# For a DB whose name gives no count.
_SIMULATED_CUS = 256


def simulated_device(db: DbName) -> Device:
    return Device(db.arch, db.cu or _SIMULATED_CUS, "simulator", "none")


def simulator_command(device: Device) -> list[str]:
    return [*_SIMULATOR, "--arch", device.arch, "--cu", str(device.cu)]


class Collected(NamedTuple):
    """A new receipt, what is stored beside it, and the kernel db that was staged, if not empty."""

    files: ReceiptFiles
    packed: Packed
    kernel_db: str | None


@frozen(kw_only=True)
class Runner:
    """The set-up for verifying: a machine, its programs, and the key that signs receipts.

    `programs` goes by `EvidenceMethod.program`. With none, the simulator stands in for all. With
    `full`, the test of a result covers the lines that did not change too.
    """

    machine: Machine
    programs: dict[str, str]
    class_: EvidenceClass
    kernel_db: str | None
    key: StrPath | None
    timeout: float
    scratch: StrPath | None
    full: bool = False
    _finished: list[Finished] = Factory(list)

    def can_run(self, method: EvidenceMethod) -> bool:
        return not self.programs or method.program in self.programs

    def run(
        self, method: EvidenceMethod, work: Work, device: Device, workspace: Workspace
    ) -> Collected:
        name = work.db.name
        redactor = Redactor(self.machine, name)
        receipt = self._blank_receipt(method, work.db, device, redactor)
        receipt = evolve(receipt, commit=head_commit(workspace))
        if wrong_device(receipt, name):
            # Nothing is run. The receipt only says why these migrations still wait.
            claims = (Claim(plan.migration.id, plan.migration.checksum) for plan in work.plans())
            return self._sealed(evolve(receipt, claims=tuple(claims)), {}, Logs(), None)

        program = self._program(method, receipt, redactor, workspace.max_unpacked_bytes)
        standard = Standard(workspace.settings(name).policy)
        with scratch_folder(self.scratch) as scratch:
            sandbox = Sandbox(program, scratch, workspace.progress, self._finished)
            receipt = method.collect(receipt, work, sandbox, standard)
        receipt = evolve(receipt, class_=weakest(receipt.class_, sandbox.class_))
        return self._sealed(receipt, sandbox.packed, sandbox.logs, program.kernel_db)

    def _program(
        self, method: EvidenceMethod, receipt: Receipt, redactor: Redactor, log_limit: int
    ) -> Program:
        device = receipt.device
        if self.programs:
            path = self.programs[method.program]
            command = [path]
            kernel_db = self.kernel_db or find_kernel_db(self.machine, path, device.arch)
        else:
            command = simulator_command(device)
            kernel_db = self.kernel_db
        return Program(
            machine=self.machine,
            db=receipt.db,
            redactor=redactor,
            command=command,
            is_emulated=self.class_ == "emulator" or bool(receipt.emulator_signs),
            kernel_db=kernel_db,
            seconds=self.timeout,
            log_limit=log_limit,
            tests_every_line=self.full,
        )

    def _blank_receipt(
        self, method: EvidenceMethod, db: Database, device: Device, redactor: Redactor
    ) -> Receipt:
        machine = self.machine
        signs = emulator_signs(machine.environment, device.name, *machine.launcher)
        toolchain = {}
        for part, value in self._toolchain(method, device).items():
            # A compiler's version may name the checkout that it was built from.
            toolchain[part] = redactor.redact(value.encode(), {}).decode()
        return Receipt(
            db=db.name.base,
            method=method.name,
            class_=weakest(self.class_, "emulator" if signs else "hardware"),
            time=now(),
            host="" if self.programs else "simulator",
            device=device,
            spoofs=spoofs(machine.environment),
            emulator_signs=signs,
            toolchain=toolchain,
            input=db.digests(),
        )

    def _toolchain(self, method: EvidenceMethod, device: Device) -> dict[str, str]:
        if self.programs:
            return find_toolchain(self.machine, self.programs[method.program], device.arch)
        gates = self.machine.environment.get(SIMULATOR_GATES_VARIABLE, "default")
        return {"test_binary": sha256(ascii(gates).encode())}

    def _sealed(
        self, receipt: Receipt, packed: Packed, logs: Logs, kernel_db: str | None
    ) -> Collected:
        receipt, entries = split_off(receipt)
        if entries:
            packed = {**packed, ENTRIES_FILE: pack(entries)}
            logs[ENTRIES_FILE] = Log.of_parts(packed[ENTRIES_FILE])
        receipt = evolve(receipt, logs=digests_of(packed))
        data = receipt.to_bytes()
        signature = sign(data, self.key, receipt.db) if self.key else None
        files = ReceiptFiles(receipt_id(receipt, data), receipt, logs, data, signature)
        return Collected(files, packed, kernel_db)
