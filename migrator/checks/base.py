"""What `check --base` adds: telling new problems from old, and those that only a change has."""

from collections.abc import Iterator

from attrs import evolve

from migrator.checks.consistency import new_inconsistencies
from migrator.checks.db import db_findings, main_file
from migrator.checks.finding import Finding, unless_strict
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.review.comparison import BaseComparison
from migrator.review.weakenings import how_weakened
from migrator.support.words import counted

_FORBIDDEN = ("removed", "changed", "config-dropped")


def against_base(
    comparison: BaseComparison, findings: list[Finding], strict: bool
) -> list[Finding]:
    if any(finding.severity == "error" for finding in findings):
        findings = unless_pre_existing(findings, _base_findings(comparison.base, strict))
    if comparison.has_same_bytes:
        return findings
    findings = [*findings, *_brought_by_new_files(comparison)]
    try:
        outside = list(_changed_outside(comparison, strict))
        added = [
            *_broken_gates(comparison, findings, strict),
            *new_inconsistencies(comparison, strict),
        ]
    except InputError as error:
        # The change that mends a corrupt DB has to be able to pass.
        db = comparison.now
        db.workspace.progress.notice(
            f"{db.name.base}: the base cannot be compared: {error.problem}"
        )
        return findings
    superseded = {(finding.kind, finding.migration) for finding in outside}
    kept = [finding for finding in findings if (finding.kind, finding.migration) not in superseded]
    return [*kept, *outside, *added]


def unless_pre_existing(findings: list[Finding], old: list[Finding]) -> list[Finding]:
    judged = []
    for finding in findings:
        if finding.severity == "error" and any(map(finding.is_within, old)):
            finding = evolve(finding, severity="pre-existing")
        judged.append(finding)
    return judged


def _base_findings(base: DbContext, strict: bool) -> list[Finding]:
    """A base that cannot be read excuses nothing."""
    if not base.raw:
        return []
    try:
        return db_findings(base, strict)
    except InputError:
        return []


def _changed_outside(comparison: BaseComparison, strict: bool) -> Iterator[Finding]:
    db = comparison.now
    outside = comparison.outside_changes()
    about = Finding(
        kind="outside",
        db=db.name.base,
        message="",
        next_step="Restore the DB from git, then run `migrate verify` and `migrate apply`.",
        file=main_file(db),
    )
    for id, count in outside.gated.items():
        message = f"{id}: {counted(count, 'gated entry')} removed outside the tool"
        finding = evolve(about, migration=id, message=message)
        if outside.is_refresh:
            next_step = "They went with a refresh, so no evidence backs that."
            finding = evolve(finding, severity="warning", next_step=next_step)
        yield finding
    if outside.others:
        count_text = counted(len(outside.others), "entry")
        yield evolve(
            about,
            kind="hand-edit",
            severity=unless_strict(strict),
            message=f"{count_text} removed or edited outside the tool, with no new measurement",
            next_step="Restore the DB from git, and say that in a migration: `migrate new`.",
            items=tuple(map(str, outside.others)),
        )


def _broken_gates(
    comparison: BaseComparison, findings: list[Finding], strict: bool
) -> Iterator[Finding]:
    """Entries that the base's gates forbid, let in by a change that also weakens those gates."""
    db = comparison.now
    base = comparison.base
    has_other_memory = db.settings.memory_bytes != base.settings.memory_bytes
    reported = {item for f in findings if f.kind == "regressed" for item in f.items}
    as_before = db.with_rules(base.graph, base.settings)
    for gate in base.graph:
        if not gate.covers(db.name):
            continue
        if not has_other_memory and not any(how_weakened(gate, db.graph, db.name)):
            continue
        matches = {str(change.name) for change in as_before.planner.plan(gate).changes.entries}
        matches -= reported
        matches -= {str(change.name) for change in base.planner.plan(gate).changes.entries}
        if not matches:
            continue
        count = counted(len(matches), "new entry")
        yield Finding(
            kind="regressed",
            db=db.name.base,
            migration=gate.id,
            severity=unless_strict(strict or base.ledger.has_had(gate)),
            message=f"{gate.id}, as the base has it, matches {count}",
            next_step="Put it and its settings back. To lift a gate, write a `restore` migration.",
            file=main_file(db),
            items=tuple(sorted(matches)),
        )


def _brought_by_new_files(comparison: BaseComparison) -> Iterator[Finding]:
    db = comparison.now
    for file in sorted(db.raw.keys() - comparison.base.raw.keys()):
        for migration in db.planner.migrations:
            changes = db.planner.plan(migration).changes.entries
            gated = [c.name for c in changes if c.file == file and c.action in _FORBIDDEN]
            if not gated:
                continue
            count = counted(len(gated), "entry")
            yield Finding(
                kind="new-file",
                db=db.name.base,
                migration=migration.id,
                message=f"the new file {file} brings {count} gated by {migration.id}",
                next_step=f"On {db.name.machine}, run `migrate verify`, then `migrate apply`.",
                file=db.workspace.relative(db.files.paths[file]),
                items=tuple(map(str, gated)),
            )
