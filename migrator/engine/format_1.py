"""Holding a receipt of format 1 to today's rules, which ask for counts that it did not record."""

from contextlib import suppress
from typing import TYPE_CHECKING

from attrs import evolve

from migrator.dbfiles.database import Database, Digests
from migrator.errors import InputError
from migrator.evidence.methods.dbsync.controls import count_entries, count_unmatched
from migrator.evidence.receipt import Claim, Receipt

if TYPE_CHECKING:
    from migrator.engine.context import DbContext


def upgrade_receipt(db: "DbContext", receipt: Receipt) -> Receipt:
    """The counts come from the migrations, and from the text that was tested if it can be had."""
    trials = []
    for trial in receipt.trials:
        trials.append(evolve(trial, claims=tuple(_with_lists(db, c) for c in trial.claims)))
    receipt = evolve(receipt, trials=tuple(trials))
    if _needs_other_solvers(receipt) and (tested := _text_with(db, receipt.input)):
        unmatched = count_unmatched(count_entries(tested), receipt.all_claims)
        return evolve(receipt, unmatched=unmatched)
    return receipt


def _with_lists(db: "DbContext", claim: Claim) -> Claim:
    for migration in db.graph:
        if migration.checksum == claim.checksum:
            listed = migration.count_listed(claim.entries)
            return evolve(claim, listed=listed, sweeping=migration.sweeping)
    return claim


def _needs_other_solvers(receipt: Receipt) -> bool:
    """Format 1 counted only the solvers that were touched."""
    is_sweeping = any(claim.sweeping for claim in receipt.all_claims)
    return is_sweeping or not all(receipt.unmatched.values())


def _text_with(db: "DbContext", digests: Digests) -> Database | None:
    if db.database.digests() == digests:
        return db.database
    with suppress(InputError):  # `check` reports a lost change record.
        for event, earlier in db.ledger.rewound(db.database):
            if event.before == digests and earlier and earlier.digests() == digests:
                return earlier
    return None
