"""What `check --base` adds: telling new problems from old, and those that only a change has."""

from collections.abc import Iterator
from pathlib import Path

from attrs import evolve

from migrator.dbfiles.names import parse_db_name
from migrator.engine.checks.db import db_findings, main_file
from migrator.engine.checks.finding import Finding
from migrator.engine.comparison import BaseComparison
from migrator.engine.context import DbContext
from migrator.engine.migrations import load_migrations
from migrator.errors import InputError
from migrator.state.workspace import Workspace
from migrator.support.words import counted

_RESTORE_STATE = (
    "Restore it from git. `migrate retract` and `migrate revert` undo things on the record."
)


def against_base(
    comparison: BaseComparison, findings: list[Finding], strict: bool, has_records: bool
) -> list[Finding]:
    if any(finding.severity == "error" for finding in findings):
        old = _base_findings(comparison.base, strict)
        findings = [_unless_pre_existing(finding, old) for finding in findings]
    if comparison.has_same_bytes or not has_records:
        return findings
    outside = list(_changed_outside(comparison))
    superseded = {(finding.kind, finding.migration) for finding in outside}
    kept = [finding for finding in findings if (finding.kind, finding.migration) not in superseded]
    return [*kept, *outside, *_brought_by_new_files(comparison)]


def lost_state(
    workspace: Workspace, earlier: Workspace, dbs: list[str] | None
) -> Iterator[Finding]:
    """State only ever grows: a receipt that disagrees must not be made to disappear."""
    for path in sorted(earlier.state.glob("gfx*/*/**/*")):
        db, *within = path.relative_to(earlier.state).parts
        if not path.is_file() or not parse_db_name(db):
            continue
        if dbs is not None and db not in dbs:
            continue
        now = workspace.state.joinpath(db, *within)
        if not now.is_file():
            fate = "has disappeared"
        elif _with_lf(now) != _with_lf(path):
            fate = "was edited"
        else:
            continue
        yield Finding(
            kind="lost-state",
            db=db,
            message=f"the committed file {'/'.join(within)} {fate}",
            next_step=_RESTORE_STATE,
            file=workspace.relative(now),
        )


def _base_findings(base: DbContext, strict: bool) -> list[Finding]:
    """By the base's own migrations. A base that cannot be read excuses nothing."""
    if not base.raw:
        return []
    try:
        return db_findings(base.with_graph(load_migrations(base.workspace)), strict)
    except InputError:
        return []


def _unless_pre_existing(finding: Finding, old: list[Finding]) -> Finding:
    if finding.severity == "error" and any(map(finding.is_within, old)):
        return evolve(finding, severity="pre-existing")
    return finding


def _changed_outside(comparison: BaseComparison) -> Iterator[Finding]:
    db = comparison.now
    try:
        outside = comparison.outside_changes()
    except InputError as error:
        # The change that mends a corrupt DB has to be able to pass.
        notice = f"{db.name.base}: the base cannot be compared: {error.problem}"
        db.workspace.progress.notice(notice)
        return
    for id, count in outside.gated.items():
        finding = Finding(
            kind="outside",
            db=db.name.base,
            migration=id,
            message=f"{id}: {counted(count, 'gated entry')} removed outside the tool",
            next_step="Restore the DB from git, then run `migrate verify` and `migrate apply`.",
            file=main_file(db),
        )
        if outside.is_refresh:
            next_step = "They went with a refresh, so no evidence backs that."
            finding = evolve(finding, severity="warning", next_step=next_step)
        yield finding


def _brought_by_new_files(comparison: BaseComparison) -> Iterator[Finding]:
    db = comparison.now
    for file in sorted(db.raw.keys() - comparison.base.raw.keys()):
        for migration in db.planner.migrations:
            changes = db.planner.plan(migration).changes.entries
            gated = [c.name for c in changes if c.file == file and c.action != "added"]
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


def _with_lf(path: Path) -> bytes:
    return path.read_bytes().replace(b"\r\n", b"\n")
