"""What `check --base` adds: telling new problems from old ones, and faults that only a change can have."""

from collections.abc import Iterator
from pathlib import Path

from attrs import evolve

from migrator.dbfiles.names import parse_db_name
from migrator.engine.checks.db import db_findings, describe_entry, main_file
from migrator.engine.checks.finding import Finding
from migrator.engine.comparison import BaseComparison
from migrator.engine.context import DbContext, load_migrations
from migrator.errors import InputError
from migrator.state.workspace import Workspace
from migrator.support.words import counted


def against_base(
    comparison: BaseComparison, findings: list[Finding], strict: bool, has_records: bool
) -> list[Finding]:
    if any(finding.severity == "error" for finding in findings):
        old = _base_findings(comparison.base, strict)
        findings = [
            evolve(f, severity="pre-existing")
            if f.severity == "error" and any(map(f.is_within, old))
            else f
            for f in findings
        ]
    if comparison.has_same_bytes or not has_records:
        return findings
    outside = list(_changed_outside(comparison))
    superseded = {(finding.kind, finding.migration) for finding in outside}
    kept = [finding for finding in findings if (finding.kind, finding.migration) not in superseded]
    return [*kept, *outside, *_brought_by_new_files(comparison)]


def _base_findings(base: DbContext, strict: bool) -> list[Finding]:
    """By the base's own migrations. A base that cannot be read excuses nothing."""
    try:
        return (
            db_findings(base.with_graph(load_migrations(base.workspace)), strict)
            if base.raw
            else []
        )
    except InputError:
        return []


def _changed_outside(comparison: BaseComparison) -> Iterator[Finding]:
    db = comparison.now
    try:
        counts, is_refresh = comparison.gated_changes_outside()
    except InputError as error:
        # The change that mends a corrupt DB has to be able to pass.
        db.workspace.progress.notice(
            f"{db.name.base}: the base cannot be compared: {error.problem}"
        )
        return
    mend = "Restore the DB from git, then run `migrate verify` and `migrate apply`."
    for id, count in counts.items():
        yield Finding(
            kind="outside",
            db=db.name.base,
            migration=id,
            severity="warning" if is_refresh else "error",
            message=f"{id}: {counted(count, 'gated entry')} removed outside the tool",
            next_step="They went with a refresh, so no evidence backs that."
            if is_refresh
            else mend,
            file=main_file(db),
        )


def _brought_by_new_files(comparison: BaseComparison) -> Iterator[Finding]:
    db = comparison.now
    for file in db.raw.keys() - comparison.base.raw.keys():
        for migration in db.planner.gates.migrations:
            if gated := [
                c
                for c in db.planner.alone(migration).changes.entries
                if c.file == file and c.action != "added"
            ]:
                yield Finding(
                    kind="new-file",
                    db=db.name.base,
                    migration=migration.id,
                    message=f"the new file {file} brings {counted(len(gated), 'entry')} gated by {migration.id}",
                    next_step=f"On {db.name.machine}, run `migrate verify`, then `migrate apply`.",
                    file=db.workspace.relative(db.files.paths[file]),
                    items=tuple(map(describe_entry, gated)),
                )


def lost_state(
    workspace: Workspace, earlier: Workspace, dbs: list[str] | None
) -> Iterator[Finding]:
    """State only ever grows: a receipt that disagrees must not be made to disappear."""
    for path in sorted(earlier.state.glob("gfx*/*/**/*")):
        relative = path.relative_to(earlier.state)
        db, now = relative.parts[0], workspace.state / relative
        if not path.is_file() or not parse_db_name(db) or (dbs is not None and db not in dbs):
            continue
        if not now.is_file() or _unified(now) != _unified(path):
            fate = "was edited" if now.is_file() else "has disappeared"
            yield Finding(
                kind="lost-state",
                db=db,
                message=f"the committed file {Path(*relative.parts[1:]).as_posix()} {fate}",
                next_step="Restore it from git. `migrate retract` and `migrate revert` undo things on the record.",
                file=workspace.relative(now),
            )


def _unified(path: Path) -> bytes:
    return path.read_bytes().replace(b"\r\n", b"\n")
