"""Which changes a test has called for. A *chain* is the changes to one entry, in order."""

from collections import defaultdict
from collections.abc import Iterable

from migrator.changes.changeset import EntryChange, KeyAndSolver
from migrator.evidence.methods.dbsync.before import Before
from migrator.evidence.receipt import Claim
from migrator.evidence.verdict import Partner

ANSWERS_A_FAILURE = ("removed", "changed", "config-dropped")
ADDS = ("added", "config-added")
REMOVES = ("removed", "config-dropped")
# These leave an entry as MIOpen reads it, so they depend on no other change to it.
_UNCHAINED = ("deduplicated", "promoted", "sharing")

Chains = dict[KeyAndSolver, list[Partner]]


def chains_of(claims: Iterable[Claim]) -> Chains:
    chains: Chains = defaultdict(list)
    for claim in claims:
        for change in claim.entries:
            if change.action not in _UNCHAINED:
                chains[change.entry].append(Partner(claim.id, change))
    return chains


def was_needed(change: EntryChange, chains: Chains, before: Before) -> bool:
    """A green result proves nothing: each change to the input must answer a failure."""
    if change.action not in ANSWERS_A_FAILURE and change.action != "added":
        return True
    chain = [link.change for link in chains[change.entry]]
    first = chain[0].action
    if first in ADDS:
        return True
    so_far = chain[: chain.index(change) + 1]
    if first == "changed" and any(each.action == "added" for each in so_far):
        return True
    if change.action == "config-dropped":
        return before.calls_for_dropping_config(change)
    if first == "removed" or chain[-1].action in REMOVES:
        return before.calls_for_removal(change)
    return before.calls_for_new_workspace(change)
