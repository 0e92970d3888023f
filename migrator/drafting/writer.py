"""Writing a new migration's file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

import tomli_w

from migrator.dbfiles.names import DbName
from migrator.drafting.unexplained import SortedFailures
from migrator.errors import InputError
from migrator.evidence.failures import CALLS_FOR_REMOVAL, Check, Failure
from migrator.rules.migration import PLACEHOLDER
from migrator.state import disk
from migrator.state.workspace import Workspace
from migrator.support.limits import TOML_BYTES

_SCAFFOLD = """\
reason = ""
links = []
# depends_on = ["0001_earlier"]
{archs}

[[op]]
kind = "drop"
solvers = ["ReplaceWithSolverName"]
when = "max_elements > INT_MAX"
"""
_LONGEST_SLUG = 48


def write_migration(workspace: Workspace, title: str, body: str) -> str:
    """Under the next free number. Returns its path."""
    path = workspace.migrations / f"{next_id(workspace, title)}.toml"
    data = f"title = {quoted(title.strip())}\n{body}".encode()
    if len(data) > TOML_BYTES:
        raise InputError(
            f"nothing was drafted: it would take {len(data):,} bytes, "
            f"and a migration may have {TOML_BYTES:,}",
            "Write the rule. `migrate query --log FILE --by EXPR` helps to find it.",
        )
    disk.make_folder(workspace.migrations)
    disk.create(path, data)
    return str(path)


def scaffold(archs: list[str]) -> str:
    scope = f"archs = {quoted_list(archs)}" if archs else '# archs = ["gfx9*"]'
    return _SCAFFOLD.format(archs=scope)


def draft_text(found: SortedFailures) -> str:
    """The body of a migration that mends the unexplained failures."""
    dbs = list(found.unexplained)
    rows = [
        f'reason = "Drafted from a failing DBSync log. {PLACEHOLDER} these entries fail."',
        f"archs = {quoted_list(db.base for db in dbs)}",
    ]
    if found.is_sweeping:
        rows.append("sweeping = true")
    for db in dbs:
        scope = _only_on(db) if len(dbs) > 1 else ""
        for rule in found.rules[db]:
            rows += ["", *(f"# {note}" for note in rule.notes)]
            rows += _table("drop", f"solvers = {quoted_list(rule.solvers)}", scope, rule.when)
        for kind, selector in _operations(found.without_a_rule(db)):
            rows += ["", *_table(kind, selector, scope)]
    return "\n".join(rows) + "\n"


def _table(kind: str, selector: str, *conditions: str) -> list[str]:
    rows = ["[[op]]", f"kind = {quoted(kind)}"]
    if selector:
        rows.append(selector)
    if when := " and ".join(filter(None, conditions)):
        rows.append(f"when = {quoted(when)}")
    return rows


def quoted(text: str) -> str:
    encodable = text.encode(errors="replace").decode()
    return tomli_w.dumps({"v": encodable}).removeprefix("v = ").rstrip("\n")


def quoted_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quoted, texts))}]"


def _operations(failures: list[Failure]) -> Iterator[tuple[str, str]]:
    """Each one's kind and selector. A failure that names no key is about a whole solver."""
    solvers = defaultdict(list)
    to_drop = []
    to_set = []
    for failure in failures:
        if not failure.key:
            solvers[failure.check].append(failure.solver)
        elif failure.check in CALLS_FOR_REMOVAL:
            to_drop.append(failure)
        else:
            to_set.append(failure)
    if Check.UNKNOWN_SOLVER in solvers:
        yield "drop", f"solvers = {quoted_list(solvers[Check.UNKNOWN_SOLVER])}"
    if to_drop:
        yield "drop", _entry_list(to_drop)
    if to_set:
        yield "set", _entry_list(to_set)
    if Check.NOT_TUNABLE in solvers:
        yield "drop-config", f"solvers = {quoted_list(solvers[Check.NOT_TUNABLE])}"
    if Check.REPEATED_SOLVER in solvers:
        yield "dedupe", ""


def _entry_list(failures: list[Failure]) -> str:
    rows = "".join(f"    {_inline_table(failure)},\n" for failure in failures)
    return f"entries = [\n{rows}]"


def _only_on(db: DbName) -> str:
    if db.cu:
        return f"arch == '{db.arch}' and cu == {db.cu}"
    return f"arch == '{db.arch}'"


def _inline_table(failure: Failure) -> str:
    pairs = [f"key = {quoted(failure.key)}", f"solver = {quoted(failure.solver)}"]
    # With its config pinned, or the lack of one, an entry that is tuned again is left alone.
    if failure.config or failure.check is Check.NO_PERF_ENTRY:
        pairs.append(f"config = {quoted(failure.config)}")
    if failure.required:
        pairs.append(f"workspace = {int(failure.required)}")
    return f"{{ {', '.join(pairs)} }}"


def _last_number(workspace: Workspace) -> int:
    starts = (re.match("[0-9]+", path.name) for path in workspace.migration_files())
    return max((int(start[0]) for start in starts if start), default=0)


def _slug(title: str) -> str:
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", plain.lower())
    return "_".join(words)[:_LONGEST_SLUG].rstrip("_") or "migration"


def next_id(workspace: Workspace, title: str) -> str:
    return f"{_last_number(workspace) + 1:04}_{_slug(title)}"


def require_title(title: str) -> None:
    if not title.strip():
        raise InputError("the title is empty", "Say in a few words what the gate is.")
