"""Running all of `check`'s checks, on the working files or on what a commit would hold."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

from migrator.checks.base import against_base, unless_pre_existing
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
from migrator.review.base import Base, open_base
from migrator.review.comparison import BaseComparison
from migrator.review.notices import Notice, gathered, notices
from migrator.review.typos import NameUsage, name_usage, name_warnings
from migrator.review.weakenings import weakenings
from migrator.state import git
from migrator.state.workspace import Selection, Workspace


class Checked(NamedTuple):
    """How many DBs were checked, and what came of it."""

    dbs: int
    findings: list[Finding]
    warnings: tuple[str, ...] = ()


def check_files(
    workspace: Workspace, selection: Selection, revision: str | None, strict: bool
) -> Checked:
    with nullcontext() if revision is None else open_base(workspace, revision) as base:
        return _check(workspace, selection, base, strict, "error")


def check_commit(
    workspace: Workspace, selection: Selection, revision: str | None, strict: bool
) -> Checked:
    """With nothing staged there is no commit to judge, and HEAD would excuse every problem."""
    tree = git.staged_tree(workspace)
    changed = git.changes_since_head(workspace, tree)
    if not changed:
        return check_files(workspace, selection, revision, strict)
    if not revision and not any(map(workspace.reads, changed)):
        return Checked(0, [])
    if not revision and git.has_revision(workspace, "HEAD"):
        revision = "HEAD"
    with (
        git.workspace_at(workspace, tree, label="staged") as staged,
        nullcontext() if revision is None else open_base(workspace, revision) as base,
    ):
        # Work has to be committed before a GPU machine can verify it.
        checked = _check(staged, selection, base, strict, unless_strict(strict))
        for files in workspace.select(selection):
            is_changed = any(path.resolve() in changed for path in files.paths.values())
            left_out = unstaged_state(workspace, staged, files.name, unless_strict(is_changed))
            checked.findings[:0] = left_out
    return checked


class _DbResult(NamedTuple):
    """One DB's share. A DB that has been deleted has no `usage`."""

    findings: list[Finding]
    usage: NameUsage | None
    notices: Sequence[Notice] = ()


def _check(
    workspace: Workspace, selection: Selection, base: Base | None, strict: bool, omission: Severity
) -> Checked:
    graph = load_migrations(workspace)
    selected = workspace.select(selection)
    dbs = base.with_deleted(selected, workspace, selection) if base else selected
    results = each_db(workspace, dbs, graph, lambda db: _check_db(db, base, strict, omission))
    usages = [result.usage for result in results if result.usage]
    choices = gathered(notice for result in results for notice in result.notices)
    findings = [notice_finding(workspace, notice, strict) for notice in choices]
    findings += with_deferrals([finding for result in results for finding in result.findings])
    findings += placeholder_reasons(workspace, graph)

    def typo_severity(id: str) -> Severity:
        if not base:
            return unless_strict(strict)
        earlier = base.graph.get(id)
        now = graph.get(id)
        return "pre-existing" if earlier and now and earlier.checksum == now.checksum else "error"

    if not selection.is_narrow:  # Or another DB may hold the solver.
        findings += misspelt_solvers(workspace, usages, typo_severity)
    strays = unread_files_findings(workspace, strict)
    if base:
        strays = unless_pre_existing(strays, unread_files_findings(base.workspace, strict))
        findings += lost_state(workspace, base.workspace, [files.name for files in selected])
    return Checked(len(selected), findings + strays, name_warnings(workspace, selection, usages))


def _check_db(db: DbContext, base: Base | None, strict: bool, omission: Severity) -> _DbResult:
    db.prefetch()
    if not base:
        findings, _ = db_findings(db, strict)
        return _DbResult([*findings, *all_inconsistencies(db, strict)], name_usage(db))
    comparison = BaseComparison(db, base)
    if not db.raw:
        return _DbResult(list(losses(comparison, strict)), None, notices(comparison))
    findings = against_base(comparison, strict, omission)
    return _DbResult(findings, name_usage(db), [*notices(comparison), *weakenings(comparison)])
