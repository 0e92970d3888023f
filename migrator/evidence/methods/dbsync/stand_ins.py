"""Temporary find entries. The test never looks at a config that no find entry uses."""

from collections.abc import Iterable

from migrator.changes.changeset import Action, EntryName
from migrator.changes.edits import put_entries
from migrator.dbfiles.database import Database
from migrator.dbfiles.perf_keys import outer_find_keys
from migrator.dbfiles.records import Entry
from migrator.evidence.receipt import Claim, StandIn

_DIRECTIONS = {"F": "Fwd", "B": "BwdData", "W": "BwdWeights"}


def with_stand_ins(
    db: Database, claims: Iterable[Claim], action: Action
) -> tuple[Database, tuple[StandIn, ...]]:
    """`db` with a find entry for each config that undergoes `action`, where it has none."""
    file = db.name.hip_find_file
    wanted = {}
    for change in (change for claim in claims for change in claim.entries):
        if change.action != action or file not in db.files or _is_used(db, *change.entry):
            continue
        for key in outer_find_keys(change.key)[:1]:
            direction = _DIRECTIONS[key.partition("_")[0][-1]]
            entry = Entry(change.solver, f"1,0,miopenConvolution{direction}AlgoDirect")
            wanted[EntryName(file, key, change.solver)] = [entry]
    if not wanted:
        return db, ()
    staged = db.fork()
    put_entries(staged, wanted)
    return staged, tuple(StandIn(name.key, name.solver) for name in wanted)


def _is_used(db: Database, perf_key: str, solver: str) -> bool:
    return any(solver in db.hip_find.entries(key) for key in db.hip_find.find_keys(perf_key))
