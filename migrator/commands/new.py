"""`new`: scaffold a migration, or draft one from a failing DBSync log."""

import re
import unicodedata
from pathlib import Path

import tomli_w
from attrs import Factory, frozen

from migrator.dbfiles.names import DbName
from migrator.engine.drafting.triage import Triage, triage_log
from migrator.errors import InputError
from migrator.evidence.failures import Check, Failure
from migrator.state import disk
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.reading import StrPath

_SCAFFOLD = """\
reason = ""
links = []
# depends_on = ["0001_earlier"]
# archs = ["gfx9*"]

[[op]]
kind = "drop"
solvers = ["ReplaceWithSolverName"]
when = "max_elements > INT_MAX"
"""


@frozen
class NewMigration:
    """`path` is None if a log left nothing to draft. The other fields count a log's failing entries."""

    path: str | None
    explained: dict[str, int] = Factory(dict)
    drafted: int = 0
    not_droppable: tuple[str, ...] = ()


def new(
    workspace: Workspace,
    title: str,
    selection: Selection = NO_SELECTION,
    *,
    from_log: StrPath | None = None,
    sweeping: bool = False,
) -> NewMigration:
    """A log only drafts a migration; it is never evidence. `selection` names the DB if the log does not."""
    if not title.strip():
        raise InputError("the title is empty", "Say in a few words what the gate is.")
    if sweeping and from_log is None:
        raise InputError("--sweeping goes with --from-log", "Add the log, or leave --sweeping out.")
    heading = tomli_w.dumps({"title": title.strip().encode(errors="replace").decode()})
    if from_log is None:
        return NewMigration(_write(workspace, title, heading + _SCAFFOLD))
    triage = triage_log(workspace, Path(from_log), selection, sweeping)
    path = _write(workspace, title, heading + _draft(triage)) if triage.unexplained else None
    drafted = sum(map(len, triage.unexplained.values()))
    return NewMigration(
        path, dict(sorted(triage.explained.items())), drafted, tuple(triage.not_droppable)
    )


def _draft(triage: Triage) -> str:
    dbs = list(triage.unexplained)
    text = 'reason = "Drafted from a failing DBSync log. Say here why these entries fail."\n'
    text += f"archs = [{', '.join(_quoted(db.base) for db in dbs)}]\n"
    if triage.is_sweeping:
        text += "sweeping = true\n"
    for db, failures in triage.unexplained.items():
        text += "".join(_operations(db if len(dbs) > 1 else None, failures))
    return text


def _operations(only_on: DbName | None, failures: list[Failure]) -> list[str]:
    start = '\n[[op]]\nkind = "drop"\n'
    if only_on:
        start += f"when = \"arch == '{only_on.arch}'{f' and cu == {only_on.cu}' if only_on.cu else ''}\"\n"
    solvers = [
        _quoted(failure.solver) for failure in failures if failure.check is Check.UNKNOWN_SOLVER
    ]
    rows = [
        f"    {_inline_table(failure)},\n"
        for failure in failures
        if failure.check is not Check.UNKNOWN_SOLVER
    ]
    operations = [f"{start}solvers = [{', '.join(solvers)}]\n"] if solvers else []
    return operations + ([f"{start}entries = [\n{''.join(rows)}]\n"] if rows else [])


def _inline_table(failure: Failure) -> str:
    fields = {"key": failure.key, "solver": failure.solver, "config": failure.config}
    return (
        "{ "
        + ", ".join(f"{name} = {_quoted(value)}" for name, value in fields.items() if value)
        + " }"
    )


def _quoted(text: str) -> str:
    return (
        tomli_w.dumps({"v": text.encode(errors="replace").decode()})
        .removeprefix("v = ")
        .rstrip("\n")
    )


def _write(workspace: Workspace, title: str, text: str) -> str:
    numbers = [
        int(match[0])
        for path in workspace.migration_files()
        if (match := re.match("[0-9]+", path.name))
    ]
    words = re.findall(
        "[a-z0-9]+", unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    )
    slug = "_".join(words)[:48].rstrip("_") or "migration"
    path = workspace.migrations / f"{max(numbers, default=0) + 1:04}_{slug}.toml"
    disk.make_folder(workspace.migrations)
    disk.create(path, text.encode())
    return str(path)
