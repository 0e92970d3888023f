"""All the migrations of a workspace, in the order in which they run."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError
from pathlib import Path

from migrator.errors import InputError
from migrator.rules.loader import load_migration
from migrator.rules.migration import Drop, Migration, Restore
from migrator.support.ordering import topological
from migrator.support.toml_table import Table
from migrator.support.words import suggestion


class MigrationGraph:
    """Ordered by dependency, then by id."""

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
        wanted = {resolve_id(id, self._by_id) for id in ([ids] if isinstance(ids, str) else ids)}
        for migration in reversed(self._by_id.values()):
            if migration.id in wanted:
                wanted.update(migration.prerequisites)
        return [migration for migration in self if migration.id in wanted]


def resolve_id(text: str, ids: Iterable[str]) -> str:
    """A whole id, its file name, or its number where only one migration has that."""
    known, wanted = list(ids), Path(text).name.removesuffix(".toml")
    matches = [id for id in known if id == wanted] or [
        id for id in known if id.startswith(f"{wanted}_")
    ]
    if len(matches) != 1:
        problem = (
            f"several migrations start with {text!r}"
            if matches
            else f"there is no migration {text!r}"
        )
        raise InputError(
            problem, f"Use one of: {', '.join(matches)}." if matches else suggestion(text, known)
        )
    return matches[0]


def _error(migration: Migration, key: str, problem: str, next_step: str) -> InputError:
    return Table.load(migration.path).error(key, problem, next_step)


def _check_references(migration: Migration, by_id: dict[str, Migration]) -> None:
    for id in migration.prerequisites:
        if id not in by_id:
            key = "depends_on" if id in migration.depends_on else "from"
            hint = suggestion(id, by_id.keys() - {migration.id})
            raise _error(migration, key, f"it depends on {id!r}, which does not exist", hint)
    for op in migration.operations:
        if isinstance(op, Restore) and not any(
            isinstance(o, Drop) for o in by_id[op.gate].operations
        ):
            problem = f"{op.gate} drops nothing, so there is nothing to restore"
            raise _error(migration, "from", problem, "Name the migration that removed the entries.")


def _ordered(by_id: dict[str, Migration]) -> list[str]:
    try:
        return topological({id: migration.prerequisites for id, migration in by_id.items()})
    except CycleError as error:
        cycle = error.args[1]
        problem = f"dependency cycle: {' -> '.join(reversed(cycle))}"
        raise _error(
            by_id[cycle[0]], "depends_on", problem, "Remove one of these dependencies."
        ) from None
