"""What `check --base` adds: telling new problems from old, and those that only a change has."""

from collections.abc import Iterator

from attrs import evolve

from migrator.checks.consistency import new_inconsistencies
from migrator.checks.db import db_findings
from migrator.checks.finding import Finding, finding_on, unless_strict
from migrator.engine import next_step
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.evidence.methods.registry import METHODS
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
    for id, count in outside.gated.items():
        message = f"{id}: {counted(count, 'gated entry')} removed outside the tool"
        if outside.is_refresh:
            step = "They went with a refresh, so no evidence backs that."
            yield finding_on(db, "outside", message, step, "warning", migration=id)
        else:
            step = "Restore the DB from git, then run `migrate verify` and `migrate apply`."
            yield finding_on(db, "outside", message, step, migration=id)
    if entries := outside.others:
        count_text = counted(len(entries), "entry")
        message = f"{count_text} removed or edited outside the tool, with no new measurement"
        step = "Restore the DB from git, and say that in a migration: `migrate new`."
        yield finding_on(db, "hand-edit", message, step, unless_strict(strict), items=entries)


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
        message = f"{gate.id}, as the base has it, matches {counted(len(matches), 'new entry')}"
        step = "Put it and its settings back. To lift a gate, write a `restore` migration."
        severity = unless_strict(strict or base.ledger.has_had(gate))
        items = sorted(matches)
        yield finding_on(db, "regressed", message, step, severity, migration=gate.id, items=items)


def _brought_by_new_files(comparison: BaseComparison) -> Iterator[Finding]:
    db = comparison.now
    for file in sorted(db.raw.keys() - comparison.base.raw.keys()):
        for migration in db.planner.migrations:
            changes = db.planner.plan(migration).changes.entries
            gated = [c.name for c in changes if c.file == file and c.action in _FORBIDDEN]
            if not gated:
                continue
            id = migration.id
            message = f"the new file {file} brings {counted(len(gated), 'entry')} gated by {id}"
            step = next_step.verify(db.name, METHODS[migration.evidence].command).text
            path = db.workspace.relative(db.files.paths[file])
            yield finding_on(db, "new-file", message, step, migration=id, items=gated, file=path)
