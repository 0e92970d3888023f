"""The legacy SQLite perf-db, as the text that MIOpen's build converts it to."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from migrator.dbfiles.records import Record
from migrator.dbfiles.text import to_bytes, to_text
from migrator.errors import InputError
from migrator.support.reading import StrPath

_ROWS = """
    SELECT solver, params,
        spatial_dim, in_channels, in_h, in_w, in_d, fil_h, fil_w, fil_d, out_channels, batchsize,
        pad_h, pad_w, pad_d, conv_stride_h, conv_stride_w, conv_stride_d,
        dilation_h, dilation_w, dilation_d, bias, group_count, layout, data_type, direction
    FROM perf_db JOIN config ON perf_db.config = config.id
"""
_TABLES = (
    "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN ('config', 'perf_db')"
)


def sqlite_as_text(data: bytes, file: StrPath) -> bytes:
    """Sorted, so that the same rows always have the same digest."""
    items = defaultdict(list)
    try:
        with _opened(data) as connection:
            if connection.execute(_TABLES).fetchone() != (2,):
                raise sqlite3.DatabaseError("the tables config and perf_db are missing")
            for solver, params, *key in connection.execute(_ROWS):
                items["x".join(map(str, key))].append(f"{solver}:{params}")
    except sqlite3.Error as error:
        raise InputError(
            f"it is not a SQLite perf-db: {error}", "Restore it from git.", file=file
        ) from error
    lines = []
    for perf_key in sorted(items):
        lines.append(Record(perf_key, tuple(sorted(items[perf_key]))).line)
    return to_bytes("".join(lines))


@contextmanager
def _opened(data: bytes) -> Iterator[sqlite3.Connection]:
    with TemporaryDirectory(prefix="migrate-sqlite-") as scratch:
        path = Path(scratch, "perf.db")
        path.write_bytes(data)
        with closing(sqlite3.connect(path)) as connection:
            connection.text_factory = to_text
            yield connection
