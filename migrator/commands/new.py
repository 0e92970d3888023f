"""`new`: scaffold a migration, or draft one from a log, a user's DBs or an earlier revision."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from attrs import Factory, frozen

from migrator.dbfiles.names import DbName
from migrator.drafting import imports
from migrator.drafting.log_failures import failures_by_db
from migrator.drafting.repair import DraftOptions, draft_repair, opening_in_turn
from migrator.drafting.scope import DraftedRule
from migrator.drafting.tested import Tested
from migrator.drafting.writer import require_title, scaffold, write_migration
from migrator.errors import InputError
from migrator.evidence.failures import Failure
from migrator.review.query import selector_of
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.arguments import several
from migrator.support.reading import StrPath


@frozen
class NewMigration:
    """The result of `new`. `path` is None if there was nothing to draft.

    `explained`, `drafted` and `not_droppable` are a log's failures. `passing` counts the entries
    that an explaining migration removes and that did not fail. `rules` match some of the drafted
    ones, and the rest are listed. `imported` and `imported_configs` count what an import holds, and
    `left_out` what it does not, by the reason. `unsound` says for which failures nothing was
    drafted, since the build may be broken. `kept` are the shapes that several user DBs hold.
    """

    path: str | None
    explained: dict[str, int] = Factory(dict)
    drafted: int = 0
    not_droppable: tuple[str, ...] = ()
    imported: int | None = None
    imported_configs: int = 0
    left_out: dict[str, int] = Factory(dict)
    passing: dict[str, int] = Factory(dict)
    rules: tuple[DraftedRule, ...] = ()
    listed: int = 0
    unsound: tuple[str, ...] = ()
    kept: tuple[imports.KeptTuning, ...] = ()


def new(
    workspace: Workspace,
    title: str,
    selection: Selection = NO_SELECTION,
    *,
    from_log: StrPath | None = None,
    sweeping: bool = False,
    lists_only: bool = False,
    from_user_db: StrPath | Sequence[StrPath] | None = None,
    from_rev: str | None = None,
    solvers: Sequence[str] = (),
    when: str | None = None,
) -> NewMigration:
    """A log only drafts a migration, and is never evidence.

    `selection` names the DB if the log does not, and is a scaffold's scope. `sweeping` allows a
    draft to take much of a solver, and with `lists_only` it has no rule. `from_user_db`, one path
    or several, and `from_rev` draft an import, which `solvers` and `when` narrow.
    """
    workspace.require_own_dbs()
    require_title(title)
    places = [Path(place) for place in several(() if from_user_db is None else from_user_db)]
    if sum(source is not None for source in (from_log, places or None, from_rev)) > 1:
        problem = "--from-log, --from-user-db and --from-rev exclude each other"
        raise InputError(problem, "Give one of them.")
    if (sweeping or lists_only) and from_log is None:
        flag = "--sweeping" if sweeping else "--list"
        raise InputError(f"{flag} goes with --from-log", f"Add the log, or leave {flag} out.")
    selector = selector_of(solvers, when)
    if places:
        draft = imports.from_user_dbs(workspace, places, selection, selector)
        return _import(workspace, title, draft, "a user DB")
    if from_rev is not None:
        draft = imports.from_revision(workspace, from_rev, selection, selector)
        return _import(workspace, title, draft, f"revision {from_rev}")
    if selector.meaning():
        problem = "--solver and --when narrow an import"
        raise InputError(problem, "Add --from-user-db or --from-rev, or leave them out.")
    if from_log is not None:
        failures = failures_by_db(workspace, Path(from_log), selection)
        return _repair(workspace, title, failures, DraftOptions(sweeping, lists_only, from_log))
    workspace.select(selection)  # A misspelt name is an error.
    text = scaffold([*selection.archs, *selection.dbs])
    return NewMigration(write_migration(workspace, title, text))


def _repair(
    workspace: Workspace, title: str, failures: dict[DbName, list[Failure]], options: DraftOptions
) -> NewMigration:
    open_db = opening_in_turn(workspace)
    tested = [Tested(name, partial(open_db, name), own) for name, own in failures.items()]
    repair = draft_repair(workspace, title, tested, options)
    return NewMigration(
        path=repair.path,
        explained=dict(sorted(repair.failures.explained.items())),
        drafted=repair.drafted,
        not_droppable=tuple(repair.failures.not_droppable),
        passing=dict(repair.failures.passing),
        rules=repair.rules,
        unsound=tuple(dict.fromkeys(map(str, repair.unsound.values()))),
        listed=repair.listed,
    )


def _import(
    workspace: Workspace, title: str, draft: imports.ImportDraft, source: str
) -> NewMigration:
    return NewMigration(
        path=imports.write_import(workspace, title, draft, source) if draft.files else None,
        imported=draft.count(in_find_files=True),
        imported_configs=draft.count(in_find_files=False),
        left_out=dict(+draft.left_out),
        kept=tuple(draft.kept),
    )
