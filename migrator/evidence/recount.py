"""Adding to an older receipt what today's rules ask for, from the text that it tested."""

from collections.abc import Callable, Iterable

from attrs import evolve

from migrator.changes.edits import sharing_entries
from migrator.dbfiles.database import Database, Digests
from migrator.evidence.methods.dbsync.controls import count_entries, count_unmatched
from migrator.evidence.receipt import Claim, Receipt
from migrator.rules.migration import Migration
from migrator.state.upgrade import Rule, predated_by


def recounted(
    migrations: Iterable[Migration],
    text_with: Callable[[Digests], Database | None],
    receipt: Receipt,
) -> Receipt:
    """`text_with` gives the DB as it was, if it can still be had."""
    predated = predated_by(receipt.format)
    by_checksum = {migration.checksum: migration for migration in migrations}

    def with_lists(claim: Claim) -> Claim:
        if not (migration := by_checksum.get(claim.checksum)):
            return claim
        listed = migration.count_listed(claim.entries)
        return evolve(claim, listed=listed, sweeping=migration.sweeping)

    def with_sharing(claim: Claim) -> Claim:
        writes = [change for change in claim.entries if change.action.endswith("added")]
        if not any(change.config for change in writes) or not (tested := text_with(receipt.input)):
            return claim
        return evolve(claim, entries=(*claim.entries, *sharing_entries(tested, writes)))

    if Rule.CONTROLS in predated:
        receipt = receipt.with_claims(with_lists)
        if _needs_other_solvers(receipt) and (tested := text_with(receipt.input)):
            unmatched = count_unmatched(count_entries(tested), receipt.all_claims)
            receipt = evolve(receipt, unmatched=unmatched)
    if Rule.SHARED_CONFIGS in predated:
        receipt = receipt.with_claims(with_sharing)
    return receipt


def _needs_other_solvers(receipt: Receipt) -> bool:
    """It counted only the solvers that were touched."""
    is_sweeping = any(claim.sweeping for claim in receipt.all_claims)
    return is_sweeping or not all(receipt.unmatched.values())
