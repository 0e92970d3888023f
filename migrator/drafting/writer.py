"""Writing a new migration's file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import tomli_w

from migrator.dbfiles.names import DbName, parse_db_name
from migrator.drafting.scope import DraftedRule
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
    """One `[[op]]` to write. It is for every DB, unless it has `archs`."""

    kind: str
    selector: str
    archs: tuple[str, ...] = ()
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


def draft_text(
    rules: Sequence[DraftedRule], listed: dict[DbName, list[Failure]], is_sweeping: bool
) -> str:
    """The body of a migration. Where its operations differ in scope, each has its own in `when`."""
    operations = []
    for rule in rules:
        selector = f"solvers = {quoted_list(rule.solvers)}"
        operations.append(_Operation("drop", selector, rule.archs, rule.when, rule.notes))
    for db, failures in listed.items():
        operations += _operations(db, failures)
    rows = [f'reason = "Drafted from what DBSync rejects. {PLACEHOLDER} these entries fail."']
    archs: tuple[str, ...] = ()
    if all(op.archs for op in operations):
        archs = tuple(dict.fromkeys(name for op in operations for name in op.archs))
        rows.append(f"archs = {quoted_list(archs)}")
    if is_sweeping:
        rows.append("sweeping = true")
    for op in dict.fromkeys(operations):
        scope = "" if op.archs == archs else _only_on(op.archs)
        rows += ["", *(f"# {note}" for note in op.notes)]
        rows += _table(op.kind, op.selector, scope, op.when)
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
        yield _Operation("drop", _entry_list(to_drop), (db.base,))
    if to_set:
        yield _Operation("set", _entry_list(to_set), (db.base,))
    if Check.NOT_TUNABLE in solvers:
        selector = f"solvers = {quoted_list(solvers[Check.NOT_TUNABLE])}"
        yield _Operation("drop-config", selector)
    if Check.REPEATED_SOLVER in solvers:
        yield _Operation("dedupe", "", (db.base,))


def _entry_list(failures: list[Failure]) -> str:
    rows = "".join(f"    {_inline_table(failure)},\n" for failure in failures)
    return f"entries = [\n{rows}]"


def _only_on(archs: Sequence[str]) -> str:
    tests = []
    for db in filter(None, map(parse_db_name, archs)):
        tests.append(f"arch == '{db.arch}' and cu == {db.cu}" if db.cu else f"arch == '{db.arch}'")
    either = " or ".join(tests)
    return f"({either})" if len(tests) > 1 else either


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


def require_draft_flags(title: str | None, sweeping: bool) -> None:
    if title is not None:
        require_title(title)
    elif sweeping:
        raise InputError("--sweeping goes with --draft", "Add that, or leave --sweeping out.")


def require_title(title: str) -> None:
    if not title.strip():
        raise InputError("the title is empty", "Say in a few words what the gate is.")
