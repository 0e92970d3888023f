"""`plan`: what the pending migrations would do, with no GPU."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import frozen

from migrator.dbfiles.names import discover
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.errors import InputError
from migrator.review.preview import DbPlan, preview
from migrator.review.typos import NameUsage, name_usage, name_warnings
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.arguments import several
from migrator.support.reading import StrPath


@frozen
class Plan:
    """The result of `plan`."""

    dbs: tuple[DbPlan, ...]
    warnings: tuple[str, ...]
    out: str | None


def plan(
    workspace: Workspace,
    selection: Selection = NO_SELECTION,
    ids: Sequence[str] = (),
    *,
    out: StrPath | None = None,
) -> Plan:
    """The whole effect of all pending migrations, or of those named, unverifiable entries included.

    `out` receives each selected DB's resulting files, unpacked, under their run-time names.
    """

    selected = workspace.select(selection)
    graph = load_migrations(workspace)
    with nullcontext() if out is None else _staging_for(workspace, Path(out)) as staging:

        def answer(db: DbContext) -> tuple[DbPlan, NameUsage]:
            return preview(db, several(ids), staging), name_usage(db)

        results = each_db(workspace, selected, graph, answer)
    return Plan(
        dbs=tuple(planned for planned, _ in results),
        warnings=name_warnings(workspace, selection, [usage for _, usage in results]),
        out=None if out is None else os.fspath(out),
    )


@contextmanager
def _staging_for(workspace: Workspace, out: Path) -> Iterator[Path]:
    """A scratch folder, whose files reach `out` only if all goes well."""
    target = out.resolve()
    if _holds_dbs(workspace, target):
        raise InputError(
            "--out cannot be the DB folder or lie in it",
            "Only `migrate apply` writes there.",
            file=out,
        )
    is_new = not target.exists()
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        problem = f"cannot make it a folder: {error.strerror}"
        raise InputError(problem, "Choose another --out.", file=out) from error
    try:
        with TemporaryDirectory(prefix=".migrate-", dir=target) as staging:
            yield Path(staging)
            for path in Path(staging).iterdir():
                path.replace(target / path.name)
    finally:
        if is_new:
            with suppress(OSError):
                target.rmdir()


def _holds_dbs(workspace: Workspace, folder: Path) -> bool:
    if any(folder.is_relative_to(own.resolve()) for own in (workspace.dbs, workspace.state)):
        return True
    # A DB file may be a link to somewhere else.
    paths = [path for files in discover(workspace.dbs) for path in files.paths.values()]
    return any(path.resolve().parent == folder for path in paths)
