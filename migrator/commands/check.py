"""`check`: the CI gate. It derives everything again, and reads no cache."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from attrs import frozen

from migrator.engine.checks.base import against_base, lost_state
from migrator.engine.checks.db import db_findings
from migrator.engine.checks.finding import Finding
from migrator.engine.checks.user_db import check_user_dbs
from migrator.engine.comparison import BaseComparison
from migrator.engine.context import DbContext, each_db
from migrator.engine.migrations import load_migrations
from migrator.engine.name_usage import name_usage
from migrator.engine.name_warnings import NameUsage, name_warnings
from migrator.state.git import workspace_at
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.reading import StrPath


@frozen
class Check:
    """The result of `check`. `checked` counts the DBs."""

    checked: int
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


def check(
    workspace: Workspace,
    selection: Selection = NO_SELECTION,
    *,
    base: str | None = None,
    strict: bool = False,
    user_dbs: Sequence[StrPath] = (),
) -> Check:
    """With `base`, only what is new since that revision fails. With `strict`, unfinished work does.

    With `user_dbs`, it checks those files or folders in place of the workspace's DBs.
    """
    graph = load_migrations(workspace)
    if user_dbs:
        count, findings = check_user_dbs(workspace, graph, [Path(path) for path in user_dbs])
        return Check(count, tuple(findings), ())
    selected = workspace.select(selection)
    with nullcontext() if base is None else workspace_at(workspace, base) as earlier:
        results = each_db(workspace, selected, graph, lambda db: _check_db(db, earlier, strict))
        findings = [finding for found, _ in results for finding in found]
        if earlier:
            only = [files.name.base for files in selected] if selection.is_narrow else None
            findings += lost_state(workspace, earlier, only)
    usages = [usage for _, usage in results if usage]
    return Check(len(selected), tuple(findings), name_warnings(workspace, selection, usages))


def _check_db(
    db: DbContext, earlier: Workspace | None, strict: bool
) -> tuple[list[Finding], NameUsage | None]:
    db.prefetch()
    comparison = None
    if earlier:
        comparison = BaseComparison(db, earlier)
        db.ledger.proposed = {event.id for event in comparison.new_events}
    findings = db_findings(db, strict)
    has_records = all(finding.kind != "record" for finding in findings)
    if comparison:
        findings = against_base(comparison, findings, strict, has_records)
    return findings, name_usage(db) if has_records else None
