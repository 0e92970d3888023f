"""All the migrations of a workspace, in the order in which they run."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError
from pathlib import Path

from migrator.errors import InputError
from migrator.rules.loader import load_migration
from migrator.rules.migration import Migration
from migrator.support.ordering import topological
from migrator.support.words import suggestion


class MigrationGraph:
    """Migrations and their dependencies. It iterates by dependency, then by id."""

    def __init__(self, migrations: Iterable[Migration]) -> None:
        by_id = {migration.id: migration for migration in migrations}
        for migration in by_id.values():
            _check_references(migration, by_id)
        self._by_id = {id: by_id[id] for id in _ordered(by_id)}

    @classmethod
    def load(cls, paths: Iterable[Path]) -> "MigrationGraph":
        return cls(map(load_migration, paths))

    def __iter__(self) -> Iterator[Migration]:
        return iter(self._by_id.values())

    def get(self, id: str) -> Migration | None:
        return self._by_id.get(id)

    def with_prerequisites(self, ids: Iterable[str]) -> list[Migration]:
        wanted = {resolve_id(id, self._by_id) for id in ids}
        for migration in reversed(self._by_id.values()):
            if migration.id in wanted:
                wanted.update(migration.prerequisites)
        return [migration for migration in self if migration.id in wanted]


def resolve_id(text: str, ids: Iterable[str]) -> str:
    """A whole id, its file name, or its number where only one migration has that."""
    known = list(ids)
    wanted = Path(text).name.removesuffix(".toml")
    if wanted in known:
        return wanted
    start = wanted.lstrip("0") + "_"
    matches = [id for id in known if id.lstrip("0").startswith(start)] if wanted else []
    if not matches:
        raise InputError(f"there is no migration {text!r}", suggestion(text, known))
    if len(matches) > 1:
        next_step = f"Use one of: {', '.join(matches)}."
        raise InputError(f"several migrations start with {text!r}", next_step)
    return matches[0]


def _check_references(migration: Migration, by_id: dict[str, Migration]) -> None:
    for id in migration.prerequisites:
        if id not in by_id:
            key = "depends_on" if id in migration.depends_on else "from"
            next_step = suggestion(id, by_id.keys() - {migration.id})
            raise migration.error(key, f"it depends on {id!r}, which does not exist", next_step)
    for id in migration.relaxed_gates:
        if not any(op.can_be_relaxed for op in by_id[id].operations):
            problem = f"{id} drops nothing, so there is nothing to restore"
            raise migration.error("from", problem, "Name the migration that removed the entries.")


def _ordered(by_id: dict[str, Migration]) -> list[str]:
    try:
        return topological({id: migration.prerequisites for id, migration in by_id.items()})
    except CycleError as error:
        cycle = error.args[1]
        problem = f"dependency cycle: {' -> '.join(reversed(cycle))}"
        next_step = "Remove one of these dependencies."
        raise by_id[cycle[0]].error("depends_on", problem, next_step) from None


NO_MIGRATIONS = MigrationGraph(())
