"""Asking each DB a question whose answer may be in the cache. Planning is imported only on a miss."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from migrator.dbfiles.names import DbFiles
from migrator.state.cache import Cache
from migrator.state.journal import recover
from migrator.state.workspace import Workspace

if TYPE_CHECKING:
    from migrator.engine.context import DbContext

T = TypeVar("T")


def ask_each(
    workspace: Workspace,
    dbs: Sequence[DbFiles],
    kind: type[T],
    answer: Callable[["DbContext"], T],
    question: object = None,
) -> list[T]:
    recover(workspace)
    cache = Cache(workspace)
    keys = {files.name: cache.key(files, question) for files in dbs}
    slots = {files.name: f"{kind.__name__}-{files.name.base}" for files in dbs}
    answers = {name: cache.get(slots[name], key, kind) for name, key in keys.items()}
    missed = [files for files in dbs if answers[files.name] is None]
    if missed or not dbs:
        from migrator.engine.context import each_db, load_migrations

        for files, fresh in zip(
            missed, each_db(workspace, missed, load_migrations(workspace), answer), strict=True
        ):
            answers[files.name] = fresh
            if cache.key(files, question) == keys[files.name]:
                cache.put(slots[files.name], keys[files.name], fresh)
    cache.save_digests()
    return [found for found in answers.values() if found is not None]
