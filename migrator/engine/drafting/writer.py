"""Writing a new migration's file."""

import re
import unicodedata
from collections.abc import Iterator

import tomli_w

from migrator.dbfiles.names import DbName
from migrator.engine.drafting.triage import Triage
from migrator.evidence.failures import Check, Failure
from migrator.state import disk
from migrator.state.workspace import Workspace

SCAFFOLD = """\
reason = ""
links = []
# depends_on = ["0001_earlier"]
# archs = ["gfx9*"]

[[op]]
kind = "drop"
solvers = ["ReplaceWithSolverName"]
when = "max_elements > INT_MAX"
"""
_LONGEST_SLUG = 48


def write_migration(workspace: Workspace, title: str, body: str) -> str:
    """Under the next free number. Returns its path."""
    path = workspace.migrations / f"{_last_number(workspace) + 1:04}_{_slug(title)}.toml"
    disk.make_folder(workspace.migrations)
    disk.create(path, f"title = {_quoted(title.strip())}\n{body}".encode())
    return str(path)


def draft_text(triage: Triage) -> str:
    """The body of a migration that lists the unexplained failures."""
    dbs = list(triage.unexplained)
    rows = [
        'reason = "Drafted from a failing DBSync log. Say here why these entries fail."',
        f"archs = [{', '.join(_quoted(db.base) for db in dbs)}]",
    ]
    if triage.is_sweeping:
        rows.append("sweeping = true")
    for db, failures in triage.unexplained.items():
        start = ["", "[[op]]", 'kind = "drop"']
        if len(dbs) > 1:
            start.append(f"when = {_quoted(_only_on(db))}")
        for selector in _selectors(failures):
            rows += [*start, selector]
    return "\n".join(rows) + "\n"


def _only_on(db: DbName) -> str:
    if db.cu:
        return f"arch == '{db.arch}' and cu == {db.cu}"
    return f"arch == '{db.arch}'"


def _selectors(failures: list[Failure]) -> Iterator[str]:
    """An unknown solver goes whole, and the rest entry by entry."""
    solvers = []
    entries = []
    for failure in failures:
        if failure.check is Check.UNKNOWN_SOLVER:
            solvers.append(_quoted(failure.solver))
        else:
            entries.append(f"    {_inline_table(failure)},\n")
    if solvers:
        yield f"solvers = [{', '.join(solvers)}]"
    if entries:
        yield f"entries = [\n{''.join(entries)}]"


def _inline_table(failure: Failure) -> str:
    fields = {"key": failure.key, "solver": failure.solver, "config": failure.config}
    pairs = [f"{name} = {_quoted(value)}" for name, value in fields.items() if value]
    return f"{{ {', '.join(pairs)} }}"


def _quoted(text: str) -> str:
    encodable = text.encode(errors="replace").decode()
    return tomli_w.dumps({"v": encodable}).removeprefix("v = ").rstrip("\n")


def _last_number(workspace: Workspace) -> int:
    starts = (re.match("[0-9]+", path.name) for path in workspace.migration_files())
    return max((int(start[0]) for start in starts if start), default=0)


def _slug(title: str) -> str:
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", plain.lower())
    return "_".join(words)[:_LONGEST_SLUG].rstrip("_") or "migration"
