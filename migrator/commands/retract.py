"""`retract`: set a receipt aside, on the record."""

from pathlib import Path

from attrs import evolve, frozen

from migrator.dbfiles.names import DbFiles
from migrator.engine.assessment import assess
from migrator.engine.context import DbContext, load_migrations
from migrator.errors import InputError
from migrator.evidence.receipt_files import RECEIPT_FILE, receipt_folders
from migrator.state.events import new_event
from migrator.state.journal import commit_each, exclusive
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class Retraction:
    """The result of `retract`.

    It `undermines` the migrations for which `check` fails without the receipt. `next_steps` has
    what mends each.
    """

    db: str
    receipt: str
    undermines: tuple[str, ...]
    next_steps: dict[str, str]


def retract(
    workspace: Workspace, receipt: str, reason: str, selection: Selection = NO_SELECTION
) -> Retraction:
    """`receipt` is its id, a unique part of that, or its path. Its files stay."""
    if not reason.strip():
        raise InputError(
            "a retraction needs a reason", "Say with --reason what was wrong with the run."
        )
    graph = load_migrations(workspace)
    with exclusive(workspace):
        files, id = _find_receipt(workspace, selection, receipt)
        db = DbContext(workspace, files, graph)
        db.ledger.skips_lost_records = True  # `check` reports those.
        failed_before = {each.migration for each in assess(db) if each.fails_check}
        writes = []
        if id not in db.ledger.retractions:
            event = evolve(new_event(db.name.base, "retract"), receipt=id, reason=reason)
            writes = db.ledger.append(event)
        next_steps = {}
        for each in assess(db.with_rules(settings=db.settings)):
            is_cited = any(c.receipt == id for event in each.applied for c in event.evidence)
            step = each.renewal or each.next_step
            if step and each.fails_check and (is_cited or each.migration not in failed_before):
                next_steps[each.migration.id] = step.text
        commit_each(workspace, [writes])
    return Retraction(db.name.base, id, tuple(next_steps), next_steps)


def _find_receipt(workspace: Workspace, selection: Selection, text: str) -> tuple[DbFiles, str]:
    path = Path(text)
    wanted = path.parent.name if path.name == RECEIPT_FILE else path.name
    matches = []
    for files in workspace.select(selection):
        for folder in receipt_folders(workspace, files.name):
            if wanted and wanted in folder.name:
                matches.append((files, folder.name))
    next_step = "`migrate history` lists their ids."
    if not matches:
        raise InputError(f"there is no receipt {text!r}", next_step)
    if len(matches) > 1:
        raise InputError(f"{len(matches)} receipts match {text!r}", next_step)
    return matches[0]
