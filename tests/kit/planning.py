"""The package's planner, from texts to texts. Property tests reach its private modules only here.

`texts` are a DB's HIP find-db, its perf-db and, if there is a third, its OpenCL find-db.
`migrations` maps each id to its operations, which are dicts as in the TOML.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from migrator.changes.merge import merge_texts
from migrator.changes.tunings import Removals
from migrator.changes.undo import rewind, undo
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import DbName
from migrator.dbfiles.text import Text
from migrator.planning.options import PlanOptions
from migrator.planning.planner import open_planner
from migrator.rules.graph import MigrationGraph
from migrator.state.change_record import format_record, parse_record_file
from migrator.support.refusal import RefusalKind

NAME = DbName("gfx942130", "gfx942", 304)
FILES = (NAME.hip_find_file, NAME.perf_file, "gfx942130.OpenCL.fdb.txt")


class AppliedHistory:
    """What a ledger would tell the planner after these plans were applied."""

    def __init__(self, plans):
        self._records = [(plan.migration.id, stored(plan)) for plan in plans]

    def has_had(self, migration):
        return any(id == migration.id for id, _ in self._records)

    def is_relaxed(self, migration, gate):
        return self.has_had(migration)

    def changes(self, migration_id=None, with_undone=False):
        return [changes for id, changes in self._records if changes and migration_id in (None, id)]


def planner(texts, migrations, applied=()):
    with TemporaryDirectory() as folder:
        paths = []
        for id, operations in migrations.items():
            path = Path(folder, f"{id}.toml")
            path.write_text(tomli_w.dumps({"title": id, "op": operations}))
            paths.append(path)
        graph = MigrationGraph.load(paths)
    return open_planner(_database(texts), graph, PlanOptions(history=AppliedHistory(applied)))


def plan(texts, migrations, applied=()):
    """One plan for each migration."""
    return planner(texts, migrations, applied).sequence()


def texts_before(plan):
    return _texts(plan.before)


def texts_after(plan):
    return _texts(plan.after)


def clashes(plan):
    return plan.is_refused_for(RefusalKind.CLASH)


def stored(plan):
    """The plan's changes, written as a change record and read back."""
    return parse_record_file(format_record(plan.changes, "summary"), "record")


def rewound(texts, plan):
    """The texts with the last plan taken back, from its record."""
    return _texts(rewind(_database(texts), stored(plan)))


def undone(texts, plan, others=()):
    """The texts with any plan taken back, from its record, and the entries in the way."""
    result = undo(_database(texts), stored(plan), set(), Removals([], map(stored, others)))
    return _texts(result.db), result.blocked


def merged(base, ours, theirs):
    """One file's merged text, and the conflicts."""
    file, conflicts = merge_texts(Text(base.encode()), Text(ours.encode()), Text(theirs.encode()))
    return _text(file), conflicts


def _database(texts):
    files = {}
    for name, text in zip(FILES, texts, strict=False):
        files[name] = EditedFile(Text(text.encode()))
    return Database(NAME, files)


def _texts(db):
    return tuple(_text(file) for file in db.files.values())


def _text(file):
    return b"".join(file.pieces()).decode()
