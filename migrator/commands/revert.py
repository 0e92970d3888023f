"""`revert`: undo one applied migration from its change records."""

import shutil
from functools import partial
from pathlib import Path

from attrs import frozen

from migrator.changes.changeset import ChangeSet
from migrator.dbfiles.names import DbFiles
from migrator.engine.applied import evidence_of
from migrator.engine.context import DbContext, load_migrations
from migrator.engine.erase import erasure
from migrator.engine.revert import require_no_dependant, require_nothing_retuned, without_events
from migrator.engine.writes import Prepared, execute, file_writes, writes_to_revert
from migrator.errors import InputError
from migrator.evidence.receipt_files import receipt_folders
from migrator.rules.graph import MigrationGraph, resolve_id
from migrator.state import disk
from migrator.state.git import merge_base
from migrator.state.journal import exclusive
from migrator.state.ledger import Ledger
from migrator.state.revision import workspace_at
from migrator.state.workspace import Selection, Workspace


@frozen
class RevertedDb:
    """The result of `revert` for one DB. `digests` are of the files as they now stand.

    It left alone the lines of the `retuned` entries, and those with the `pruned` keys. `erased`
    are the migrations and receipts of which its state no longer holds anything.
    """

    db: str
    entries: int
    perf_entries: int
    digests: dict[str, str]
    retuned: tuple[str, ...] = ()
    pruned: tuple[str, ...] = ()
    erased: tuple[str, ...] = ()


@frozen
class Reversion:
    """The result of `revert`. `dbs` holds only those that had had the migration."""

    id: str
    dbs: tuple[RevertedDb, ...]


def revert(
    workspace: Workspace,
    selection: Selection,
    id: str,
    *,
    keep_retuned: bool = False,
    erase_since: str | None = None,
) -> Reversion:
    """The one write that needs no evidence: it returns to entries that the DB already held.

    Entries that were tuned again since stop it, unless `keep_retuned` or the evidence has lapsed.
    With `erase_since`, what was applied since that revision is taken out of the state as well.
    """
    if keep_retuned and erase_since:
        raise InputError("--keep-retuned and --erase-since exclude each other", "Give one of them.")
    selected = workspace.select(selection, to_write=True)
    graph = load_migrations(workspace)
    with exclusive(workspace):
        ledgers = {files.name: Ledger(workspace, files.name) for files in selected}
        # A migration whose file has been deleted can still be reverted.
        known = {migration.id for migration in graph}
        for ledger in ledgers.values():
            known.update(event.migration or "" for event in ledger.standing())
        id = resolve_id(id, known)
        if erase_since:
            return Reversion(id, _erase(workspace, selected, graph, id, erase_since))
        affected = [files for files in selected if ledgers[files.name].standing(id)]
        prepare = partial(_prepare, id=id, keep_retuned=keep_retuned)
        return Reversion(id, tuple(execute(workspace, affected, graph, prepare)))


def _erase(
    workspace: Workspace, selected: list[DbFiles], graph: MigrationGraph, id: str, revision: str
) -> tuple[RevertedDb, ...]:
    """The DB goes back first. If the rest is cut short, the same command finishes it."""

    def prepare(db: DbContext) -> Prepared[tuple[RevertedDb, list[Path], list[Path]]]:
        merged = {event.id for event in Ledger(base, db.name).events}
        merged.update(folder.name for folder in receipt_folders(base, db.name))
        found = erasure(db, id, merged)
        changes = ChangeSet.between(db.database, found.db)
        names = [event.migration or "" for event in found.events]
        names += [f"receipt {folder.name}" for folder in found.receipts]
        reverted = RevertedDb(
            db=db.name.base,
            entries=changes.find_count,
            perf_entries=changes.perf_count,
            digests=found.db.digests(),
            erased=tuple(dict.fromkeys(names)),
        )
        return Prepared((reverted, found.files, found.receipts), file_writes(db, found.db))

    with workspace_at(workspace, merge_base(workspace, revision)) as base:
        results = execute(workspace, selected, graph, prepare)
    for _, files, receipts in results:
        for path in files:
            disk.remove(path)
        for folder in receipts:
            shutil.rmtree(folder)
    return tuple(reverted for reverted, _, _ in results if reverted.erased)


def _prepare(db: DbContext, id: str, keep_retuned: bool) -> Prepared[RevertedDb]:
    base = db.name.base
    db.ledger.skips_lost_records = True  # Only this migration's own are needed.
    require_no_dependant(db, id)
    if db.has_drifted:
        problem = f"cannot revert {id}: the files of {base} have drifted"
        raise InputError(problem, f"Run `migrate adopt --db {base}` first.")
    events = db.ledger.standing(id)
    undone = without_events(db, events)
    has_lapsed = any(evidence_of(db, event).refusal for event in db.ledger.applied(id))
    if not keep_retuned and not has_lapsed:
        require_nothing_retuned(db, id, undone.blocked)
    changes = ChangeSet.between(db.database, undone.db)
    if db.database.perf_is_sqlite and changes.perf_lines:
        problem = f"cannot revert {id} on {base}: its perf-db is SQLite"
        raise InputError(problem, "Convert the perf-db to text.")
    reverted = RevertedDb(
        db=base,
        entries=changes.find_count,
        perf_entries=changes.perf_count,
        digests=undone.db.digests(),
        retuned=tuple(map(str, undone.blocked)),
        pruned=tuple(dict.fromkeys(undone.pruned)),
    )
    return Prepared(reverted, writes_to_revert(db, events, undone.db, changes))
