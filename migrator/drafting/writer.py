"""Writing a new migration's file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import tomli_w

from migrator.dbfiles.names import DbName
from migrator.drafting.scope import DraftedRule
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


class _Operation(NamedTuple):
    """One `[[op]]` to write. It is for every DB, unless it has a `db`."""

    kind: str
    selector: str
    db: DbName | None
    when: str = ""
    notes: tuple[str, ...] = ()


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


def draft_text(found: SortedFailures, rules: Sequence[DraftedRule]) -> str:
    """The body of a migration that mends the unexplained failures.

    What is about one DB's data is tied to that DB: by `archs` if the whole migration is.
    """
    operations = []
    for db in found.unexplained:
        for rule in (rule for rule in rules if rule.db == db.base):
            selector = f"solvers = {quoted_list(rule.solvers)}"
            only = db if rule.is_local else None
            operations.append(_Operation("drop", selector, only, rule.when, rule.notes))
        operations += _operations(db, found.without_a_rule(db))
    is_local = all(op.db for op in operations)
    rows = [f'reason = "Drafted from a failing DBSync log. {PLACEHOLDER} these entries fail."']
    if is_local:
        rows.append(f"archs = {quoted_list(db.base for db in found.unexplained)}")
    if found.is_sweeping:
        rows.append("sweeping = true")
    needs_no_scope = is_local and len(found.unexplained) == 1
    tables: dict[tuple[str, ...], tuple[str, ...]] = {}
    for op in operations:
        scope = _only_on(op.db) if op.db and not needs_no_scope else ""
        tables.setdefault(tuple(_table(op.kind, op.selector, scope, op.when)), op.notes)
    for table, notes in tables.items():
        rows += ["", *(f"# {note}" for note in notes), *table]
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


def _operations(db: DbName, failures: list[Failure]) -> Iterator[_Operation]:
    """For the failures that no rule takes. A failure that names no key is about a whole solver."""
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
    if to_drop:
        yield _Operation("drop", _entry_list(to_drop), db)
    if to_set:
        yield _Operation("set", _entry_list(to_set), db)
    if Check.NOT_TUNABLE in solvers:
        selector = f"solvers = {quoted_list(solvers[Check.NOT_TUNABLE])}"
        yield _Operation("drop-config", selector, None)
    if Check.REPEATED_SOLVER in solvers:
        yield _Operation("dedupe", "", db)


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
