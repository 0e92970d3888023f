"""`retract`: set a receipt aside, on the record."""

from pathlib import Path

from attrs import evolve, frozen

from migrator.dbfiles.names import DbName
from migrator.errors import InputError
from migrator.evidence.receipt_files import RECEIPT_FILE, receipt_folders
from migrator.state.events import new_event
from migrator.state.journal import commit, exclusive
from migrator.state.ledger import Ledger
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class Retraction:
    """The result of `retract`. It `undermines` the applied migrations that rest on the receipt."""

    db: str
    receipt: str
    undermines: tuple[str, ...]


def retract(
    workspace: Workspace, receipt: str, reason: str, selection: Selection = NO_SELECTION
) -> Retraction:
    """`receipt` is its id, a unique part of that, or its path. Its files stay."""
    if not reason.strip():
        raise InputError(
            "a retraction needs a reason", "Say with --reason what was wrong with the run."
        )
    with exclusive(workspace):
        db, id = _find_receipt(workspace, selection, receipt)
        ledger = Ledger(workspace, db)
        if id not in ledger.retractions:
            event = evolve(new_event(db.base, "retract"), receipt=id, reason=reason)
            commit(workspace, ledger.append(event))
    undermined = []
    for event in ledger.applied():
        if any(citation.receipt == id for citation in event.evidence):
            undermined.append(event.migration or "")
    return Retraction(db.base, id, tuple(dict.fromkeys(undermined)))


def _find_receipt(workspace: Workspace, selection: Selection, text: str) -> tuple[DbName, str]:
    path = Path(text)
    wanted = path.parent.name if path.name == RECEIPT_FILE else path.name
    matches = []
    for files in workspace.select(selection):
        for folder in receipt_folders(workspace, files.name):
            if wanted and wanted in folder.name:
                matches.append((files.name, folder.name))
    next_step = "`migrate history` lists their ids."
    if not matches:
        raise InputError(f"there is no receipt {text!r}", next_step)
    if len(matches) > 1:
        raise InputError(f"{len(matches)} receipts match {text!r}", next_step)
    return matches[0]
