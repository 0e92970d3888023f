"""`retract`: set a receipt aside, on the record."""

from pathlib import Path

from attrs import evolve, frozen

from migrator.errors import InputError
from migrator.evidence.receipt_files import RECEIPT_FILE, receipt_folders
from migrator.state.events import new_event
from migrator.state.journal import commit, exclusive
from migrator.state.ledger import Ledger
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class Retraction:
    """`undermines` lists the applied migrations that rest on the receipt; `check` now fails them."""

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
    path = Path(receipt)
    wanted = path.parent.name if path.name == RECEIPT_FILE else path.name
    with exclusive(workspace):
        known = [
            (f.name, folder.name)
            for f in workspace.select(selection)
            for folder in receipt_folders(workspace, f.name)
        ]
        matches = [(db, id) for db, id in known if wanted and wanted in id]
        if len(matches) != 1:
            problem = (
                f"{len(matches)} receipts match {receipt!r}"
                if matches
                else f"there is no receipt {receipt!r}"
            )
            raise InputError(problem, "`migrate history` lists their ids.")
        ((db, id),) = matches
        ledger = Ledger(workspace, db)
        if id not in ledger.retractions:
            commit(
                workspace,
                ledger.append(evolve(new_event(db.base, "retract"), receipt=id, reason=reason)),
            )
    resting = [
        event.migration or ""
        for event in ledger.applied()
        if any(c.receipt == id for c in event.evidence)
    ]
    return Retraction(db.base, id, tuple(dict.fromkeys(resting)))
