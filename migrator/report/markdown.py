"""Markdown in which users' text stays text, and which fits a size limit."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from migrator.report.terminal import printable, render
from migrator.support.words import counted

_LONGEST_TEXT = 600
_LONGEST_BLOCK = 3_000
_PLAIN_CODE = re.compile(r"(?! )[][\w .,:+/^~='\"()-]+(?<! )")
# GitHub makes nothing of such a word, wherever it stands.
_PLAIN_WORD = re.compile(
    r"[(\"']?(?:[A-Za-z][A-Za-z0-9'+-]*|[0-9][0-9,-]*(?:\.[0-9]+)?[A-Za-z0-9%]*)[)\"']?"
)
_WORD = re.compile(r"(?:`([^`]+)`|(\S+?))([.,:;]?)(?: |$)")
_ACTIVE = re.compile(r"[^A-Za-z0-9 ,.+=/%'\"()\x80-\U0010ffff-]")
_LINK = re.compile(r"https?://[\w./%#?=&+-]{1,300}", re.ASCII)


def code(text: str) -> str:
    """GitHub makes no mention, link or markup of what is in a code element."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}..."
    shown = printable(text)
    if _PLAIN_CODE.fullmatch(shown):
        return f"`{shown}`"
    escaped = _ACTIVE.sub(lambda active: f"&#{ord(active[0])};", shown)
    return f"<code>{escaped}</code>"


def prose(text: str) -> str:
    """Any word that is not plain, and whatever stands in backticks, is set as code."""
    joined = " ".join(text.split())
    if len(joined) > _LONGEST_TEXT:
        joined = f"{joined[:_LONGEST_TEXT]}..."
    if re.match(r"[0-9]+[.)](?: |$)", joined):  # It would start a list.
        return code(joined)
    words = []
    for quoted, word, stop in _WORD.findall(joined):
        words.append((word if _PLAIN_WORD.fullmatch(word) else code(quoted or word)) + stop)
    return " ".join(words)


def fenced(text: str, language: str) -> str:
    """A block of code, cut short if it is long. Nothing in it can close the fence."""
    rows = text.expandtabs(4).split("\n")
    shown: list[str] = []
    room = _LONGEST_BLOCK
    for line in rows:
        room -= len(line) + 1
        if room < 0:
            shown.append(f"# ... and {counted(len(rows) - len(shown), 'more line')}")
            break
        shown.append(render(line).rstrip())
    body = "\n".join(shown)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def link(url: str) -> str:
    return f"<{url}>" if _LINK.fullmatch(url) else code(url)


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


class Section(NamedTuple):
    """A list or a table, whose `rows` may be cut short. `total` is how many there would be."""

    opening: str
    rows: Iterable[str]
    total: int
    closing: str = ""


def table(
    title: str,
    headings: Sequence[str],
    items: Sequence[object],
    cells_of: Callable[[Any], Iterable[str]] = tuple,
    folded: bool = False,
) -> Section:
    """A row is made only if it will be shown."""
    head = f"{row(headings)}\n{row('---' for _ in headings)}\n"
    rows = map(row, map(cells_of, items))
    if not folded:
        return Section(f"### {title}\n\n{head}" if title else head, rows, len(items))
    opening = f"<details><summary>{title}</summary>\n\n{head}"
    return Section(opening, rows, len(items), "\n</details>\n")


def bullets(title: str, items: Sequence[str]) -> Section:
    return Section(f"{title}\n\n".lstrip(), (f"- {item}" for item in items), len(items))


def fit(heading: str, sections: Sequence[Section], limit: int) -> str:
    """At most `limit` bytes, with a note wherever rows are left out."""
    sections = [section for section in sections if section.total]
    shown = _rows_that_fit(sections, limit - _size(heading))
    parts = [heading]
    left_out = 0
    for section, lines in zip(sections, shown, strict=True):
        if lines:
            note = _cut_note(section.total - len(lines))
            parts.append(section.opening + "\n".join(lines) + "\n" + note + section.closing)
        else:
            left_out += section.total
    return "\n".join(parts) + _cut_note(left_out)


def _rows_that_fit(sections: Sequence[Section], room: int) -> list[list[str]]:
    """The sections take a row each in turn, so that a long one cannot crowd out the rest."""
    note_room = len(_cut_note(10**9))
    room -= note_room
    shown: list[list[str]] = [[] for _ in sections]
    open_rows = {position: iter(section.rows) for position, section in enumerate(sections)}
    while open_rows:
        for position, rows in list(open_rows.items()):
            line = next(rows, "")
            cost = _size(line) + 1
            if not shown[position]:
                section = sections[position]
                cost += _size(section.opening + section.closing) + note_room + 1
            if line and cost <= room:
                room -= cost
                shown[position].append(line)
            else:
                del open_rows[position]
    return shown


def _size(text: str) -> int:
    return len(text.encode())


def _cut_note(count: int) -> str:
    return f"\n{count:,} more not shown; `migrate diff --entries` lists all.\n" if count else ""
