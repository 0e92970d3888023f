"""`retune`: MIOpenDriver commands for the shapes that lost their winner."""

from attrs import frozen

from migrator.changes.changeset import RecordChange
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.engine.summary import LostWinner, lost_winners
from migrator.evidence.methods.numerics.driver import driver_arguments
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class Shape:
    """`command` is None where MIOpenDriver cannot reproduce the key."""

    lost: LostWinner
    command: tuple[str, ...] | None


@frozen
class RetuneDb:
    db: str
    machine: str
    shapes: tuple[Shape, ...]


@frozen
class Retuning:
    dbs: tuple[RetuneDb, ...]


def retune(workspace: Workspace, selection: Selection = NO_SELECTION) -> Retuning:
    """Worst first. A shape that has been tuned again since is left out."""
    found = each_db(workspace, workspace.select(selection), load_migrations(workspace), _shapes)
    return Retuning(tuple(db for db in found if db.shapes))


def _shapes(db: DbContext) -> RetuneDb:
    earliest: dict[tuple[str, str], RecordChange] = {}
    for line in (line for changes in db.ledger.changes() for line in changes.find_lines):
        known = earliest.get((line.file, line.key))
        if known is None or _is_retuned(known.ending_in(line.before)):
            earliest[line.file, line.key] = line
    files = db.database.files if earliest else {}
    lines = [
        line.ending_in(files[file].entries(key))
        for (file, key), line in earliest.items()
        if file in files
    ]
    lost = {
        entry.key: entry
        for entry in lost_winners([line for line in lines if not _is_retuned(line)], {})
    }
    return RetuneDb(
        db.name.base,
        db.name.machine,
        tuple(Shape(entry, _command(key)) for key, entry in lost.items()),
    )


def _is_retuned(line: RecordChange) -> bool:
    return not {entry.time for entry in line.after.values()} <= {
        entry.time for entry in line.before.values()
    }


def _command(key: str) -> tuple[str, ...] | None:
    arguments = driver_arguments(key)
    return ("MIOpenDriver", *arguments, "-s", "1") if arguments else None
