"""The machine with the GPU: this one, or one that a launcher such as `srun` reaches."""

import os
import re
import shlex
import shutil
import socket
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event
from typing import IO, NamedTuple

from migrator.errors import InputError
from migrator.evidence.host.process import Ending, Output, run_process
from migrator.support.limits import KIB, MIB
from migrator.support.reading import StrPath, file_sha256

_PROBE_SECONDS = 600
_PROBE_BYTES = 16 * MIB
_HEAD_BYTES = 4 * KIB
_TAIL_BYTES = 2 * KIB

# In a batch, each command's output is framed. A launcher's own banners fall outside the frames.
_FRAMED_COMMAND = r"printf '\n<probe>\n'; {command}; printf '\n</probe %d>\n' $?"
_FRAME = re.compile(r"\n<probe>\n(.*?)\n</probe ([0-9]+)>\n", re.DOTALL)

# `env` would take a program whose path holds `=` for a variable, so a shell starts it.
_JOB = """exec env {changes} sh -c 'exec "$@"' sh "$@" > {log} 2>&1\n"""


class _Printed(NamedTuple):
    """What a probe printed, and the end of its errors."""

    exit_code: int | None
    text: str
    errors: str


class Machine:
    """A place to run programs and look at files.

    A launcher may wait in a queue each time, so the methods that take many things use it once.
    """

    def __init__(self, launcher: str | None = None) -> None:
        try:
            words = shlex.split(launcher or "", posix=os.name != "nt")
        except ValueError as error:
            problem = f"--launcher cannot be read: {error}"
            raise InputError(problem, "Balance its quotes.") from error
        if words and not shutil.which(words[0]):
            raise InputError(f"the launcher {words[0]!r} was not found", "Check --launcher.")
        self.launcher = words
        # What the launcher itself printed during the last run. It is never stored.
        self.launcher_output = ""
        # Once set, it ends the runs of every thread.
        self.stopping = Event()

    @cached_property
    def environment(self) -> dict[str, str]:
        """What a program started there inherits, whatever the launcher adds included."""
        if not self.launcher:
            return dict(os.environ)
        listing = self.output("env", "-0")
        if listing is None:
            problem = "the launcher could not run `env`"
            raise InputError(problem, "Check that it runs the command after it.")
        variables = {}
        for entry in listing.split("\0"):
            name, equals, value = entry.partition("=")
            if equals:
                variables[name] = value
        return variables

    @cached_property
    def names(self) -> set[str]:
        """Those of the host and the user, on both sides of the launcher."""
        printed = self.outputs([["uname", "-n"], ["id", "-un"]])
        names = {text.strip() for text in printed if text}
        if self.launcher:
            return names | Machine().names
        return names | {socket.gethostname()}

    def output(self, *command: str) -> str | None:
        """A probe's standard output, or None if it is missing or fails."""
        return self.outputs([command])[0]

    def outputs(self, commands: Sequence[Sequence[str]]) -> list[str | None]:
        if not self.launcher or not commands:
            return [_output_here(command) for command in commands]
        # The first line does nothing, for a launcher like `ssh` that hands its words to a shell.
        script = ["true"]
        for command in commands:
            script.append(_FRAMED_COMMAND.format(command=shlex.join(command)))
        printed = _capture([*self.launcher, "sh", "-c", "\n".join(script)])
        # A launcher that gives its job a terminal ends lines as a terminal does.
        frames = _FRAME.findall(printed.text.replace("\r\n", "\n"))
        if len(frames) < len(commands):
            said = printed.errors.strip() or printed.text[-_TAIL_BYTES:].strip()
            problem = f"the launcher failed (exit code {printed.exit_code})"
            if said:
                problem += f": {' '.join(said.split())}"
            raise InputError(problem, "Check that it runs the command after it.")
        return [text if status == "0" else None for text, status in frames[: len(commands)]]

    def heads(self, paths: Iterable[str]) -> dict[str, str]:
        """How each of these files starts, for those that can be read."""
        if self.launcher:
            return self._for_each(["head", "-c", str(_HEAD_BYTES)], paths)
        heads = {}
        for path in filter(os.path.isfile, paths):
            with suppress(OSError), open(path, "rb") as stream:
                heads[path] = stream.read(_HEAD_BYTES).decode(errors="replace")
        return heads

    def real_paths(self, paths: Iterable[str]) -> dict[str, str]:
        """Where each of these paths leads, for those that exist."""
        if self.launcher:
            printed = self._for_each(["readlink", "-e"], paths)
            return {path: text.removesuffix("\n") for path, text in printed.items()}
        return {path: os.path.realpath(path) for path in paths if os.path.exists(path)}

    def digests(self, paths: Iterable[str]) -> dict[str, str]:
        """The SHA-256 of each of these files, for those that can be read."""
        if self.launcher:
            printed = self._for_each(["sha256sum"], paths)
            # A backslash in front says that the file's name is escaped.
            return {path: text.lstrip("\\")[:64] for path, text in printed.items()}
        return {path: digest for path in paths if (digest := file_sha256(path))}

    def find_program(self, path: StrPath) -> str:
        local = shutil.which(path)
        if local:
            return os.path.abspath(local)
        if self.launcher and self.output("test", "-x", os.fspath(path)) is not None:
            return os.fspath(path)
        next_step = "Check the path, and that it is executable."
        raise InputError("there is no such program", next_step, file=path)

    def run(
        self,
        command: Sequence[str],
        changes: Mapping[str, str | None],
        log: Path,
        seconds: float,
        log_limit: int,
    ) -> Ending:
        """Run with variables set or, for None, removed, and with both streams in `log`.

        Behind a launcher the program writes there itself, so nothing of the launcher's gets in.
        """
        environment = dict(os.environ)
        removals = []
        settings = []
        for name, value in changes.items():
            if value is None:
                environment.pop(name, None)
                removals += ["-u", name]
            else:
                environment[name] = value
                settings.append(f"{name}={value}")
        with log.open("wb") as file, TemporaryFile() as aside:
            files: list[IO[bytes]] = [file, file]
            if self.launcher:
                # A container does not inherit our environment, so the changes are made there too.
                job = _JOB.format(
                    changes=shlex.join(removals + settings), log=shlex.quote(str(log))
                )
                script = log.with_suffix(".sh")
                script.write_bytes(os.fsencode(job))
                command = [*self.launcher, "sh", str(script), *command]
                files = [aside, aside, file]
            try:
                output = Output(files, log_limit)
                ending = run_process(command, output, seconds, environment, stopping=self.stopping)
            except OSError as error:
                problem = f"cannot start it: {error.strerror}"
                next_step = "Check that it runs on this machine."
                raise InputError(problem, next_step, file=command[0]) from error
            self.launcher_output = _text_of(aside)
        return ending

    def _for_each(self, command: Sequence[str], paths: Iterable[str]) -> dict[str, str]:
        """What a command prints for each path on which it succeeds."""
        distinct = list(dict.fromkeys(paths))
        outputs = self.outputs([[*command, "--", path] for path in distinct])
        printed = {}
        for path, text in zip(distinct, outputs, strict=True):
            if text is not None:
                printed[path] = text
        return printed


def _output_here(command: Sequence[str]) -> str | None:
    printed = _capture(command)
    return printed.text if printed.exit_code == 0 else None


def _capture(command: Sequence[str]) -> _Printed:
    with TemporaryFile() as out, TemporaryFile() as errors:
        output = Output([out, errors], _PROBE_BYTES)
        try:
            ending = run_process(command, output, _PROBE_SECONDS, is_brief=True)
        except OSError as error:
            return _Printed(None, "", str(error.strerror))
        return _Printed(ending.exit_code, _text_of(out), _text_of(errors)[-_TAIL_BYTES:])


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
