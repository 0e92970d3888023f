"""`apply`: write what is confirmed, and refuse the rest by name."""

from collections.abc import Sequence

from attrs import frozen

from migrator.engine.application import AppliedDb, prepare_apply
from migrator.engine.context import DbContext
from migrator.engine.migrations import load_migrations
from migrator.engine.name_usage import name_usage
from migrator.engine.writes import Prepared, execute
from migrator.review.typos import NameUsage, name_warnings
from migrator.state.journal import exclusive
from migrator.state.workspace import Selection, Workspace


@frozen
class Application:
    """The result of `apply`."""

    dbs: tuple[AppliedDb, ...]
    warnings: tuple[str, ...]

    @property
    def refused(self) -> bool:
        outcomes = [outcome for db in self.dbs for outcome in db.outcomes]
        return any(db.drift for db in self.dbs) or any(o.result == "refused" for o in outcomes)


def apply(workspace: Workspace, selection: Selection, ids: Sequence[str] = ()) -> Application:
    """Apply all pending migrations, or those named and what they depend on."""
    selected = workspace.select(selection, to_write=True)
    graph = load_migrations(workspace)
    wanted = graph.with_prerequisites(ids) if ids else list(graph)

    def prepare(db: DbContext) -> Prepared[tuple[AppliedDb, NameUsage]]:
        prepared = prepare_apply(db, wanted)
        return Prepared((prepared.result, name_usage(db)), prepared.writes)

    with exclusive(workspace):
        results = execute(workspace, selected, graph, prepare)
    warnings = name_warnings(workspace, selection, [usage for _, usage in results])
    return Application(tuple(applied for applied, _ in results), warnings)
