"""`retune`: the MIOpenDriver commands that tune again the shapes which lost their winner."""

from collections.abc import Sequence
from functools import partial

from attrs import frozen

from migrator.changes.slowdowns import LostWinner
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.evidence.methods.numerics.driver import driver_arguments
from migrator.review.winners import winners_still_lost
from migrator.rules.graph import resolve_id
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.arguments import several


@frozen
class ShapeToTune:
    """A shape to tune again. `command` is None where MIOpenDriver cannot reproduce the key."""

    lost: LostWinner
    command: tuple[str, ...] | None


@frozen
class RetuneDb:
    """The shapes to tune again for one DB, and the machine to do that on."""

    db: str
    machine: str
    shapes: tuple[ShapeToTune, ...]


@frozen
class Retuning:
    """The result of `retune`. `dbs` holds only those that have lost a winner."""

    dbs: tuple[RetuneDb, ...]


def retune(
    workspace: Workspace, selection: Selection = NO_SELECTION, ids: Sequence[str] = ()
) -> Retuning:
    """Worst first, of all applied migrations or those named. What is tuned again is left out.

    The commands search only with MIOPEN_FIND_ENFORCE=4, which the printed script sets.
    """
    selected = workspace.select(selection)
    graph = load_migrations(workspace)
    known = [migration.id for migration in graph]
    wanted = {resolve_id(id, known) for id in several(ids)}
    dbs = each_db(workspace, selected, graph, partial(_shapes, ids=wanted))
    return Retuning(tuple(db for db in dbs if db.shapes))


def _shapes(db: DbContext, ids: set[str]) -> RetuneDb:
    events = [event for event in db.ledger.applied() if not ids or event.migration in ids]
    records = list(map(db.ledger.change_set, events))
    lost = winners_still_lost(records, db.database) if records else []
    shapes = tuple(ShapeToTune(winner, _command(winner.key)) for winner in lost)
    return RetuneDb(db.name.base, db.name.machine, shapes)


def _command(key: str) -> tuple[str, ...] | None:
    plain_key = key.removesuffix("_cxTF32")
    arguments = driver_arguments(plain_key)
    if not arguments:
        return None
    if plain_key == key:
        return ("MIOpenDriver", *arguments, "-s", "1")
    # Math type 0 allows TF32. Some releases go by the variable instead.
    return ("env", "MIOPEN_TF32_OVERRIDE=1", "MIOpenDriver", *arguments, "-M", "0", "-s", "1")
