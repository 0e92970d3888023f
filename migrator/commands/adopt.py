"""`adopt`: record that a DB's files were replaced."""

from functools import partial

from attrs import frozen

from migrator.dbfiles.names import DbFiles, db_names, parse_db_name, system_file
from migrator.engine.assessment import assess
from migrator.engine.context import DbContext, load_migrations
from migrator.engine.writes import Prepared, execute, writes_to_adopt
from migrator.errors import InputError
from migrator.state.git import unmerged_files
from migrator.state.journal import exclusive
from migrator.state.workspace import Selection, Workspace


@frozen
class AdoptedDb:
    """The result of `adopt` for one DB.

    `adopted` is false if the ledger knew these files already. `regressed` counts, by migration, the
    entries that are back or, for those that are `adding`, gone.
    """

    db: str
    adopted: bool
    digests: dict[str, str]
    regressed: dict[str, int]
    adding: tuple[str, ...] = ()
    reason: str | None = None


@frozen
class Adoption:
    """The result of `adopt`."""

    dbs: tuple[AdoptedDb, ...]


def adopt(workspace: Workspace, selection: Selection, *, reason: str | None = None) -> Adoption:
    """Run this after a refresh or a merge. It marks nothing as applied or verified.

    A `reason` declares that lines or files were lost on purpose. With one, `selection` may name a
    DB whose files have all gone.
    """
    if reason is not None and not reason.strip():
        raise InputError("the reason is empty", "Say why the lines or files were given up.")
    selected = _with_deleted(workspace, selection) if reason else None
    selected = selected or workspace.select(selection, to_write=True)
    graph = load_migrations(workspace)
    for name in filter(system_file, unmerged_files(workspace.dbs)):
        workspace.progress.notice(
            f"warning: git still has {name} in conflict; adopt again once that is resolved"
        )
    with exclusive(workspace):
        return Adoption(
            tuple(execute(workspace, selected, graph, partial(_prepare, reason=reason)))
        )


def _with_deleted(workspace: Workspace, selection: Selection) -> list[DbFiles]:
    """Empty unless it names a DB that has no files."""
    present = db_names(workspace.dbs)
    named = filter(None, map(parse_db_name, selection.dbs))
    deleted = [name for name in named if not any(map(name.is_same_gpu, present))]
    others = set(selection.dbs).difference(name.base for name in deleted)
    rest = Selection(selection.archs, sorted(others))
    selected = [DbFiles(name, {}) for name in deleted]
    return selected + workspace.select(rest) if selected and rest.is_narrow else selected


def _prepare(db: DbContext, reason: str | None) -> Prepared[AdoptedDb]:
    digests = db.database.digests()
    if db.ledger.heads and not db.has_drifted and not reason:
        return Prepared(AdoptedDb(db.name.base, False, digests, {}))
    writes = writes_to_adopt(db, reason)
    # With the new event, what was given up has not regressed.
    db = db.with_rules(db.graph) if reason else db
    regressed = [each.alone for each in assess(db) if each.state == "regressed"]
    counts = {plan.migration.id: plan.changes.count for plan in regressed if plan.changes}
    adding = tuple(plan.migration.id for plan in regressed if plan.migration.only_adds)
    return Prepared(AdoptedDb(db.name.base, True, digests, counts, adding, reason), writes)
