"""The ways in which a change leaves the DBs less well guarded than its base did."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from migrator.dbfiles.names import DbFiles, DbName
from migrator.review.base import Base
from migrator.rules.graph import MigrationGraph
from migrator.rules.migration import Migration
from migrator.state.workspace import CONFIG_NAME, Workspace
from migrator.support.words import listed


class Weakening(NamedTuple):
    """One such way, the file in which it shows, and the DBs that it affects."""

    text: str
    file: Path
    dbs: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.text} ({listed(self.dbs)})"


def weakenings(
    base: Base, now: Workspace, graph: MigrationGraph, dbs: Sequence[DbFiles]
) -> list[Weakening]:
    """`dbs` may include some that have been deleted."""
    affected = defaultdict(list)
    for files in dbs:
        for found in _for_db(base, now, graph, files):
            affected[found].append(files.name.base)
    return [Weakening(text, file, tuple(names)) for (text, file), names in affected.items()]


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


def _for_db(
    base: Base, now: Workspace, graph: MigrationGraph, files: DbFiles
) -> Iterator[tuple[str, Path]]:
    db = files.name
    if not files.paths:
        yield "a DB has been deleted", now.dbs
        return
    for name, path in base.files_of(db, now).paths.items():
        if name not in files.paths:
            yield f"{path.name} has been deleted", now.dbs / path.name
    earlier = base.workspace.settings(db)
    settings = now.settings(db)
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
