"""The kernel db, which older builds' tests need beside the DBs. It is never ours to judge."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

_EMPTY_TABLE = """
    CREATE TABLE kern_db (
        id INTEGER PRIMARY KEY,
        kernel_name TEXT,
        kernel_args TEXT,
        kernel_blob BLOB,
        kernel_hash TEXT,
        uncompressed_size INT
    )
"""


def stage_kernel_db(path: Path, source: str | None) -> None:
    """With no `source`, an empty one. A real one can hold gigabytes, so it is only linked."""
    if source is None:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA synchronous = OFF")  # It is scratch.
            connection.execute(_EMPTY_TABLE)
    elif os.name == "nt":  # A link needs a privilege there.
        shutil.copyfile(source, path)
    else:
        path.symlink_to(source)
