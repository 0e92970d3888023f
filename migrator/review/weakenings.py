"""The ways in which a change leaves the DBs less well guarded than its base did."""

from collections.abc import Iterator
from math import inf
from pathlib import Path

from migrator.dbfiles.names import DbName
from migrator.review.comparison import BaseComparison
from migrator.review.notices import Notice
from migrator.rules.graph import MigrationGraph
from migrator.rules.migration import Migration
from migrator.state.workspace import CONFIG_NAME


def weakenings(comparison: BaseComparison) -> list[Notice]:
    name = comparison.now.name.base
    return [Notice("weakened", text, file, (name,)) for text, file in _for_db(comparison)]


def how_weakened(earlier: Migration, graph: MigrationGraph, db: DbName) -> Iterator[str]:
    """What has become of a migration of the base that covered a DB."""
    id = earlier.id
    migration = graph.get(id)
    if migration is None:
        twins = [other.id for other in graph if other.checksum == earlier.checksum]
        yield f"{id} has become {twins[0]}, with no history" if twins else f"{id} has been deleted"
        return
    if not migration.covers(db):
        yield f"the scope of {id} has been narrowed"
    if migration.checksum != earlier.checksum:
        yield f"the operations of {id} have been edited"
    if migration.evidence != earlier.evidence:
        yield f"{id} asks for {migration.evidence} evidence in place of {earlier.evidence}"
    if migration.sweeping and not earlier.sweeping:
        yield f"{id} has become sweeping"
    if (migration.max_slowdown or inf) > (earlier.max_slowdown or inf):
        yield f"{id} allows more slowdown than {earlier.max_slowdown:g}x"


def _for_db(comparison: BaseComparison) -> Iterator[tuple[str, Path]]:
    db = comparison.now.name
    now = comparison.now.workspace
    graph = comparison.now.graph
    base = comparison.base
    earlier = base.settings
    settings = comparison.now.settings
    config = now.root / CONFIG_NAME
    for text in settings.policy.loosenings(earlier.policy):
        yield text, config
    if earlier.memory_bytes and not settings.memory_bytes:
        yield "memory_bytes is no longer set", config
    elif earlier.memory_bytes and earlier.memory_bytes != settings.memory_bytes:
        yield (
            f"memory_bytes has gone from {earlier.memory_bytes:,} to {settings.memory_bytes:,}",
            config,
        )
    for migration in base.graph:
        if migration.covers(db):
            for text in how_weakened(migration, graph, db):
                yield text, now.migrations / migration.path.name
