"""Markdown in which users' text stays text, and which fits a size limit."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from migrator.report.terminal import printable

_LONGEST_TEXT = 600
_PLAIN_CODE = re.compile(r"[\w.,+/-]+(?: [\w.,+/-]+)*")
_PLAIN_PROSE = re.compile(
    r"[A-Za-z](?:[A-Za-z0-9,;'\"%+() -]|(?<=[A-Za-z0-9])_(?=[A-Za-z0-9])|\.(?= |$))*"
)
_ACTIVE = re.compile(r"[^A-Za-z0-9 ,.+=/%'\"()\x80-\U0010ffff-]")
_LINK = re.compile(r"https?://[\w./%#?=&+-]{1,300}", re.ASCII)


def code(text: str) -> str:
    """GitHub makes no mention, link or markup of what is in a code element."""
    shown = printable(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}...")
    if _PLAIN_CODE.fullmatch(shown):
        return f"`{shown}`"
    return f"<code>{_ACTIVE.sub(lambda active: f'&#{ord(active[0])};', shown)}</code>"


def prose(text: str) -> str:
    joined = " ".join(text.split())
    return (
        joined if len(joined) <= _LONGEST_TEXT and _PLAIN_PROSE.fullmatch(joined) else code(joined)
    )


def link(url: str) -> str:
    return f"<{url}>" if _LINK.fullmatch(url) else code(url)


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


class Section(NamedTuple):
    """`rows` may be cut short. `total` is how many there would be."""

    opening: str
    rows: Iterable[str]
    total: int
    closing: str = ""


def table(
    title: str,
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    count: int,
    folded: bool = True,
) -> Section:
    head = f"{row(headings)}\n{row('---' for _ in headings)}\n"
    if folded:
        return Section(
            f"<details><summary>{title}</summary>\n\n{head}",
            map(row, rows),
            count,
            "\n</details>\n",
        )
    return Section(f"{title}\n\n{head}".lstrip(), map(row, rows), count)


def bullets(title: str, items: Sequence[str]) -> Section:
    return Section(f"{title}\n\n".lstrip(), (f"- {item}" for item in items), len(items))


def fit(heading: str, sections: Sequence[Section], limit: int) -> str:
    """Give the sections a row each in turn until the limit, so that a long one cannot crowd out the rest."""
    note_room = len(_cut_note(10**9))
    room = limit - len(heading.encode()) - note_room
    sections = [section for section in sections if section.total]
    shown: list[list[str]] = [[] for _ in sections]
    open_rows = {position: iter(section.rows) for position, section in enumerate(sections)}
    while open_rows:
        for position, rows in list(open_rows.items()):
            section, line = sections[position], next(rows, None)
            frame = (
                0
                if shown[position]
                else len((section.opening + section.closing).encode()) + note_room + 1
            )
            if line is None or (cost := frame + len(line.encode()) + 1) > room:
                del open_rows[position]
            else:
                room -= cost
                shown[position].append(line)
    parts, left_out = [heading], 0
    for section, lines in zip(sections, shown, strict=True):
        if lines:
            note = _cut_note(section.total - len(lines))
            parts.append(section.opening + "\n".join(lines) + "\n" + note + section.closing)
        else:
            left_out += section.total
    return "\n".join(parts) + _cut_note(left_out)


def _cut_note(count: int) -> str:
    return f"\n{count:,} more not shown; `migrate diff --entries` lists all.\n" if count else ""
