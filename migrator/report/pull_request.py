"""A PR's report in Markdown: the verdict, what needs a person, and then what the PR does."""

from collections.abc import Iterator

from migrator.commands.check import Check
from migrator.report.check import (
    CHOICES,
    OF_WAITING_WORK,
    WITH_ENTRIES,
    AlikeFindings,
    deferral_blocks,
    groups,
    totals,
)
from migrator.report.delta import ratio
from migrator.report.markdown import Section, bullets, code, fenced, fit, prose
from migrator.report.pull_request_details import detail_sections, marked_succession, worst_shapes
from migrator.review.changes import Changes
from migrator.review.outside import NOISE
from migrator.support.words import counted

# GitHub takes 65,536 characters. This leaves the author room for a few words.
_LIMIT = 60_000
_EXAMPLES = 3
# By this, a workflow can spare an unrelated PR a comment.
_UNTOUCHED = "<!-- migrate: untouched -->"


def report(check: Check, with_verdict: bool = True, all_entries: bool = False) -> str:
    changes = check.changes
    opening = []
    if with_verdict:
        opening.append(f"**{'Passed' if check.passed else 'Failed'}**: {totals(check)}.")
    if changes:
        opening.append(_headline(check, changes))
    failures = groups(each for each in check.findings if each.severity == "error")
    blocks = [
        f"To put off what is left of {code(id)}:\n\n{fenced(block, 'toml')}"
        for id, block in deferral_blocks(check).items()
    ]
    sections = [
        bullets("### Failures", list(map(_failure, failures))),
        Section("", blocks, len(blocks)),
        bullets("### Needs attention", list(_attention(check))),
    ]
    if changes:
        sections += detail_sections(changes, all_entries)
    return fit(f"## MIOpen DB changes\n\n{' '.join(opening)}\n", sections, _LIMIT)


def _headline(check: Check, changes: Changes) -> str:
    since = f"Since {code(changes.base)}"
    if not (check.checked or check.findings or changes.migrations):
        return f"{since}, nothing has changed that bears on a DB. {_UNTOUCHED}"
    deeds = []
    if new := sum(note.is_new for note in changes.migrations):
        deeds.append(f"adds {counted(new, 'migration')}")
    if changes.dbs:
        deeds.append(f"changes {counted(len(changes.dbs), 'DB')}")
    planned = changes.planned.values()
    if waiting := sum(any(cause.is_due for cause in causes) for causes in planned):
        deeds.append(f"has work waiting on {counted(waiting, 'DB')}")
    return f"{since}, this {' and '.join(deeds) or 'changes no entry'}."


def _failure(group: AlikeFindings) -> str:
    finding = group.first
    text = f"{_said(group)} {prose(finding.next_step)}"
    if finding.kind in WITH_ENTRIES:
        text += "".join(f"\n  - {code(item)}" for item in finding.items[:_EXAMPLES])
    return text


def _said(group: AlikeFindings) -> str:
    finding = group.first
    text = prose(f"{finding.message.removesuffix('.')}.")
    if finding.kind in CHOICES or finding.kind == "weakened":
        text = f"**{finding.kind.replace('-', ' ').capitalize()}**: {text}"
    else:
        text = f"{code(finding.db or finding.file)}: {text}"
    return f"{text} {prose(group.likewise)}" if group.others else text


def _attention(check: Check) -> Iterator[str]:
    planned = check.changes.planned if check.changes else {}
    warnings = []
    for finding in check.findings:
        has_a_row = any(c.migration == finding.migration for c in planned.get(finding.db, ()))
        if finding.severity == "warning" and not (has_a_row and finding.kind in OF_WAITING_WORK):
            warnings.append(finding)
    yield from map(_said, groups(warnings))
    yield from map(prose, check.warnings)
    if check.changes:
        yield from _costs(check.changes)


def _costs(changes: Changes) -> Iterator[str]:
    for db, lost in worst_shapes(changes)[:1]:
        if (lost.slowdown or 0) > NOISE:
            where = f"in {code(db)}, on {code(lost.key)}"
            yield f"**Worst slowdown: {ratio(lost.slowdown)}**, {where}: {marked_succession(lost)}."
    emptied = sum(cause.emptied for causes in changes.planned.values() for cause in causes)
    emptied += sum(cause.emptied for delta in changes.dbs for cause in delta.causes)
    if emptied:
        yield f"**{counted(emptied, 'shape')} left with no entry**: MIOpen will search at run time."
