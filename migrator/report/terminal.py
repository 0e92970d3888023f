"""Lines for a terminal or a CI log. All output passes through here, so users' text stays text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timezone
from typing import NamedTuple

import click

from migrator.state.policy import RETIREMENT
from migrator.support.words import counted

WIDTH = 100
HEIGHT = 40
EXAMPLES = 5
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Painted(NamedTuple):
    """A piece of a line, in colour where the terminal has that."""

    text: str
    colour: str


Line = str | list[str | Painted]


def printable(text: str) -> str:
    """Control characters are spelt out, and GitHub's `##[command]` is broken up."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text).replace("##[", "##\\[")


def render(line: Line) -> str:
    text = ""
    for part in [line] if isinstance(line, str) else line:
        if isinstance(part, str):
            text += printable(part)
        else:
            text += click.style(printable(part.text), fg=part.colour)
    # GitHub Actions takes a line that starts with `::` for a command.
    if click.unstyle(text).lstrip().startswith("::"):
        return text.replace("::", "\\::", 1)
    return text


def wrapped(text: str, indent: str = "", hanging: str = "  ") -> list[str]:
    """Keys, names and commands in backticks are never broken."""
    rows = [indent]
    for word in re.findall(r"(?:`[^`]*`|\S)+", text):
        if not rows[-1].strip():
            rows[-1] += word
        elif len(rows[-1]) + 1 + len(word) > WIDTH:
            rows.append(indent + hanging + word)
        else:
            rows[-1] += f" {word}"
    return rows


def table(rows: Iterable[Sequence[str]], align: str, indent: str = "") -> Iterator[str]:
    """`align` has `<` or `>` for each column."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = []
        for cell, side, width in zip(row, align, widths, strict=True):
            padded.append(f"{cell:{side}{width}}")
        yield (indent + "  ".join(padded)).rstrip()


def first_few(rows: Sequence[str], most: int | None, indent: str, flag: str = "") -> Iterator[str]:
    """At `most` so many, and a count of the rest, which `flag` would show."""
    shown = rows[:most]
    yield from (indent + row for row in shown)
    if more := len(rows) - len(shown):
        yield f"{indent}and {more:,} more" + (f"; {flag} lists all" if flag else "")


def short(digest: str | None) -> str:
    return digest[:16] if digest else "none"


def age(time: str) -> str:
    """Of a receipt's time, which is in UTC."""
    try:
        then = datetime.fromisoformat(f"{time[:19]}+00:00")
    except ValueError:
        return "at an unknown time"
    days = (datetime.now(timezone.utc) - then).days
    return f"{counted(days, 'day')} ago" if days > 0 else "within a day"


def entry_counts(find: int, perf: int) -> str:
    return f"{find:,} find and {perf:,} perf entries"


def evidence_label(class_: str | None, carried: bool = False, method: str | None = None) -> str:
    label = f"{class_ or 'no'} evidence"
    if method == RETIREMENT:
        label = f"retired by choice, on {label}"
    return f"{label}, carried" if carried else label


def failure_counts(failing: Sequence[int]) -> str:
    """`259 failures, then 82`."""
    before, *after = failing
    return counted(before, "failure") + "".join(f", then {count:,}" for count in after)


def matches_elsewhere(counts: Mapping[str, int]) -> str:
    """Of a drafted rule, by DB."""
    matching = [f"{count:,} in {db}" for db, count in counts.items() if count]
    if not matching:
        return "It matches nothing in any other DB."
    return f"It also matches {', '.join(matching)}. Each of those has to be verified or deferred."
