"""`new`: scaffold a migration, or draft one from a log, a user's DBs or an earlier revision."""

from collections.abc import Sequence
from pathlib import Path

from attrs import Factory, frozen

from migrator.engine.drafting import imports
from migrator.engine.drafting.triage import Triage, triage_log
from migrator.engine.drafting.writer import SCAFFOLD, draft_text, require_title, write_migration
from migrator.errors import InputError
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.reading import StrPath


@frozen
class NewMigration:
    """The result of `new`. `path` is None if there was nothing to draft.

    `explained`, `drafted` and `not_droppable` are a log's failures. `imported` and
    `imported_configs` count what an import holds, and `left_out` what it does not, by the reason.
    """

    path: str | None
    explained: dict[str, int] = Factory(dict)
    drafted: int = 0
    not_droppable: tuple[str, ...] = ()
    imported: int | None = None
    imported_configs: int = 0
    left_out: dict[str, int] = Factory(dict)


def new(
    workspace: Workspace,
    title: str,
    selection: Selection = NO_SELECTION,
    *,
    from_log: StrPath | None = None,
    sweeping: bool = False,
    from_user_db: StrPath | None = None,
    from_rev: str | None = None,
    solvers: Sequence[str] = (),
    when: str | None = None,
) -> NewMigration:
    """A log only drafts a migration, and is never evidence.

    `selection` names the DB if the log does not. `sweeping` allows a list to take much of a solver.
    `from_user_db` and `from_rev` draft an import, which `solvers` and `when` narrow.
    """
    require_title(title)
    if sum(source is not None for source in (from_log, from_user_db, from_rev)) > 1:
        problem = "--from-log, --from-user-db and --from-rev exclude each other"
        raise InputError(problem, "Give one of them.")
    if sweeping and from_log is None:
        raise InputError("--sweeping goes with --from-log", "Add the log, or leave --sweeping out.")
    selector = imports.selector_of([solvers] if isinstance(solvers, str) else solvers, when)
    if from_user_db is not None:
        draft = imports.from_user_dbs(workspace, Path(from_user_db), selection, selector)
        return _import(workspace, title, draft, "a user DB")
    if from_rev is not None:
        draft = imports.from_revision(workspace, from_rev, selection, selector)
        return _import(workspace, title, draft, f"revision {from_rev}")
    if selector.meaning():
        problem = "--solver and --when narrow an import"
        raise InputError(problem, "Add --from-user-db or --from-rev, or leave them out.")
    if from_log is not None:
        return _repair(workspace, title, triage_log(workspace, Path(from_log), selection, sweeping))
    return NewMigration(write_migration(workspace, title, SCAFFOLD))


def _repair(workspace: Workspace, title: str, triage: Triage) -> NewMigration:
    path = None
    if triage.unexplained:
        path = write_migration(workspace, title, draft_text(triage))
    return NewMigration(
        path=path,
        explained=dict(sorted(triage.explained.items())),
        drafted=sum(map(len, triage.unexplained.values())),
        not_droppable=tuple(triage.not_droppable),
    )


def _import(
    workspace: Workspace, title: str, draft: imports.ImportDraft, source: str
) -> NewMigration:
    return NewMigration(
        path=imports.write_import(workspace, title, draft, source) if draft.files else None,
        imported=draft.count(in_find_files=True),
        imported_configs=draft.count(in_find_files=False),
        left_out=dict(+draft.left_out),
    )
