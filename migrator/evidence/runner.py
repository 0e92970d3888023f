"""The set-up for a visit: a machine, its programs and a key. It turns a visit into a sealed receipt."""

import socket
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import evolve, frozen

from migrator.dbfiles.database import Database
from migrator.evidence.host.build import find_toolchain
from migrator.evidence.host.device import Device
from migrator.evidence.host.environment import SIMULATOR_GATES_VARIABLE, class_shown_by, emulator_signs, spoofs
from migrator.evidence.host.machine import Machine
from migrator.evidence.receipt import Claim, Receipt, ReceiptFiles, receipt_id
from migrator.evidence.sandbox import Sandbox
from migrator.evidence.signing import sign
from migrator.evidence.verdict import setting_fault
from migrator.evidence.visit import Visit
from migrator.rules.migration import Method, Migration
from migrator.rules.planner import Planner
from migrator.state.events import now
from migrator.state.policy import EvidenceClass, weakest
from migrator.state.workspace import Workspace
from migrator.support.reading import Place, sha256

_SIMULATOR = (sys.executable, "-P", "-m", "migrator.sample.simulator")


@frozen
class Runner:
    """With no `programs`, the simulator stands in for them."""

    machine: Machine
    programs: dict[Method, str]
    class_: EvidenceClass
    key: Place | None
    timeout: float
    scratch: Place | None

    def can_run(self, method: Method) -> bool:
        return not self.programs or method in self.programs

    def visit(
        self, workspace: Workspace, planner: Planner, device: Device, migrations: list[Migration]
    ) -> tuple[ReceiptFiles, dict[str, bytes]]:
        """The receipt and its raw logs, for migrations that all ask for the same test."""
        name, method = planner.db.name, migrations[0].evidence
        receipt = self._blank_receipt(planner.db, method, device)
        simulator = [*_SIMULATOR, "--arch", device.arch, "--cu", str(device.cu)]
        command = [self.programs[method]] if self.programs else simulator
        with TemporaryDirectory(prefix="migrate-verify-", dir=self.scratch, ignore_cleanup_errors=True) as scratch:
            bench = Sandbox(self.machine, Path(scratch).resolve(), self.timeout, workspace.max_unpacked_bytes)
            visit = Visit(planner, bench, command, lambda text: workspace.progress.step(f"{name.base}: {text}"))
            if setting_fault(receipt, name):
                receipt = evolve(receipt, claims=tuple(Claim(m.id, m.checksum, ()) for m in migrations))
            elif method == "numerics":
                receipt = visit.numerics(receipt, migrations)
            else:
                receipt = visit.dbsync(receipt, migrations, workspace.settings(name).policy.max_failing_percent)
        class_ = weakest(receipt.class_, *map(class_shown_by, bench.texts.values()))
        receipt = evolve(receipt, class_=class_, logs={name: sha256(log) for name, log in bench.logs.items()})
        data = receipt.to_bytes()
        signature = sign(data, self.key, name.base) if self.key else None
        return ReceiptFiles(receipt_id(receipt, data), receipt, bench.texts, data, signature), bench.logs

    def _blank_receipt(self, db: Database, method: Method, device: Device) -> Receipt:
        machine = self.machine
        if self.programs:
            host = (machine.output("uname", "-n") or "").strip() if machine.launcher else socket.gethostname()
            toolchain = find_toolchain(machine, self.programs[method], device.arch)
        else:
            gates = machine.environment.get(SIMULATOR_GATES_VARIABLE, "default")
            host, toolchain = "simulator", {"test_binary": sha256(ascii(gates).encode())}
        signs = emulator_signs(machine.environment, device.name, *machine.launcher)
        return Receipt(
            db=db.name.base,
            method=method,
            class_=weakest(self.class_, "emulator" if signs else "hardware"),
            time=now(),
            host=host.rpartition("\n")[2],
            # Only its name: the arguments may hold secrets.
            launcher=Path(machine.launcher[0]).name if machine.launcher else None,
            device=device,
            spoofs=spoofs(machine.environment),
            emulator_signs=signs,
            toolchain=toolchain,
            input=db.digests(),
        )
