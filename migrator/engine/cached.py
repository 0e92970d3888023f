"""Asking each DB a question whose answer may be in the cache."""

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
    """`question` is whatever the answer depends on besides the workspace's files."""
    recover(workspace)
    cache = Cache(workspace)

    def slot(files: DbFiles) -> str:
        return f"{kind.__name__}-{files.name.base}"

    keys = {files.name: cache.key(files, question) for files in dbs}
    answers = {files.name: cache.get(slot(files), keys[files.name], kind) for files in dbs}
    missed = [files for files in dbs if answers[files.name] is None]
    # With no DB at all, a mistake in a migration must still show.
    if missed or not dbs:
        for files, fresh in zip(missed, _work_out(workspace, missed, answer), strict=True):
            answers[files.name] = fresh
            # A file may have changed meanwhile.
            if cache.key(files, question) == keys[files.name]:
                cache.put(slot(files), keys[files.name], fresh)
    cache.save_digests()
    return [found for found in answers.values() if found is not None]


def _work_out(
    workspace: Workspace, dbs: Sequence[DbFiles], answer: Callable[["DbContext"], T]
) -> list[T]:
    # Importing these takes longer than a warm `status` does.
    from migrator.engine.context import each_db
    from migrator.engine.migrations import load_migrations

    return each_db(workspace, dbs, load_migrations(workspace), answer)
