"""Results to stdout; progress, warnings and errors to stderr."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterable
from typing import TextIO

import click

from migrator.report.terminal import Line, Painted, printable, render
from migrator.state.workspace import Progress

_TICK_SECONDS = 0.25


class Console(Progress):
    """The terminal. Long work shows on it as one line that counts the seconds."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._activity: str | None = None
        self._shown = 0
        self._ticker: threading.Thread | None = None

    def step(self, text: str) -> None:
        with self._lock:
            self._activity = text
            if self._ticker is None and sys.stderr.isatty():
                self._ticker = threading.Thread(target=self._tick, daemon=True)
                self._ticker.start()

    def notice(self, text: str) -> None:
        self.complain([text])

    def show(self, lines: Iterable[Line]) -> None:
        self.write("".join(f"{render(line)}\n" for line in lines))

    def warn(self, warnings: Iterable[str]) -> None:
        self.complain([Painted("warning", "yellow"), f": {warning}"] for warning in warnings)

    def complain(self, lines: Iterable[Line]) -> None:
        self.write("".join(f"{render(line)}\n" for line in lines), err=True)

    def write(self, text: str, err: bool = False) -> None:
        """Text that is safe already."""
        colour = False if os.environ.get("NO_COLOR") else None
        with self._lock:
            self.clear()
            try:
                click.echo(text, nl=False, err=err, color=colour)
            except BrokenPipeError:
                # The reader has gone, but the command still ends with its own exit code.
                discard(sys.stderr if err else sys.stdout)

    def clear(self) -> None:
        with self._lock:
            self._activity = None
            self._draw("")

    def _tick(self) -> None:
        start = time.monotonic()
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if self._activity:
                    self._draw(printable(f"[{time.monotonic() - start:3.0f} s] {self._activity}"))

    def _draw(self, text: str) -> None:
        text = text[: shutil.get_terminal_size().columns - 1]
        if text or self._shown:
            sys.stderr.write(f"\r{text:<{self._shown}}\r")
            sys.stderr.flush()
        self._shown = len(text)


def discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
