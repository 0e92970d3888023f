"""`retune`: MIOpenDriver commands for the shapes that lost their winner."""

from attrs import frozen

from migrator.engine.context import DbContext, each_db
from migrator.engine.migrations import load_migrations
from migrator.engine.winners import LostWinner, winners_still_lost
from migrator.evidence.methods.numerics.driver import driver_arguments
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class Shape:
    """A shape to tune again. `command` is None where MIOpenDriver cannot reproduce the key."""

    lost: LostWinner
    command: tuple[str, ...] | None


@frozen
class RetuneDb:
    """The shapes to tune again for one DB, and the machine to do that on."""

    db: str
    machine: str
    shapes: tuple[Shape, ...]


@frozen
class Retuning:
    """The result of `retune`. `dbs` holds only those that have lost a winner."""

    dbs: tuple[RetuneDb, ...]


def retune(workspace: Workspace, selection: Selection = NO_SELECTION) -> Retuning:
    """Worst first. A shape that has been tuned again since is left out."""
    selected = workspace.select(selection)
    dbs = each_db(workspace, selected, load_migrations(workspace), _shapes)
    return Retuning(tuple(db for db in dbs if db.shapes))


def _shapes(db: DbContext) -> RetuneDb:
    records = db.ledger.changes()
    lost = winners_still_lost(records, db.database) if records else []
    shapes = tuple(Shape(winner, _command(winner.key)) for winner in lost)
    return RetuneDb(db.name.base, db.name.machine, shapes)


def _command(key: str) -> tuple[str, ...] | None:
    arguments = driver_arguments(key)
    return ("MIOpenDriver", *arguments, "-s", "1") if arguments else None
