"""The machine with the GPU: this one, or whatever a launcher such as `srun` or `docker run` reaches."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile

from migrator.errors import InputError
from migrator.evidence.host.process import Ending, run_process
from migrator.support.reading import file_sha256

__all__ = ["Ending", "Machine"]

_PROBE_SECONDS = 600
_PROBE_BYTES = 16 << 20


class Machine:
    def __init__(self, launcher: str | None = None) -> None:
        try:
            words = shlex.split(launcher or "", posix=os.name != "nt")
        except ValueError as error:
            raise InputError(f"--launcher cannot be read: {error}", "Balance its quotes.") from error
        if words and not shutil.which(words[0]):
            raise InputError(f"the launcher {words[0]!r} was not found", "Check --launcher.")
        self.launcher = words

    @cached_property
    def environment(self) -> dict[str, str]:
        """What a program started there inherits, whatever the launcher adds included."""
        if not self.launcher:
            return dict(os.environ)
        listing = self.output("env", "-0")
        if listing is None:
            raise InputError("the launcher could not run `env`", "Check that it runs the command after it.")
        # A launcher may print a banner first.
        pairs = (entry.partition("=") for entry in listing.split("\0"))
        return {name.rpartition("\n")[2]: value for name, equals, value in pairs if equals}

    def output(self, *command: str) -> str | None:
        """A probe's standard output, or None if it is missing or fails."""
        with TemporaryFile() as captured:
            try:
                code, _ = run_process(
                    [*self.launcher, *command], None, captured, subprocess.DEVNULL, _PROBE_SECONDS, _PROBE_BYTES
                )
            except OSError:
                return None
            captured.seek(0)
            return captured.read().decode(errors="replace") if code == 0 else None

    def read(self, path: str) -> str | None:
        if self.launcher:
            return self.output("cat", path)
        try:
            return Path(path).read_text(errors="replace")
        except OSError:
            return None

    def digest(self, path: str) -> str | None:
        if self.launcher:
            rows = (self.output("sha256sum", path) or "").strip().splitlines()
            return rows[-1].lstrip("\\")[:64] if rows else None
        return file_sha256(path)

    def find_program(self, path: str | os.PathLike[str]) -> str:
        local = shutil.which(path)
        if local:
            return os.path.abspath(local)
        if self.launcher and self.output("test", "-x", os.fspath(path)) is not None:
            return os.fspath(path)
        raise InputError("there is no such program", "Check the path, and that it is executable.", file=path)

    def run(
        self, command: Sequence[str], changes: Mapping[str, str | None], log: Path, seconds: float, log_limit: int
    ) -> Ending:
        """Run with variables set or, for None, removed."""
        environment = {name: value for name, value in {**os.environ, **changes}.items() if value is not None}
        if self.launcher:
            # A container does not inherit our environment, so the changes are made on its side too.
            removals = [word for name, value in changes.items() if value is None for word in ("-u", name)]
            settings = [f"{name}={value}" for name, value in changes.items() if value is not None]
            command = [*self.launcher, "env", *removals, *settings, *command]
        with log.open("wb") as output:
            try:
                return run_process(command, environment, output, subprocess.STDOUT, seconds, log_limit)
            except OSError as error:
                problem = f"cannot start it: {error.strerror}"
                raise InputError(problem, "Check that it runs on this machine.", file=command[0]) from error
