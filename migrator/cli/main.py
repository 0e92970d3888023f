"""The entry point: the command group, and the mapping from errors to messages and exit codes."""

import gc
import io
import signal
import sys
from collections.abc import Sequence
from types import FrameType

import click

from migrator.cli import reading, setup, writing
from migrator.cli.console import Console, discard
from migrator.cli.options import Invocation, folder_option, jobs_option
from migrator.errors import InputError, MigratorError, WriteError
from migrator.report.terminal import Line, Painted

# Shells report a process that a signal ended as this plus the signal's number.
_SIGNALLED = 128
_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class _Stopped(BaseException):
    """A request to stop. Like Ctrl-C, it passes all handlers of errors, and clean-ups run."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)


@click.group(
    commands=[*setup.COMMANDS, *reading.COMMANDS, *writing.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="The usual order: forecast, verify (on the GPU), apply, check. `migrate demo` shows it.",
)
@folder_option
@jobs_option
@click.version_option(package_name="migrator")
def migrate() -> None:
    """Versioned, hardware-verified migrations for MIOpen's system DBs."""


def run(arguments: Sequence[str] | None = None) -> int:
    console = Console()
    try:
        code = migrate.main(arguments, "migrate", standalone_mode=False, obj=Invocation(console))
        return code or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        console.complain(["Interrupted."])
        return _SIGNALLED + signal.SIGINT
    except _Stopped as stop:
        try:
            console.complain([f"Stopped by {stop.signal.name}."])
        except OSError:  # The terminal has hung up.
            discard(sys.stderr)
        return _SIGNALLED + stop.signal
    except MigratorError as error:
        failure = error
    except MemoryError:
        failure = InputError("out of memory", "Try --jobs 1, or fewer DBs.")
    except OSError as error:
        next_step = "Mend that, then run the command again."
        failure = WriteError(error.strerror or str(error), next_step, file=error.filename)
    finally:
        console.clear()
    headline: Line = [Painted("error", "red"), f": {failure.located_problem}"]
    console.complain([headline, f"  {failure.next_step}"])
    return failure.exit_code


def _stop(number: int, frame: FrameType | None) -> None:
    # A closing terminal or a scheduler often signals twice, which must not cut the clean-up short.
    for other in _STOP_SIGNALS:
        signal.signal(other, lambda number, frame: None)
    raise _Stopped(number)


def main() -> None:
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As `nohup` leaves SIGHUP.
            signal.signal(number, _stop)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(1_000_000)  # Planning makes millions of short-lived tuples, and few cycles.
    sys.setswitchinterval(0.0005)  # It must not starve the bzip2 threads.
    code = run()
    gc.freeze()  # No last collection: the process is ending.
    sys.exit(code)
