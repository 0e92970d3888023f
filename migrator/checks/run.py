"""Running all of `check`'s checks, on the working files or on what a commit would hold."""

from contextlib import suppress
from typing import NamedTuple

from attrs import evolve, frozen

from migrator.checks.base import against_base
from migrator.checks.consistency import all_inconsistencies
from migrator.checks.db import db_findings
from migrator.checks.finding import Finding, Severity, unless_strict
from migrator.checks.losses import losses
from migrator.checks.omissions import with_deferrals
from migrator.checks.workspace import (
    lost_state,
    misspelt_solvers,
    notice_finding,
    placeholder_reasons,
    unread_files_findings,
    unstaged_state,
)
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.errors import InputError
from migrator.review.base import Base, open_base
from migrator.review.changes import Changes, DbChange, changes_since, db_change
from migrator.review.comparison import BaseComparison
from migrator.review.notices import Notice, gathered, notices
from migrator.review.touched import is_touched, may_match
from migrator.review.typos import NameUsage, name_usage, name_warnings
from migrator.review.weakenings import weakenings
from migrator.state import git
from migrator.state.revision import workspace_at
from migrator.state.workspace import Selection, Workspace


@frozen
class Check:
    """The result of `check`.

    `checked` counts the DBs, and `untouched` those that were passed over, since the change has no
    bearing on them. `changes` are there if they were asked for, and there is a base.
    """

    checked: int
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...]
    untouched: int = 0
    changes: Changes | None = None

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


class CheckOptions(NamedTuple):
    """`omission` is how bad it is to leave work waiting."""

    selection: Selection
    strict: bool
    with_changes: bool
    omission: Severity = "error"


def check_files(workspace: Workspace, revision: str | None, options: CheckOptions) -> Check:
    if revision is None:
        return _audit(workspace, options)
    with open_base(workspace, revision) as base:
        return _gate(workspace, base, options)


def check_commit(workspace: Workspace, revision: str | None, options: CheckOptions) -> Check:
    """With nothing staged there is no commit to judge, and HEAD would excuse every problem."""
    tree = git.staged_tree(workspace)
    changed = git.changes_since_head(workspace, tree)
    if not changed:
        return check_files(workspace, revision, options)
    if not revision and not any(map(workspace.reads, changed)):
        return Check(0, (), ())
    revision = revision or (git.head_commit(workspace) and "HEAD")
    # Work has to be committed before a GPU machine can verify it.
    options = options._replace(omission=unless_strict(options.strict))
    left_out: list[Finding] = []
    with workspace_at(workspace, tree, label="staged") as staged:
        if revision:
            with open_base(workspace, revision, staged) as base:
                checked = _gate(staged, base, options)
        else:
            checked = _audit(staged, options)
        for files in workspace.select(options.selection):
            is_changed = any(path.resolve() in changed for path in files.paths.values())
            left_out += unstaged_state(workspace, staged, files.name, unless_strict(is_changed))
    return evolve(checked, findings=(*left_out, *checked.findings))


def _audit(workspace: Workspace, options: CheckOptions) -> Check:
    selection, strict, *_ = options

    def audit(db: DbContext) -> tuple[list[Finding], NameUsage]:
        findings, _ = db_findings(db, strict)
        return [*findings, *all_inconsistencies(db, strict)], name_usage(db)

    graph = load_migrations(workspace)
    results = each_db(workspace, workspace.select(selection), graph, audit)
    usages = [usage for _, usage in results]
    findings = with_deferrals([finding for own, _ in results for finding in own])
    findings += placeholder_reasons(workspace, graph)
    findings += misspelt_solvers(workspace, selection, usages, unless_strict(strict))
    findings += unread_files_findings(workspace, strict)
    return Check(len(results), tuple(findings), name_warnings(workspace, selection, usages))


class _DbResult(NamedTuple):
    """One DB's share of the gate. A DB that has been deleted has no `usage`."""

    findings: list[Finding]
    notices: list[Notice]
    usage: NameUsage | None
    change: DbChange | None


def _gate(workspace: Workspace, base: Base, options: CheckOptions) -> Check:
    selection, strict, *_ = options
    graph = load_migrations(workspace)
    dbs = base.with_deleted(workspace.select(selection), workspace, selection)
    touched = [files for files in dbs if is_touched(files.name, workspace, graph, base)]
    shares = each_db(workspace, touched, graph, lambda db: _gate_db(db, base, options))
    results = list(filter(None, shares))
    usages = [result.usage for result in results if result.usage]
    choices = gathered(notice for result in results for notice in result.notices)
    findings = [notice_finding(workspace, notice, strict) for notice in choices]
    findings += with_deferrals([finding for result in results for finding in result.findings])
    findings += placeholder_reasons(workspace, graph, base.graph)
    findings += misspelt_solvers(workspace, selection, usages, "error")
    old_strays = list(unread_files_findings(base.workspace, strict))
    for stray in unread_files_findings(workspace, strict):
        if not any(map(stray.is_within, old_strays)):
            findings.append(stray)
    present = [files.name for files in touched if files.paths]
    findings += lost_state(workspace, base.workspace, present)
    changes = None
    if options.with_changes:
        changes = changes_since(base, graph, [each.change for each in results if each.change])
    warnings = name_warnings(workspace, selection, usages)
    return Check(len(results), tuple(findings), warnings, len(dbs) - len(results), changes)


def _gate_db(db: DbContext, base: Base, options: CheckOptions) -> _DbResult | None:
    """None if the change turns out to have no bearing on it."""
    comparison = BaseComparison(db, base)
    if comparison.of_gates_alone and not may_match(comparison.now):
        return None
    if db.raw:
        findings = against_base(comparison, options.strict, options.omission)
        choices = [*notices(comparison), *weakenings(comparison)]
        usage = _new_names(db, base, comparison.altered)
    else:
        findings = list(losses(comparison, options.strict))
        choices = notices(comparison)
        usage = None
    change = None
    if options.with_changes:
        with suppress(InputError):  # `against_base` has said that the base cannot be compared.
            change = db_change(comparison, watch_thresholds=True)
    return _DbResult(findings, choices, usage, change)


def _new_names(db: DbContext, base: Base, altered: set[str]) -> NameUsage:
    """What the base had is not the change's to answer for."""
    usage = name_usage(db)
    absent = {m.id: usage.absent[m.id] for m in db.graph if not base.has_rule(m)}
    patterns = {id: own for id, own in usage.patterns.items() if id in altered}
    file_warnings = () if db.name in base.untouched else usage.file_warnings
    return evolve(usage, absent=absent, patterns=patterns, file_warnings=file_warnings)
