"""The DBs that MIOpen writes for a user: finding their pairs in a folder, and reading one."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn

from attrs import frozen

from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.names import DbFiles, DbName, looks_like_a_db, user_file
from migrator.dbfiles.storage.container import read_db_text
from migrator.errors import InputError
from migrator.support.words import listed

# What is left of a name without this is the same for both files of a pair.
_HALF = re.compile(r"(?:\.uf?db|\.\w+\.fdb|\.db)(?:\.txt)?$")
_SIDE_FILES = (".time", ".lock")


@frozen
class UserDbs:
    """What some folders hold: `pairs`, by the names of the files that they hide, and the rest.

    `no_files` have a user DB's name, and are folders or broken links.
    """

    pairs: list[DbFiles]
    skipped: list[Path]
    no_files: list[Path]


def find_user_dbs(places: Iterable[Path]) -> UserDbs:
    """A folder brings its subfolders, and a file the other half of its pair."""
    pairs: dict[tuple[DbName, Path], dict[str, Path]] = defaultdict(dict)
    skipped: list[Path] = []
    no_files: list[Path] = []
    for place in places:
        paths = [path for path in _paths_in(place) if path.suffix not in _SIDE_FILES]
        others = []
        for path in paths:
            known = user_file(path.name)
            if known and not path.is_file():
                no_files.append(path)
            elif known and path.suffix != ".bz2":
                gpu, hidden_file = known
                pairs[gpu, _stem(path)][hidden_file] = path
            else:
                others.append(path)
        if len(others) == len(paths):
            raise _no_user_db(place, others)
        skipped += filter(Path.is_file, others)
    found = [DbFiles(gpu, paths) for (gpu, _), paths in pairs.items()]
    return UserDbs(found, skipped, no_files)


def read_user_db(pair: DbFiles, limit: int) -> Database:
    """It always has a perf-db, if only an empty one."""
    files = {pair.name.perf_file: EditedFile.of("")}
    for name, path in pair.paths.items():
        files[name] = EditedFile(read_db_text(path, limit))
    return Database(pair.name, files)


def _paths_in(place: Path) -> Iterator[Path]:
    """Of what lies deeper than the folder itself, only what may be a DB."""
    if not place.exists():
        raise InputError("there is no such file or folder", "Check the path.", file=place)
    if not place.is_dir() or user_file(place.name):
        yield from sorted(path for path in place.parent.iterdir() if _stem(path) == _stem(place))
        return
    seen = set()
    for name, subfolders, files in os.walk(place, onerror=_unreadable, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        subfolders.sort()
        for child in sorted(files + subfolders):
            if folder == place or looks_like_a_db(child):
                yield folder / child


def _unreadable(error: OSError) -> NoReturn:
    problem = f"cannot read it: {error.strerror}"
    raise InputError(problem, "Check its permissions.", file=error.filename) from error


def _stem(path: Path) -> Path:
    return path.parent.resolve() / _HALF.sub("", path.name)


def _no_user_db(place: Path, others: list[Path]) -> InputError:
    problem = "it is no user DB, and holds none"
    if place.is_dir() and others:
        problem += f", only {listed(path.name for path in others)}"
    return InputError(
        problem, "Name a gfx*.ufdb.txt or gfx*.udb.txt file, or its folder.", file=place
    )
