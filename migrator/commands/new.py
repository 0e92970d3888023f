"""`new`: scaffold a migration, or draft one from a failing DBSync log."""

from pathlib import Path

from attrs import Factory, frozen

from migrator.engine.drafting.triage import triage_log
from migrator.engine.drafting.writer import SCAFFOLD, draft_text, write_migration
from migrator.errors import InputError
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.reading import StrPath


@frozen
class NewMigration:
    """The result of `new`.

    `path` is None if a log left nothing to draft. The other fields count a log's failing entries.
    """

    path: str | None
    explained: dict[str, int] = Factory(dict)
    drafted: int = 0
    not_droppable: tuple[str, ...] = ()


def new(
    workspace: Workspace,
    title: str,
    selection: Selection = NO_SELECTION,
    *,
    from_log: StrPath | None = None,
    sweeping: bool = False,
) -> NewMigration:
    """A log only drafts a migration, and is never evidence.

    `selection` names the DB if the log does not. `sweeping` allows a list to take much of a solver.
    """
    if not title.strip():
        raise InputError("the title is empty", "Say in a few words what the gate is.")
    if from_log is None:
        if sweeping:
            raise InputError(
                "--sweeping goes with --from-log", "Add the log, or leave --sweeping out."
            )
        return NewMigration(write_migration(workspace, title, SCAFFOLD))
    triage = triage_log(workspace, Path(from_log), selection, sweeping)
    path = None
    if triage.unexplained:
        path = write_migration(workspace, title, draft_text(triage))
    return NewMigration(
        path=path,
        explained=dict(sorted(triage.explained.items())),
        drafted=sum(map(len, triage.unexplained.values())),
        not_droppable=tuple(triage.not_droppable),
    )
