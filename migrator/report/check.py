"""`check` for a terminal, and as GitHub annotations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from migrator.checks.finding import Finding
from migrator.commands.check import Check
from migrator.report.terminal import EXAMPLES, Line, Painted, first_few, printable, wrapped
from migrator.state.workspace import relative_path
from migrator.support.words import counted, listed

_COLOURS = {"error": "red", "warning": "yellow", "pre-existing": "yellow"}
_NOUNS = {"error": "error", "pre-existing": "pre-existing problem", "warning": "warning"}
# The kinds of finding that list their entries.
WITH_ENTRIES = (
    "regressed",
    "new-file",
    "gated",
    "failing",
    "more-entries",
    "clean-up",
    "lost",
    "hand-edit",
    "unmeasured",
    "no-config",
    "lost-config",
    "repeated",
    "hides-faster",
)
OF_WAITING_WORK = ("pending", "deferred", "unverifiable", "undecided")
# With these, the message says all that a warning has to.
_BRIEF_WARNINGS = (*OF_WAITING_WORK, "left-behind", "failing", "outside", "duplicate-keys")
CHOICES = ("declared-loss", "retirement", "deferral", "scope")
_MOST_ALIKE = 2
_MOST_DBS_NAMED = 16
# Of each level, GitHub keeps no more from one step.
_MOST_ANNOTATIONS = 10


class AlikeFindings(NamedTuple):
    """A finding, and the others of its kind that it stands for."""

    first: Finding
    others: tuple[Finding, ...] = ()

    @property
    def likewise(self) -> str:
        dbs = dict.fromkeys(each.db for each in self.others)
        ids = dict.fromkeys(filter(None, (each.migration for each in self.others)))
        text = f"{len(self.others):,} more like it, on {listed(dbs, _MOST_DBS_NAMED)}"
        if ids.keys() <= {self.first.migration}:
            return f"{text}."
        return f"{text}; of {listed(ids, 2)}."


def groups(findings: Iterable[Finding]) -> list[AlikeFindings]:
    """Many findings of one kind on the DBs show as the first of them."""
    alike: dict[object, list[Finding]] = defaultdict(list)
    for finding in findings:
        is_alone = not finding.db or finding.kind in ("gated", "ill-formed")
        alike[finding if is_alone else (finding.severity, finding.kind)].append(finding)
    found: list[AlikeFindings] = []
    for first, *others in alike.values():
        if len(others) < _MOST_ALIKE:
            found += map(AlikeFindings, [first, *others])
        else:
            found.append(AlikeFindings(first, tuple(others)))
    return found


def check_lines(check: Check, verbose: bool = False) -> Iterator[Line]:
    shown = list(map(AlikeFindings, check.findings)) if verbose else groups(check.findings)
    for group in shown:
        yield from _finding(group.first, verbose)
        if group.others:
            yield from wrapped(group.likewise, "  ")
    for id, block in deferral_blocks(check).items():
        yield from ("", f"# To put off what is left of {id}:", *block.splitlines(), "")
    verdict = Painted("Passed", "green") if check.passed else Painted("Failed", "red")
    hint = " --verbose lists all." if len(shown) < len(check.findings) else ""
    yield [verdict, f": {totals(check)}.{hint}"]


def deferral_blocks(check: Check) -> dict[str, str]:
    return {each.migration or "": each.paste for each in check.findings if each.paste}


def totals(check: Check) -> str:
    parts = [f"{counted(check.checked, 'DB')} checked"]
    if check.untouched:
        parts.append(f"{check.untouched:,} untouched")
    counts = Counter[str](finding.severity for finding in check.findings)
    for severity, noun in _NOUNS.items():
        if counts[severity]:
            parts.append(counted(counts[severity], noun))
    return ", ".join(parts)


def annotations(check: Check, root: Path, checkout: Path) -> Iterator[str]:
    """Workflow commands. GitHub wants paths from the top of the checkout."""
    for level in ("error", "warning"):
        findings = (finding for finding in check.findings if finding.severity == level)
        for group in groups(findings)[:_MOST_ANNOTATIONS]:
            finding = group.first
            properties = [
                _property("file", relative_path(root / finding.file, checkout)),
                _property("title", f"migrate check: {finding.db or finding.kind}"),
            ]
            if finding.line:
                properties.append(_property("line", str(finding.line)))
            text = f"{finding.message}. {finding.next_step}"
            if group.others:
                text += f" {group.likewise}"
            yield f"::{level} {','.join(properties)}::{_data(text)}"


def _finding(finding: Finding, verbose: bool) -> Iterator[Line]:
    if finding.kind in CHOICES:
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
    if finding.kind in WITH_ENTRIES:
        yield from first_few(finding.items, None if verbose else EXAMPLES, "    ", "--verbose")
    yield from wrapped(finding.next_step, "  ")


def _property(name: str, value: str) -> str:
    escaped = _data(value).replace(",", "%2C").replace(":", "%3A")
    return f"{name}={escaped}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")
