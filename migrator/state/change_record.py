"""A change set as text: a diff with one item on each row, which is all that undoing it needs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO, TextIOWrapper

from migrator.changes.changeset import ChangeSet
from migrator.dbfiles.edited_file import LineChange
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import joined, parse_record
from migrator.dbfiles.text import to_bytes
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
_ESCAPE = re.compile(r"\\x([0-9a-f]{2})")


def format_record(changes: ChangeSet, summary: str) -> bytes:
    configs = defaultdict(list)
    for (key, solver), config in changes.configs.items():
        configs[key].append(f"{_CONFIG}{solver}:{config}")
    record = BytesIO()
    record.write(_stored([f"{_HEADING}{RECORD_FORMAT}", f"# {summary}"]))
    for file, lines in changes.lines.items():
        record.write(_stored([_FILE + file]))
        for change in lines:
            rows = list(_hunk_rows(change))
            if is_find_file(file):
                rows += configs.pop(change.key, ())
            record.write(_stored(rows))
    return record.getvalue()


def parse_record_file(data: bytes, file: StrPath) -> ChangeSet:
    """Raises ValueError for anything that `format_record` would not write."""
    text = TextIOWrapper(BytesIO(data), "utf-8", "surrogateescape", newline="\n")
    rows = (row.removesuffix("\n") for row in text)
    heading = next(rows, "")
    if not heading.startswith(_HEADING):
        raise ValueError("no format version")
    version = int(heading.removeprefix(_HEADING))
    if version > RECORD_FORMAT:
        raise NewerFormatError(version, file)
    changes = ChangeSet()
    lines: list[LineChange] | None = None
    for opening, *body in _sections(rows):
        if opening.startswith(_FILE) and not body:
            lines = changes.lines.setdefault(opening.removeprefix(_FILE), [])
        elif (header := _HUNK.fullmatch(opening)) and lines is not None:
            lines.append(_line_change(header, body, changes.configs))
        else:
            raise _unexpected(opening)
    return changes


def _sections(rows: Iterable[str]) -> Iterator[list[str]]:
    """Each heading, of a file or of a changed line, with the rows below it. Comments go."""
    section: list[str] = []
    for row in rows:
        if section and row.startswith(("@", _FILE)):
            yield section
            section = []
        if not row.startswith("#") or row.startswith(_CONFIG):
            section.append(row)
    if section:
        yield section


def _line_change(
    header: re.Match[str], rows: list[str], configs: dict[tuple[str, str], str]
) -> LineChange:
    key = _unescaped(header["key"])
    before = []
    after = []
    for row in rows:
        sign = row[:1]
        item = _unescaped(row[1:])
        if sign == " ":
            before.append(item)
            after.append(item)
        elif sign == "-":
            before.append(item)
        elif sign == "+":
            after.append(item)
        elif sign == "#":
            solver, _, config = _unescaped(row.removeprefix(_CONFIG)).partition(":")
            configs[key, solver] = config
        else:
            raise _unexpected(row)
    end = "\n" if header["end"] is None else _unescaped(header["end"])
    lines = joined(key, before, end), joined(key, after, end)
    return LineChange(key, int(header["before"]), int(header["after"]), *lines)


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


def _stored(rows: list[str]) -> bytes:
    text = "\n".join(map(_escaped, rows)) + "\n"
    # The usual hooks strip white space from the end of a row.
    return to_bytes(text.replace(" \n", "\\x20\n"))


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda special: f"\\x{ord(special[0]):02x}", text)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
