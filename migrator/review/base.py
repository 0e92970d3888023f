"""The workspace that a change started from, as it was."""

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import Factory, evolve, frozen

from migrator.dbfiles.names import DbFiles, DbName, discover
from migrator.engine.context import load_migrations
from migrator.errors import InputError
from migrator.rules.graph import NO_MIGRATIONS, MigrationGraph
from migrator.rules.migration import Migration
from migrator.state.git import merge_base
from migrator.state.object_ids import owner_of, untouched_dbs
from migrator.state.revision import open_revision
from migrator.state.workspace import DbSettings, Selection, Workspace


@frozen
class Base:
    """An earlier workspace with its own migrations, and the DBs that it held.

    The files and the state of the `untouched` are the same now, so it has no copy of them.
    """

    workspace: Workspace
    graph: MigrationGraph
    dbs: list[DbFiles]
    revision: str
    untouched: set[DbName] = Factory(set)

    @classmethod
    def of(cls, workspace: Workspace, revision: str = "HEAD") -> "Base":
        """The change that mends a broken base has to be able to pass."""
        graph = NO_MIGRATIONS
        dbs = []
        try:
            dbs = discover(workspace.dbs)
            graph = load_migrations(workspace)
        except InputError as error:
            workspace.progress.notice(f"warning: the base cannot be read whole: {error.problem}")
        return cls(workspace, graph, dbs, revision)

    def files_of(self, name: DbName, now: Workspace) -> DbFiles:
        """Under today's names, if the DB has taken another since. With no paths if it is new."""
        by_base = {files.name.base: files for files in self.dbs}
        bases = now.names_among(by_base, name)
        if not bases:
            return DbFiles(name, {})
        paths = by_base[bases[0]].paths
        return DbFiles(name, {name.own_name_for(file): path for file, path in paths.items()})

    def untouched_settings(self, name: DbName, now: Workspace) -> DbSettings:
        """Which table is a DB's own depends on the files beside it, and only `now` has those."""
        return evolve(self.workspace, dbs=now.dbs).settings(name)

    def has_rule(self, migration: Migration) -> bool:
        earlier = self.graph.get(migration.id)
        return earlier is not None and earlier.checksum == migration.checksum

    def with_deleted(
        self, selected: list[DbFiles], now: Workspace, selection: Selection
    ) -> list[DbFiles]:
        """The selected DBs and, unless only some are, those that have gone. These have no paths."""
        if selection.is_narrow:
            return selected
        bases = [files.name.base for files in self.dbs]
        kept = set()
        for files in selected:
            kept.update(now.names_among(bases, files.name))
        return selected + [DbFiles(f.name, {}) for f in self.dbs if f.name.base not in kept]


@contextmanager
def open_base(checkout: Workspace, revision: str, now: Workspace | None = None) -> Iterator[Base]:
    """`now` is what the change has made of it, if that is not the working files."""
    with open_revision(checkout, merge_base(checkout, revision)) as (earlier, ids, extract):
        untouched = untouched_dbs(earlier, ids, now or checkout)
        extract([path for path in ids if owner_of(earlier, path) not in untouched])
        yield evolve(Base.of(earlier, revision), untouched=untouched)
