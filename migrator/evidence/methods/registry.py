"""Every evidence method, by the name that migrations use."""

from migrator.changes.changeset import ChangeSet, EntryChange
from migrator.changes.slowdowns import too_slow
from migrator.dbfiles.records import Entry
from migrator.evidence.methods.base import EvidenceMethod
from migrator.evidence.methods.dbsync.method import DbSync
from migrator.evidence.methods.numerics.method import Numerics
from migrator.evidence.methods.retirement import Retirement
from migrator.rules.migration import Migration
from migrator.support.refusal import Refusal

METHODS: dict[str, EvidenceMethod] = {
    DbSync.name: DbSync(),
    Numerics.name: Numerics(),
    Retirement.name: Retirement(),
}


def why_unverifiable(migration: Migration, file: str, key: str, entry: Entry) -> str | None:
    return METHODS[migration.evidence].why_unverifiable(file, key, entry)


def promoted(migration: Migration, changes: ChangeSet) -> list[EntryChange]:
    return METHODS[migration.evidence].promoted(changes)


def why_not_allowed(migration: Migration, changes: ChangeSet) -> Refusal | None:
    """Why no evidence can allow these changes."""
    if not changes:
        return None
    refusal = METHODS[migration.evidence].why_not_allowed(migration)
    return refusal or too_slow(changes, migration.max_slowdown)
