"""A change set as text: a diff with one item on each row, which is also all that undoing it needs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from migrator.changes.changeset import ChangeSet
from migrator.dbfiles.edited_file import LineChange
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import Record, parse_record
from migrator.dbfiles.text import to_bytes, to_text
from migrator.errors import NewerFormatError
from migrator.support.reading import StrPath

RECORD_FORMAT = 1
_HEADING = "# migrator change record, format "
_FILE, _CONFIG = "=== ", "# config "
_HUNK = re.compile(r"@@ -([0-9]{1,12}) \+([0-9]{1,12})(?: end=(\S*))? @@ (.+)")
_SPECIAL = re.compile(r"[\x00-\x1f\x7f\\]")
_ESCAPE = re.compile(r"\\x([0-9a-f]{2})")


def format_record(changes: ChangeSet, summary: str) -> bytes:
    configs = defaultdict(list)
    for (key, solver), config in changes.configs.items():
        configs[key].append(f"{_CONFIG}{solver}:{config}")
    rows = [f"{_HEADING}{RECORD_FORMAT}", f"# {_escaped(summary)}"]
    for file, lines in changes.lines.items():
        rows.append(_FILE + file)
        for change in lines:
            rows += map(_escaped, _hunk(change))
            rows += map(_escaped, configs.pop(change.key, ()) if is_find_file(file) else ())
    return to_bytes("\n".join(rows) + "\n")


def parse_record_file(data: bytes, file: StrPath) -> ChangeSet:
    """Raises ValueError for anything that `format_record` would not write."""
    heading, *rows = to_text(data).removesuffix("\n").split("\n")
    if not heading.startswith(_HEADING):
        raise ValueError("no format version")
    if (version := int(heading.removeprefix(_HEADING))) > RECORD_FORMAT:
        raise NewerFormatError(version, file)
    hunks: dict[str, list[tuple[re.Match[str], list[str], list[str]]]] = {}
    configs, current = {}, None
    for row in rows:
        if row.startswith(_FILE):
            current = hunks.setdefault(row.removeprefix(_FILE), [])
        elif row.startswith("@") and current is not None and (header := _HUNK.fullmatch(row)):
            current.append((header, [], []))
        elif row.startswith((" ", "-", "+")) and current:
            item, (_, before, after) = _unescaped(row[1:]), current[-1]
            if row[0] != "+":
                before.append(item)
            if row[0] != "-":
                after.append(item)
        elif row.startswith(_CONFIG) and current:
            solver, _, config = _unescaped(row.removeprefix(_CONFIG)).partition(":")
            configs[_unescaped(current[-1][0][4]), solver] = config
        elif not row.startswith("#"):
            raise ValueError(f"unexpected row {row[:60]!r}")
    return ChangeSet(
        {name: [_line_change(*hunk) for hunk in found] for name, found in hunks.items()}, configs
    )


def _hunk(change: LineChange) -> Iterator[str]:
    before, after = parse_record(change.before), parse_record(change.after)
    record = before or after
    assert record
    end = "" if record.end == "\n" else f" end={record.end}"
    yield f"@@ -{change.number_before} +{change.number_after}{end} @@ {change.key}"
    yield from _item_rows(before.items if before else (), after.items if after else ())


def _item_rows(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    position = 0
    for item in before:
        if item in after[position:]:
            while after[position] != item:
                yield f"+{after[position]}"
                position += 1
            yield f" {item}"
            position += 1
        else:
            yield f"-{item}"
    yield from (f"+{item}" for item in after[position:])


def _line_change(header: re.Match[str], before: list[str], after: list[str]) -> LineChange:
    key, end = _unescaped(header[4]), "\n" if header[3] is None else _unescaped(header[3])
    lines = (Record(key, tuple(items), end).line for items in (before, after))
    return LineChange(key, int(header[1]), int(header[2]), *lines)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda special: f"\\x{ord(special[0]):02x}", text)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "\\" in text else text
