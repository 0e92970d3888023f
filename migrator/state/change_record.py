"""A change set as text: a diff with one item on each row, which is all that undoing it needs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from migrator.changes.changeset import ChangeSet
from migrator.dbfiles.edited_file import LineChange
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import Record, parse_record
from migrator.dbfiles.text import to_bytes, to_text
from migrator.errors import NewerFormatError
from migrator.support.reading import StrPath

RECORD_FORMAT = 1
_HEADING = "# migrator change record, format "
_FILE = "=== "
_CONFIG = "# config "
_HUNK = re.compile(
    r"@@ -(?P<before>[0-9]{1,12}) \+(?P<after>[0-9]{1,12})(?: end=(?P<end>\S*))? @@ (?P<key>.+)"
)
_SPECIAL = re.compile(r"[\x00-\x1f\x7f\\]")
_LAST_SPACE = "\\x20\n"
_ESCAPE = re.compile(r"\\x([0-9a-f]{2})")


class _Hunk(NamedTuple):
    """One changed line, as it is read: its `@@` row, and its items before and after."""

    header: re.Match[str]
    before: list[str]
    after: list[str]

    @property
    def key(self) -> str:
        return _unescaped(self.header["key"])

    def add_row(self, row: str) -> None:
        sign = row[0]
        item = _unescaped(row[1:])
        if sign != "+":
            self.before.append(item)
        if sign != "-":
            self.after.append(item)

    def line_change(self) -> LineChange:
        key = self.key
        end = "\n"
        if self.header["end"] is not None:
            end = _unescaped(self.header["end"])
        before = Record(key, tuple(self.before), end).line
        after = Record(key, tuple(self.after), end).line
        return LineChange(key, int(self.header["before"]), int(self.header["after"]), before, after)


def format_record(changes: ChangeSet, summary: str) -> bytes:
    configs = defaultdict(list)
    for (key, solver), config in changes.configs.items():
        configs[key].append(f"{_CONFIG}{solver}:{config}")
    rows = [f"{_HEADING}{RECORD_FORMAT}", f"# {_escaped(summary)}"]
    for file, lines in changes.lines.items():
        rows.append(_FILE + file)
        for change in lines:
            rows += map(_escaped, _hunk_rows(change))
            if is_find_file(file):
                rows += map(_escaped, configs.pop(change.key, ()))
    text = "\n".join(rows) + "\n"
    # The usual hooks strip white space from the end of a row.
    return to_bytes(text.replace(" \n", _LAST_SPACE))


def parse_record_file(data: bytes, file: StrPath) -> ChangeSet:
    """Raises ValueError for anything that `format_record` would not write."""
    heading, *rows = to_text(data).removesuffix("\n").split("\n")
    if not heading.startswith(_HEADING):
        raise ValueError("no format version")
    version = int(heading.removeprefix(_HEADING))
    if version > RECORD_FORMAT:
        raise NewerFormatError(version, file)
    hunks_by_file: dict[str, list[_Hunk]] = {}
    hunks: list[_Hunk] | None = None
    configs = {}
    for row in rows:
        if row.startswith(_FILE):
            hunks = hunks_by_file.setdefault(row.removeprefix(_FILE), [])
        elif row.startswith("@") and hunks is not None:
            header = _HUNK.fullmatch(row)
            if header is None:
                raise _unexpected(row)
            hunks.append(_Hunk(header, [], []))
        elif row.startswith((" ", "-", "+")) and hunks:
            hunks[-1].add_row(row)
        elif row.startswith(_CONFIG) and hunks:
            solver, _, config = _unescaped(row.removeprefix(_CONFIG)).partition(":")
            configs[hunks[-1].key, solver] = config
        elif not row.startswith("#"):
            raise _unexpected(row)
    lines = {}
    for name, hunks in hunks_by_file.items():
        lines[name] = [hunk.line_change() for hunk in hunks]
    return ChangeSet(lines, configs)


def _unexpected(row: str) -> ValueError:
    return ValueError(f"unexpected row {row[:60]!r}")


def _hunk_rows(change: LineChange) -> Iterator[str]:
    before = parse_record(change.before)
    after = parse_record(change.after)
    record = before or after
    assert record
    header = f"@@ -{change.number_before} +{change.number_after}"
    if record.end != "\n":
        header += f" end={record.end}"
    yield f"{header} @@ {change.key}"
    old_items = before.items if before else ()
    new_items = after.items if after else ()
    yield from _item_rows(old_items, new_items)


def _item_rows(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    position = 0
    for item in before:
        if item in after[position:]:
            while after[position] != item:
                yield f"+{after[position]}"
                position += 1
            # As context, an empty item would be a row of white space.
            yield from [f" {item}"] if item else ["-", "+"]
            position += 1
        else:
            yield f"-{item}"
    for item in after[position:]:
        yield f"+{item}"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda special: f"\\x{ord(special[0]):02x}", text)


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
