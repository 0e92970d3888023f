"""Running all of `check`'s checks, on the working files or on what a commit would hold."""

from contextlib import nullcontext
from typing import NamedTuple

from migrator.checks.base import against_base, unless_pre_existing
from migrator.checks.consistency import all_inconsistencies
from migrator.checks.db import db_findings
from migrator.checks.finding import Finding, unless_strict
from migrator.checks.workspace import (
    lost_state,
    placeholder_reasons,
    unread_files_findings,
    unstaged_state,
    weakening_finding,
)
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.review.base import Base, open_base
from migrator.review.comparison import BaseComparison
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
        return _check(workspace, selection, base, strict)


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
        checked = _check(staged, selection, base, strict)
        for files in workspace.select(selection):
            is_changed = any(path.resolve() in changed for path in files.paths.values())
            left_out = unstaged_state(workspace, staged, files.name, unless_strict(is_changed))
            checked.findings[:0] = left_out
    return checked


def _check(workspace: Workspace, selection: Selection, base: Base | None, strict: bool) -> Checked:
    graph = load_migrations(workspace)
    selected = workspace.select(selection)
    results = each_db(workspace, selected, graph, lambda db: _check_db(db, base, strict))
    findings = [finding for found, _ in results for finding in found]
    findings += placeholder_reasons(workspace, graph)
    strays = unread_files_findings(workspace, strict)
    if base:
        strays = unless_pre_existing(strays, unread_files_findings(base.workspace, strict))
        findings += lost_state(workspace, base.workspace, [files.name for files in selected])
        compared = base.with_deleted(selected, workspace, selection)
        for weakening in weakenings(base, workspace, graph, compared):
            findings.append(weakening_finding(workspace, weakening, strict))
    warnings = name_warnings(workspace, selection, [usage for _, usage in results])
    return Checked(len(selected), findings + strays, warnings)


def _check_db(db: DbContext, base: Base | None, strict: bool) -> tuple[list[Finding], NameUsage]:
    db.prefetch()
    if base:
        comparison = BaseComparison(db, base)
        findings = against_base(comparison, db_findings(db, strict), strict)
    else:
        findings = [*db_findings(db, strict), *all_inconsistencies(db, strict)]
    return findings, name_usage(db)
