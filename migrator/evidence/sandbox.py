"""The scratch folder in which a verification stages DBs and runs a program on them."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from attrs import Factory, frozen

from migrator.dbfiles.database import Database
from migrator.evidence.host.environment import class_shown_by, run_variables
from migrator.evidence.host.machine import Machine
from migrator.evidence.kernel_db import stage_kernel_db
from migrator.evidence.log import Log, Logs
from migrator.evidence.privacy import Redactor
from migrator.evidence.receipt import STAGED_FOLDER, Run
from migrator.state.attachments import pack
from migrator.state.policy import EvidenceClass, weakest
from migrator.state.workspace import Progress
from migrator.support.limits import KIB
from migrator.support.reading import file_sha256, read_bytes

# The test insists on a perf-db with an entry, and never looks at one that no find key maps to.
_PLACEHOLDER_PERF_DB = b"placeholder=placeholder:0\n"
_KEPT_OF_A_FLOOD = 64 * KIB
_LAUNCHER_LINES_SHOWN = 10


@frozen(kw_only=True)
class Program:
    """A program under test, and how it is to be run.

    With no `redactor` nothing is kept for a receipt, and the logs are read where they lie.
    """

    machine: Machine
    db: str
    command: Sequence[str]
    seconds: float
    log_limit: int
    variables: Mapping[str, str | None] = Factory(dict)
    redactor: Redactor | None = None
    is_emulated: bool = False
    kernel_db: str | None = None
    tests_every_line: bool = False


@frozen
class _Staged:
    """A DB's folder, and the hashes that its files had before any run."""

    folder: Path
    hashes: dict[str, str | None]


@frozen
class Finished:
    """A run that was made, with its log and report by file name."""

    run: Run
    packed: dict[str, list[bytes]]
    logs: Logs
    class_: EvidenceClass


class Sandbox:
    """Runs one program on staged DBs, and keeps each run's log and report by file name.

    `finished` holds the runs that other receipts of the same verification may share. `class_` is
    the strongest that all the output leaves possible, whether it is kept or not.
    """

    def __init__(
        self, program: Program, scratch: Path, progress: Progress, finished: list[Finished]
    ) -> None:
        self.class_: EvidenceClass = "hardware"
        self.tests_every_line = program.tests_every_line
        self.packed: dict[str, list[bytes]] = {}
        self.logs = Logs()
        self._finished = finished
        self._program = program
        self._progress = progress
        self._scratch = scratch
        self._staged: dict[Database, _Staged] = {}

    def say(self, text: str) -> None:
        self._progress.step(f"{self._program.db}: {text}")

    def show_launcher_output(self) -> None:
        """For when the last run went wrong. The reason may be there, and no log has it."""
        lines = self._program.machine.launcher_output.strip().splitlines()
        for line in lines[-_LAUNCHER_LINES_SHOWN:]:
            self._progress.notice(f"launcher: {line[:KIB]}")

    def report_path(self, name: str) -> Path:
        return self._scratch / f"{name}.json"

    def run_once(self, name: str, db: Database, make: Callable[[], Run]) -> Run:
        """The run of this name that an earlier method made on the same text, or else a new one."""
        for earlier in self._finished:
            if earlier.run.name == name and earlier.run.staged == db.digests():
                self.packed |= earlier.packed
                self.logs.update(earlier.logs)
                self.class_ = weakest(self.class_, earlier.class_)
                return earlier.run
        known = set(self.logs)
        run = make()
        packed = {file: parts for file, parts in self.packed.items() if file not in known}
        logs = Logs({file: self.logs[file] for file in packed})
        self._finished.append(Finished(run, packed, logs, self.class_))
        return run

    def run(
        self, name: str, arguments: Sequence[str], db: Database, variables: Mapping[str, str]
    ) -> Run:
        """A fresh process, on `db` as its only system DB and with no user DB."""
        program = self._program
        if db not in self._staged:
            self._staged[db] = self._stage(db, self._scratch / name)
        staged = self._staged[db]
        user_folder = self._scratch / f"{name}-user"
        user_folder.mkdir()
        changes = {
            **run_variables(program.machine, program.is_emulated),
            "MIOPEN_SYSTEM_DB_PATH": str(staged.folder),
            "MIOPEN_USER_DB_PATH": str(user_folder),
            **program.variables,
            **variables,
        }
        log = self._scratch / f"{name}.log"
        command = [*program.command, *arguments]
        ending = program.machine.run(command, changes, log, program.seconds, program.log_limit)
        shutil.rmtree(user_folder, ignore_errors=True)
        self.class_ = weakest(self.class_, class_shown_by(program.machine.launcher_output))
        flooded = ending.flooded
        for path in filter(Path.is_file, (log, self.report_path(name))):
            if path.stat().st_size > program.log_limit:
                os.truncate(path, min(_KEPT_OF_A_FLOOD, program.log_limit))
                flooded = True
            self._keep(path, staged.folder)
        return Run(
            name=name,
            staged=db.digests(),
            folder=STAGED_FOLDER if program.redactor else str(staged.folder),
            exit_code=None if flooded else ending.exit_code,
            left_unchanged=_hashes(staged.folder, staged.hashes) == staged.hashes,
            flooded=flooded,
        )

    def _stage(self, db: Database, folder: Path) -> _Staged:
        db.write_unpacked(folder)
        if not db.perf or not any(map(len, db.perf.pieces())):
            (folder / db.name.perf_file).write_bytes(_PLACEHOLDER_PERF_DB)
        staged = _Staged(folder, _hashes(folder, os.listdir(folder)))
        stage_kernel_db(folder / f"{db.name.arch}.kdb", self._program.kernel_db)
        return staged

    def _keep(self, path: Path, staged: Path) -> None:
        redactor = self._program.redactor
        if not redactor:
            self.logs[path.name] = Log.of_file(path)
            return
        raw = read_bytes(path, self._program.log_limit)
        if path.suffix == ".log":
            self.class_ = weakest(self.class_, class_shown_by(Log.of(raw).abridged))
        labels = {str(staged): STAGED_FOLDER, str(self._scratch): "<scratch>"}
        parts = pack(redactor.redact(raw, labels))
        self.packed[path.name] = parts
        self.logs[path.name] = Log.of_parts(parts)


def _hashes(folder: Path, names: Iterable[str]) -> dict[str, str | None]:
    return {name: file_sha256(folder / name) for name in names}
