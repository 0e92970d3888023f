"""What MIOpen's warnings at run time say about the DBs."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple

from migrator.dbfiles.names import DbFiles, nearest_db, user_file
from migrator.support.words import listed

_INVALID_CONFIG = re.compile(
    r"Invalid\s+(?:config|alternate\s+record)\s+loaded\s+from\s+Perf\s+Db:\s*([^\s:]{1,999}):"
    r"\s*(\S.{0,4000}?)(?:\.\s+Performance\b|\.?\s*\Z)",
    re.DOTALL,
)
_SMALL_WORKSPACE = re.compile(
    r"(Fallback[^\]]{0,9}\]\s+)?Solver\s+<(\S{1,999})>,\s+workspace\s+required:\s+([0-9]{1,20})"
)
_UNREADABLE = re.compile(r'File\s+is\s+unreadable:\s?(?:"([^"]{0,4096})"|([^\n]{0,4096}))')


class Clue(NamedTuple):
    """A warning that names no key: a solver with the `config` or the `workspace` that it had.

    One `from_fallback` is of a shape for which MIOpen found nothing to use in a find-db.
    """

    solver: str
    config: str = ""
    workspace: int | None = None
    from_fallback: bool = False

    @property
    def condition(self) -> str:
        """As an expression."""
        return f"config == {self.config!r}" if self.config else f"workspace == {self.workspace}"


def clues_in(text: str) -> list[Clue]:
    clues = []
    for solver, config in _INVALID_CONFIG.findall(text):
        clues.append(Clue(solver, " ".join(config.split())))
    for fallback, solver, workspace in _SMALL_WORKSPACE.findall(text):
        clues.append(Clue(solver, workspace=int(workspace), from_fallback=bool(fallback)))
    return list(dict.fromkeys(clues))


def unreadable_files(text: str) -> list[str]:
    """Their names, without folders."""
    paths = (quoted or bare for quoted, bare in _UNREADABLE.findall(text))
    return list(dict.fromkeys(PureWindowsPath("".join(path.split())).name for path in paths))


def about_clues(clues: Sequence[Clue]) -> Iterator[str]:
    def solvers(which: list[Clue]) -> str:
        return listed(dict.fromkeys(clue.solver for clue in which))

    if rejected := [clue for clue in clues if clue.config]:
        yield f"MIOpen rejected a stored config of {solvers(rejected)}, and ran it untuned."
    if too_large := [clue for clue in clues if not clue.config]:
        yield (
            f"The program gave MIOpen less workspace than {solvers(too_large)} needs, "
            "so another solver ran, which may be slower."
        )
    if any(clue.from_fallback for clue in clues):
        yield (
            "MIOpen was guessing, since its find-db had nothing to use for that shape. "
            "To see which shape it was, run the program with MIOPEN_ENABLE_LOGGING_CMD=1, "
            "and give `migrate why` that log."
        )


def about_unreadable(file: str, dbs: Sequence[DbFiles]) -> str:
    """What the DBs here have in the place of a file that MIOpen could not open."""
    known = user_file(file)
    if not known:
        return f"MIOpen could not open {file!r}, which is no convolution find-db or perf-db."
    gpu, wanted = known
    if re.search(r"\.uf?db\.txt$", file):
        return (
            f"{file} is a user DB, which is missing until MIOpen has tuned something. "
            "If the warning stays, run `migrate check --user-db` on its folder."
        )
    db = nearest_db(gpu, (files.name for files in dbs))
    if not db:
        return f"No DB here is for a {gpu.arch}. Without one, MIOpen tunes or guesses each shape."
    if not db.is_same_gpu(gpu):
        return f"No DB here is for {gpu.machine}. The nearest is {db.base}, for {db.machine}."
    own = db.own_name_for(wanted)
    if not any(own in files.paths for files in dbs):
        return f"The DB of {gpu.machine} is here as {db.base}, but it has no {own}."
    step = f"Copy {own}, unpacked, into that ROCm's share/miopen/db as {file}."
    if db == gpu:
        return f"{own} is here, so that installation lacks it or may not read it. {step}"
    name = "the older name" if "_" in gpu.base else "another name"
    return f"{gpu.base} is {name} of the GPU whose DB is here as {db.base}. {step}"
