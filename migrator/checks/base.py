"""`check --base` for one DB: is anything worse than at the base?"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from attrs import evolve

from migrator.checks.consistency import new_inconsistencies
from migrator.checks.db import db_findings, migration_findings
from migrator.checks.finding import Finding, Severity
from migrator.checks.losses import losses
from migrator.checks.omissions import left_behind, more_entries
from migrator.engine.assessment import Assessment
from migrator.errors import InputError
from migrator.review.comparison import BaseComparison
from migrator.review.weakenings import how_weakened, weakenings
from migrator.rules.graph import MigrationGraph

_LAND_IT_FIRST = (
    "This change also weakens the rules. Put them back, or land the weakening first, "
    "in a PR that changes no DB and no state. To lift a gate, write a `restore` migration."
)
# Each of these says more of a migration than the findings that it replaces.
_REPLACES = {
    "outside": ("outside",),
    "left-behind": ("pending",),
    "deferral-removed": ("pending",),
    "more-entries": ("pending", "left-behind"),
    "new-file": ("pending", "left-behind"),
}


def against_base(comparison: BaseComparison, strict: bool, omission: Severity) -> list[Finding]:
    """`omission` is how bad it is to leave work waiting."""
    findings = _worse(comparison, strict, omission)
    is_changed = comparison.new_events or not comparison.has_same_bytes
    if is_changed and weakenings(comparison):
        findings += _by_the_bases_rules(comparison, findings, omission)
    return findings


def _unless_pre_existing(findings: list[Finding], old: list[Finding]) -> list[Finding]:
    judged = []
    for finding in findings:
        if finding.severity == "error" and any(map(finding.is_within, old)):
            finding = evolve(finding, severity="pre-existing")
        judged.append(finding)
    return judged


def _worse(comparison: BaseComparison, strict: bool, omission: Severity) -> list[Finding]:
    db = comparison.now
    findings_of = migration_findings if comparison.of_gates_alone else db_findings
    findings, assessments = findings_of(db, strict)
    if comparison.base.raw and any(finding.severity == "error" for finding in findings):
        with suppress(InputError):  # A base that cannot be read excuses nothing.
            findings = _unless_pre_existing(findings, findings_of(comparison.base, strict)[0])
    findings = _without_old_work(findings, assessments, comparison)
    findings = _with(findings, left_behind(comparison, assessments, omission))
    try:
        if not comparison.has_same_bytes:
            findings = _with(findings, more_entries(comparison, assessments, omission))
            findings = _with(findings, losses(comparison, strict))
            findings += new_inconsistencies(comparison, strict)
    except InputError as error:
        # The change that mends a corrupt DB has to be able to pass.
        notice = f"{db.name.base}: the base cannot be compared: {error.problem}"
        db.workspace.progress.notice(notice)
    return findings


def _without_old_work(
    findings: list[Finding], assessments: list[Assessment], comparison: BaseComparison
) -> list[Finding]:
    """What waited in the base too is the nightly's to report, unless it can now be applied."""
    old = {each.migration.id for each in assessments if each.state != "verified"}
    old -= comparison.altered
    kept = []
    for finding in findings:
        is_old = finding.migration in old and finding.kind in ("pending", "deferred", "overdue")
        if finding.severity == "error" or not is_old:
            kept.append(finding)
    return kept


def _with(findings: list[Finding], more: Iterable[Finding]) -> list[Finding]:
    added = list(more)
    replaced = {(kind, new.migration) for new in added for kind in _REPLACES.get(new.kind, ())}
    return [*(f for f in findings if (f.kind, f.migration) not in replaced), *added]


def _by_the_bases_rules(
    comparison: BaseComparison, reported: list[Finding], omission: Severity
) -> Iterator[Finding]:
    """A change cannot excuse itself by weakening what judges it."""
    db = comparison.now
    base = comparison.base
    migrations = {migration.id: migration for migration in db.graph}
    for earlier in base.graph:
        if any(how_weakened(earlier, db.graph, db.name)):
            current = migrations.get(earlier.id, earlier)
            migrations[earlier.id] = evolve(earlier, deferrals=current.deferrals)
    memory_bytes = base.settings.memory_bytes or db.settings.memory_bytes
    settings = evolve(base.settings, memory_bytes=memory_bytes)
    as_before = comparison.judged_by(MigrationGraph(migrations.values()), settings)
    errors = [finding for finding in reported if finding.severity == "error"]
    for finding in _worse(as_before, False, omission):
        if finding.severity == "error" and not any(map(finding.is_within, errors)):
            message = f"by the base's rules, {finding.message}"
            yield evolve(
                finding,
                kind="base-rules",
                message=message,
                next_step=_LAND_IT_FIRST,
                can_be_deferred=False,
            )
