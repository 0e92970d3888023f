"""The scratch folder in which a visit stages DBs and runs programs on them."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from migrator.dbfiles.database import Database
from migrator.evidence.host.environment import switches, without_secrets
from migrator.evidence.host.machine import Machine
from migrator.evidence.receipt import Run
from migrator.support.reading import decode, file_sha256, read_bytes

# The test insists on a perf-db with an entry, and never looks at one that no find key maps to.
_PLACEHOLDER_PERF_DB = b"placeholder=placeholder:0\n"


class Sandbox:
    def __init__(self, machine: Machine, scratch: Path, seconds: float, log_limit: int) -> None:
        self.logs: dict[str, bytes] = {}
        self.texts: dict[str, str] = {}
        self._machine = machine
        self._scratch = scratch
        self._seconds = seconds
        self._log_limit = log_limit
        self._staged: dict[Database, tuple[Path, dict[str, str | None]]] = {}

    def report_path(self, name: str) -> Path:
        return self._scratch / f"{name}.json"

    def run(self, name: str, command: Sequence[str], db: Database, variables: Mapping[str, str]) -> Run:
        """A fresh process, on `db` as its only system DB and with no user DB."""
        if db not in self._staged:
            self._staged[db] = self._stage(db, self._scratch / name)
        folder, fingerprint = self._staged[db]
        user_folder, log = self._scratch / f"{name}-user", self._scratch / f"{name}.log"
        user_folder.mkdir()
        environments = (os.environ, self._machine.environment)
        paths = {"MIOPEN_SYSTEM_DB_PATH": str(folder), "MIOPEN_USER_DB_PATH": str(user_folder)}
        changes = {**switches(*environments), **paths, **variables}
        exit_code = self._machine.run(command, changes, log, self._seconds, self._log_limit).exit_code
        shutil.rmtree(user_folder, ignore_errors=True)
        for path in filter(Path.is_file, (log, self.report_path(name))):
            raw = read_bytes(path, self._log_limit)
            self.logs[path.name] = without_secrets(raw, environments, str(folder / db.name.hip_find_file))
            self.texts[path.name] = decode(self.logs[path.name], "replace")
        left_unchanged = _fingerprint(folder, fingerprint) == fingerprint
        return Run(
            name=name, staged=db.digests(), folder=str(folder), exit_code=exit_code, left_unchanged=left_unchanged
        )

    def _stage(self, db: Database, folder: Path) -> tuple[Path, dict[str, str | None]]:
        db.write_unpacked(folder)
        if not db.perf or not any(map(len, db.perf.pieces())):
            (folder / db.name.perf_file).write_bytes(_PLACEHOLDER_PERF_DB)
        return folder, _fingerprint(folder, os.listdir(folder))


def _fingerprint(folder: Path, names: Iterable[str]) -> dict[str, str | None]:
    return {name: file_sha256(folder / name) for name in names}
