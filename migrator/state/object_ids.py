"""Which DBs a change has left alone, by git's ids for their files and their state.

The ids of the working files come from their bytes. Git's index is a cache, and its filters go by a
`.gitattributes` that the change can write.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from migrator.dbfiles.names import DbName, db_names, parse_db_name, system_file
from migrator.state.journal import recover
from migrator.state.workspace import Workspace
from migrator.support.limits import MIB

_ALGORITHMS = {40: "sha1", 64: "sha256"}


def untouched_dbs(earlier: Workspace, ids: Mapping[Path, str], now: Workspace) -> set[DbName]:
    """`ids` are those of the earlier workspace's files, which need not be on disk."""
    recover(now)
    before = {_place(earlier, path): id for path, id in ids.items()}
    present = {_place(now, path): path for path in [*now.dbs.iterdir(), *_state_files(now)]}
    touched = set()
    for place in before.keys() | present.keys():
        owner, _ = place
        if not owner or owner in touched:
            continue
        if not (place in before and place in present and _has_id(present[place], before[place])):
            touched.add(owner)
    return {db for db in db_names(now.dbs) if not any(map(db.is_same_gpu, touched))}


def owner_of(workspace: Workspace, path: Path) -> DbName | None:
    """The DB that a file in the DB folder or the state folder belongs to."""
    owner, _ = _place(workspace, path)
    return owner


def _place(workspace: Workspace, path: Path) -> tuple[DbName | None, str]:
    if path.parent == workspace.dbs:
        known = system_file(path.name)
        return known[0] if known else None, path.name
    relative = path.relative_to(workspace.state)
    return parse_db_name(relative.parts[0]), relative.as_posix()


def _state_files(workspace: Workspace) -> list[Path]:
    """And whatever else git can put there: a link, or the empty folder of a submodule."""
    paths = workspace.state.glob("gfx*/**/*")
    return [path for path in paths if path.is_symlink() or not any(path.glob("*"))]


def _has_id(path: Path, id: str) -> bool:
    if not path.is_file():
        return False
    digest = hashlib.new(_ALGORITHMS[len(id)], b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as stream:
        while piece := stream.read(MIB):
            digest.update(piece)
    return digest.hexdigest() == id
