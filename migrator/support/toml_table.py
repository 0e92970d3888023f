"""Typed access to a TOML file that people write, with errors that point at the line."""

import re
import sys
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from migrator.errors import InputError, NewerFormatError
from migrator.support.limits import TOML_BYTES
from migrator.support.reading import read_text
from migrator.support.words import suggestion

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

T = TypeVar("T")

_TYPE_NAMES = {
    str: "a quoted string",
    int: "a whole number",
    bool: "true or false",
    datetime: "a date and time with no quotes, such as 2027-02-01T09:30:00Z",
    dict: "a table",
    list: "a list",
}


class Table:
    """One table of a TOML file.

    `within` leads to it from the top of the file: keys, and positions in arrays of tables.
    """

    def __init__(
        self, values: dict[str, Any], path: Path, source: str, within: tuple[str | int, ...]
    ) -> None:
        self.values = values
        self.path = path
        self._source = source
        self._within = within

    @classmethod
    def load(cls, path: Path) -> "Table":
        source = read_text(path, TOML_BYTES)
        try:
            return cls(tomllib.loads(source), path, source, ())
        except (ValueError, RecursionError) as error:
            raise _syntax_error(str(error), source, path) from error

    def error(self, key: str | None, problem: str, next_step: str) -> InputError:
        return InputError(problem, next_step, file=self.path, line=self._line_of(key))

    def allow(self, *keys: str) -> None:
        for key in self.values:
            if key not in keys:
                raise self.error(key, f"unknown key {key!r}", suggestion(key, keys))

    def require_format(self, supported: int, optional: bool = False) -> None:
        found = self.positive("format")
        if found is None and not optional:
            raise self.error(None, "format is missing", f"Add `format = {supported}` at the top.")
        if found is not None and found > supported:
            raise NewerFormatError(found, self.path)

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.values.get(key)
        if value is not None and type(value) is not kind:
            raise self.error(key, f"{key} must be {_TYPE_NAMES[kind]}", "Correct its value.")
        return value

    def require(self, key: str, kind: type[T]) -> T:
        value = self.get(key, kind)
        if value is None or value == "":
            raise self.error(key, f"{key} is missing", f"Set {key} to {_TYPE_NAMES[kind]}.")
        return value

    def positive(self, key: str) -> int | None:
        value = self.get(key, int)
        if value is not None and value <= 0:
            raise self.error(key, f"{key} must be above 0", "Correct its value.")
        return value

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        if key not in self.values and default is not None:
            return default
        value = self.require(key, str)
        self._check_choice(key, value, choices)
        return value

    def strings(self, key: str, choices: Collection[str] | None = None) -> tuple[str, ...] | None:
        """A list of strings; a single string stands for a list of one."""
        value = self.values.get(key)
        if value is None:
            return None
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) and item for item in items):
            raise self.error(key, f"{key} must be a list of quoted strings", "Correct its value.")
        if choices is not None:
            for item in items:
                self._check_choice(key, item, choices)
        return tuple(items)

    def table(self, key: str) -> "Table":
        return Table(self.get(key, dict) or {}, self.path, self._source, (*self._within, key))

    def tables(self, key: str) -> list["Table"]:
        """An array of tables; a single table stands for an array of one."""
        value = self.values.get(key, [])
        items = [value] if isinstance(value, dict) else value
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self.error(key, f"{key} must be a list of tables", "Correct its value.")
        tables = []
        for number, item in enumerate(items):
            tables.append(Table(item, self.path, self._source, (*self._within, key, number)))
        return tables

    def _check_choice(self, key: str, value: str, choices: Collection[str]) -> None:
        if value not in choices:
            raise self.error(key, f"{key} cannot be {value!r}", suggestion(value, choices))

    def _line_of(self, key: str | None) -> int:
        # tomllib keeps no positions, so follow the same keys through the source.
        steps = list(self._within)
        if key:
            steps.append(key)
        position = 0
        last_key = ""
        for step in steps:
            if isinstance(step, int):
                position = _position_of_item(self._source, position, last_key, step)
            else:
                position = _position_of_key(self._source, position, step)
                last_key = step
        return self._source.count("\n", 0, position) + 1


def _syntax_error(message: str, source: str, path: Path) -> InputError:
    line = source.rstrip().count("\n") + 1
    if place := re.search(r" \(at line (\d+), column \d+\)$", message):
        line = int(place[1])
        message = message[: place.start()]
    culprit = source.split("\n")[line - 1].strip()[:80]
    problem = f"invalid TOML: {message}, in {culprit!a}"
    next_step = "Correct the syntax. Text goes in straight quotes."
    return InputError(problem, next_step, file=path, line=line)


def _position_of_key(source: str, position: int, key: str) -> int:
    """Where it is next written, from the line of `position` on."""
    lead_up = r"""^(?:[^#"'\n]*[{,.\[])?[ \t]*["']?"""
    written = re.compile(rf"""{lead_up}({re.escape(key)})["']?[ \t]*[=.\]]""", re.MULTILINE)
    match = written.search(source, _line_start(source, position))
    return match.start(1) if match else position


def _position_of_item(source: str, position: int, key: str, number: int) -> int:
    """An array of tables is written as `[[key]]` headers, or else as inline tables."""
    header = re.compile(rf"^[ \t]*\[\[[\w. ]*\b{re.escape(key)} *\]\]", re.MULTILINE)
    items = list(header.finditer(source, _line_start(source, position)))
    if not items:
        items = list(re.compile(r"\{").finditer(source, position))
    return items[number].start() if number < len(items) else position


def _line_start(source: str, position: int) -> int:
    return source.rfind("\n", 0, position) + 1
