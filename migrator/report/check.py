"""`check` for a terminal, and as GitHub annotations."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from migrator.commands.check import Check
from migrator.report.terminal import Line, Painted, printable, wrapped
from migrator.state.workspace import relative_path
from migrator.support.words import counted

_COLOURS = {"error": "red", "warning": "yellow", "pre-existing": "yellow"}
# The kinds of finding that list their entries, and how many at most.
_ENTRIES_LISTED = {"regressed": 300, "new-file": 300, "gated": 300, "failing": 5}
_WARNINGS_WITH_A_NEXT_STEP = ("disagreement", "outdated-evidence")


def check_lines(check: Check) -> Iterator[Line]:
    for finding in check.findings:
        place = (
            finding.file + (f":{finding.line}" if finding.line else "")
            if finding.kind in ("gated", "ill-formed")
            else finding.db
        )
        yield [
            Painted(finding.severity, _COLOURS[finding.severity]),
            f": {place}: {finding.message}",
        ]
        if finding.severity != "error" and finding.kind not in _WARNINGS_WITH_A_NEXT_STEP:
            continue
        if most := _ENTRIES_LISTED.get(finding.kind):
            yield from (f"    {item}" for item in finding.items[:most])
            if len(finding.items) > most:
                yield f"    and {len(finding.items) - most:,} more; --json lists all"
        yield from wrapped(finding.next_step, "  ")
    counts = Counter[str](finding.severity for finding in check.findings)
    nouns = {"error": "error", "pre-existing": "pre-existing problem", "warning": "warning"}
    found = ", ".join(
        counted(counts[severity], noun) for severity, noun in nouns.items() if severity in counts
    )
    verdict = Painted("Passed", "green") if check.passed else Painted("Failed", "red")
    yield [verdict, f": {counted(check.checked, 'DB')} checked" + (f", {found}." if found else ".")]


def annotations(check: Check, root: Path, checkout: Path) -> Iterator[str]:
    """Workflow commands. GitHub wants paths from the top of the checkout."""
    for finding in check.findings:
        properties = {
            "file": relative_path(root / finding.file, checkout),
            "title": f"migrate check: {finding.db}",
        }
        properties |= {"line": str(finding.line)} if finding.line else {}
        written = ",".join(
            f"{name}={_data(value).replace(',', '%2C').replace(':', '%3A')}"
            for name, value in properties.items()
        )
        level = "error" if finding.severity == "error" else "warning"
        prefix = "pre-existing: " if finding.severity == "pre-existing" else ""
        yield f"::{level} {written}::{_data(f'{prefix}{finding.message}. {finding.next_step}')}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")
