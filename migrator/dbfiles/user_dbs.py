"""The DBs that MIOpen writes for a user: finding their pairs in a folder, and reading one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import DbFiles, DbName, user_file
from migrator.dbfiles.storage.container import unpack
from migrator.dbfiles.text import Text
from migrator.errors import InputError
from migrator.support.reading import read_bytes
from migrator.support.words import listed

# What is left of a name without this is the same for both files of a pair.
_HALF = re.compile(r"(?:\.uf?db|\.\w+\.fdb|\.db)(?:\.txt)?$")
_SIDE_FILES = (".time", ".lock")


@frozen
class UserDbs:
    """What some folders hold: `pairs`, by the names of the files that they hide, and the rest."""

    pairs: list[DbFiles]
    skipped: list[Path]


def find_user_dbs(places: Iterable[Path]) -> UserDbs:
    """A file that is named brings the other half of its pair."""
    pairs: dict[tuple[DbName, Path], dict[str, Path]] = defaultdict(dict)
    skipped: list[Path] = []
    for place in places:
        paths = _files_for(place)
        others = []
        for path in paths:
            if path.suffix != ".bz2" and (known := user_file(path.name)):
                gpu, hidden_file = known
                pairs[gpu, _stem(path)][hidden_file] = path
            else:
                others.append(path)
        if len(others) == len(paths):
            raise _no_user_db(place, others)
        skipped += others
    return UserDbs([DbFiles(gpu, paths) for (gpu, _), paths in pairs.items()], skipped)


def read_user_db(pair: DbFiles, limit: int) -> Database:
    """It always has a perf-db, if only an empty one."""
    files = {pair.name.perf_file: EditedFile(Text(b""))}
    for name, path in pair.paths.items():
        files[name] = EditedFile(unpack(read_bytes(path, limit), path, limit, 1).text)
    return Database(pair.name, files)


def _files_for(place: Path) -> list[Path]:
    if place.is_dir():
        paths = list(place.iterdir())
    elif place.is_file():
        paths = [path for path in place.parent.iterdir() if _stem(path) == _stem(place)]
    else:
        raise InputError("there is no such file or folder", "Check the path.", file=place)
    return sorted(path for path in paths if path.is_file() and path.suffix not in _SIDE_FILES)


def _stem(path: Path) -> Path:
    return path.parent / _HALF.sub("", path.name)


def _no_user_db(place: Path, others: list[Path]) -> InputError:
    problem = "it is no user DB, and holds none"
    if place.is_dir() and others:
        problem += f", only {listed(path.name for path in others)}"
    return InputError(
        problem, "Name a gfx*.ufdb.txt or gfx*.udb.txt file, or its folder.", file=place
    )
