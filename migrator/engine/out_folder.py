"""The folder that `plan --out` writes to. It is never one that MIOpen's DBs come from."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from migrator.dbfiles.names import discover
from migrator.errors import InputError
from migrator.state.workspace import Workspace


@contextmanager
def staging_for(workspace: Workspace, out: Path) -> Iterator[Path]:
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
