"""A workspace's migrations, checked against the evidence methods that there are."""

from migrator.evidence.methods.registry import METHODS
from migrator.rules.graph import MigrationGraph
from migrator.rules.migration import Migration
from migrator.state.workspace import Workspace
from migrator.support.words import suggestion


def load_migrations(workspace: Workspace) -> MigrationGraph:
    graph = MigrationGraph.load(workspace.migration_files())
    for migration in graph:
        _require_fitting_method(migration)
    return graph


def _require_fitting_method(migration: Migration) -> None:
    name = migration.evidence
    if name not in METHODS:
        raise migration.error("evidence", f"evidence cannot be {name!r}", suggestion(name, METHODS))
    METHODS[name].require_fit(migration)
