"""`check`'s findings on the workspace as a whole."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from migrator.checks.finding import Finding, Severity, unless_strict
from migrator.dbfiles.names import DbName
from migrator.review.notices import Notice
from migrator.review.typos import NameUsage, absent_names
from migrator.review.unread_files import unread_files
from migrator.rules.graph import MigrationGraph
from migrator.rules.migration import Migration
from migrator.state.workspace import CONFIG_NAME, Selection, Workspace
from migrator.support.words import counted

_RESTORE_STATE = (
    "Restore it from git. `migrate retract` and `migrate revert` undo things on the record."
)


def unread_files_findings(workspace: Workspace, strict: bool) -> Iterator[Finding]:
    for error in unread_files(workspace):
        file = workspace.relative(error.file)
        yield Finding(
            kind="passed-over",
            severity=unless_strict(strict),
            message=error.problem,
            next_step=error.next_step,
            file=file,
            items=(file,),
        )


def placeholder_reasons(
    workspace: Workspace, graph: MigrationGraph, base: Iterable[Migration] = ()
) -> Iterator[Finding]:
    old = {migration.id for migration in base if migration.has_placeholder_reason}
    for migration in graph:
        if migration.has_placeholder_reason and migration.id not in old:
            next_step = "Say in `reason` why it is needed. That changes no checksum."
            error = migration.error("reason", "its reason is still a draft's", next_step)
            yield Finding(
                kind="placeholder",
                migration=migration.id,
                severity="warning",
                message=f"{migration.id}: its reason is still the draft's placeholder",
                next_step=next_step,
                file=workspace.relative(migration.path),
                line=error.line,
            )


def notice_finding(workspace: Workspace, notice: Notice, strict: bool) -> Finding:
    """Only a weakening fails `--strict`."""
    is_weakening = notice.kind == "weakened"
    put_back = "Put it back. If it is meant, have it reviewed as a change of its own."
    return Finding(
        kind=notice.kind,
        severity=unless_strict(strict and is_weakening),
        message=str(notice),
        next_step=put_back if is_weakening else "Have a reviewer agree to that.",
        file=workspace.relative(notice.file),
        items=notice.dbs,
    )


def misspelt_solvers(
    workspace: Workspace, selection: Selection, usages: Sequence[NameUsage], severity: Severity
) -> Iterator[Finding]:
    """Such a migration matches nothing, and would pass for a clean DB."""
    if selection.is_narrow:  # Another DB may hold the solver.
        return
    for id, names in absent_names(usages, with_keys=False):
        yield Finding(
            kind="unknown-solver",
            migration=id,
            severity=severity,
            message=f"{id} names a solver that no DB holds and migrator does not know: {names}",
            next_step=f"Correct the name, or list it under [solvers] in {CONFIG_NAME}.",
            file=workspace.relative(workspace.migrations / f"{id}.toml"),
        )


def lost_state(
    workspace: Workspace, earlier: Workspace, dbs: Sequence[DbName]
) -> Iterator[Finding]:
    """State only ever grows: a receipt that disagrees must not be made to disappear."""
    for db in dbs:
        present = _state_files(workspace, db)
        for name, path in _state_files(earlier, db).items():
            if name not in present:
                fate = "has disappeared"
            elif _with_lf(present[name]) != _with_lf(path):
                fate = "was edited"
            else:
                continue
            yield Finding(
                kind="lost-state",
                db=db.base,
                message=f"the committed file {name} {fate}",
                next_step=_RESTORE_STATE,
                file=workspace.relative(workspace.state / path.relative_to(earlier.state)),
            )


def unstaged_state(
    workspace: Workspace, staged: Workspace, db: DbName, severity: Severity
) -> Iterator[Finding]:
    """`git commit -a` takes a DB's new files, and none of the new ones that account for them."""
    left_out = _state_files(workspace, db).keys() - _state_files(staged, db).keys()
    if left_out:
        folder = workspace.relative(workspace.state)
        yield Finding(
            kind="unstaged",
            db=db.base,
            severity=severity,
            message=f"the commit leaves out {counted(len(left_out), 'file')} of its state",
            next_step=f"Run `git add {shlex.quote(folder)}`.",
            file=folder,
            items=tuple(sorted(left_out)),
        )


def _state_files(workspace: Workspace, db: DbName) -> dict[str, Path]:
    """By their place in the DB's state folder, under whichever name."""
    files = {}
    for folder in workspace.state_folders(db):
        for path in sorted(folder.glob("*/**/[!.]*")):
            if path.is_file():
                files[path.relative_to(folder).as_posix()] = path
    return files


def _with_lf(path: Path) -> bytes:
    return path.read_bytes().replace(b"\r\n", b"\n")
