"""`check` for a terminal, and as GitHub annotations."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from migrator.checks.finding import Finding
from migrator.commands.check import Check
from migrator.report.terminal import Line, Painted, printable, wrapped
from migrator.state.workspace import relative_path
from migrator.support.words import counted

_COLOURS = {"error": "red", "warning": "yellow", "pre-existing": "yellow"}
_NOUNS = {"error": "error", "pre-existing": "pre-existing problem", "warning": "warning"}
# The kinds of finding that list their entries, and how many at most.
_ENTRIES_LISTED = {
    "regressed": 300,
    "new-file": 300,
    "gated": 300,
    "failing": 5,
    "more-entries": 5,
    "clean-up": 5,
    "lost": 5,
    "hand-edit": 5,
    "unmeasured": 5,
    "no-config": 5,
    "lost-config": 5,
    "repeated": 5,
}
# With these, the message says all that a warning has to.
_BRIEF_WARNINGS = (
    "pending",
    "deferred",
    "left-behind",
    "failing",
    "unverifiable",
    "undecided",
    "outside",
    "duplicate-keys",
)
_CHOICES = ("declared-loss", "retirement", "deferral", "scope")


def check_lines(check: Check) -> Iterator[Line]:
    for finding in check.findings:
        yield from _finding(finding)
    blocks = {finding.migration: finding.paste for finding in check.findings if finding.paste}
    for id, block in blocks.items():
        yield from ("", f"# To put off what is left of {id}:", *block.splitlines(), "")
    totals = [f"{counted(check.checked, 'DB')} checked"]
    counts = Counter[str](finding.severity for finding in check.findings)
    for severity, noun in _NOUNS.items():
        if counts[severity]:
            totals.append(counted(counts[severity], noun))
    verdict = Painted("Passed", "green") if check.passed else Painted("Failed", "red")
    yield [verdict, f": {', '.join(totals)}."]


def annotations(check: Check, root: Path, checkout: Path) -> Iterator[str]:
    """Workflow commands. GitHub wants paths from the top of the checkout."""
    for finding in check.findings:
        properties = [
            _property("file", relative_path(root / finding.file, checkout)),
            _property("title", f"migrate check: {finding.db or finding.kind}"),
        ]
        if finding.line:
            properties.append(_property("line", str(finding.line)))
        level = "error" if finding.severity == "error" else "warning"
        text = f"{finding.message}. {finding.next_step}"
        if finding.severity == "pre-existing":
            text = f"pre-existing: {text}"
        yield f"::{level} {','.join(properties)}::{_data(text)}"


def _finding(finding: Finding) -> Iterator[Line]:
    if finding.kind in _CHOICES:
        yield [Painted("for review", "cyan"), f": {finding.message}"]
        return
    place = finding.db or finding.file
    if finding.kind in ("gated", "ill-formed"):
        place = f"{finding.file}:{finding.line}"
    yield [Painted(finding.severity, _COLOURS[finding.severity]), f": {place}: {finding.message}"]
    if finding.severity == "pre-existing":
        return
    if finding.severity == "warning" and finding.kind in _BRIEF_WARNINGS:
        return
    if most := _ENTRIES_LISTED.get(finding.kind):
        for item in finding.items[:most]:
            yield f"    {item}"
        if len(finding.items) > most:
            yield f"    and {len(finding.items) - most:,} more; --json lists all"
    yield from wrapped(finding.next_step, "  ")


def _property(name: str, value: str) -> str:
    escaped = _data(value).replace(",", "%2C").replace(":", "%3A")
    return f"{name}={escaped}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")
