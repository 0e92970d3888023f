"""`why`: what a key holds in each DB, and what was done to it."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from attrs import Factory, evolve, frozen

from migrator.dbfiles.keys import perf_key_of, sizes_of
from migrator.dbfiles.names import discover
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.errors import InputError
from migrator.review.key_history import KeyHistory, key_histories, keys_with_clues
from migrator.review.log_text import read_logs
from migrator.review.logged_commands import Shapes
from migrator.review.run_time_warnings import Clue, about_clues, about_unreadable
from migrator.review.why_input import mentions_in
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.words import counted

_MOST_KEYS_OF_A_WARNING = 3
_ARCHS_WITH_TF32 = ("gfx942", "gfx95")

_Stories = dict[str, KeyHistory | None]


@frozen
class Explanation:
    """The result of `why`. `sizes` is empty for a perf key, and `key` if there are only `notes`.

    A text may stand for several keys, and `more` explains the others. Of a warning's keys it has
    only a few: `omitted` counts the rest, which the `query` command would list. `held` counts, for
    each DB, those of the text's `shapes` for which it has a find line.
    """

    key: str
    perf_key: str
    dbs: tuple[KeyHistory, ...]
    sizes: dict[str, int] = Factory(dict)
    more: tuple["Explanation", ...] = ()
    omitted: int = 0
    query: str | None = None
    shapes: int = 0
    held: dict[str, int] = Factory(dict)
    notes: tuple[str, ...] = ()


def why(workspace: Workspace, text: str, selection: Selection = NO_SELECTION) -> Explanation:
    """`text` holds keys, MIOpenDriver commands or run-time warnings, or names a file that does."""
    if os.path.exists(text):
        text = "\n".join(read_logs(Path(text), workspace.max_unpacked_bytes).values())
    shapes, clues, unreadable_files, errors = mentions_in(text)
    notes = [about_unreadable(file, discover(workspace.dbs)) for file in unreadable_files]
    notes += about_clues(clues)
    if errors:
        notes.append(f"{counted(len(errors), 'command')} left out. Of the first: {errors[0]}")
    selected = workspace.select(selection)
    graph = load_migrations(workspace)
    explanation = Explanation("", "", ())
    if shapes:
        results = each_db(workspace, selected, graph, lambda db: _stories_of_shapes(db, shapes))
        explanation = _explanation(list(shapes), [stories for stories, _ in results])
        held = {files.name.base: n for files, (_, n) in zip(selected, results, strict=True)}
        explanation = evolve(explanation, shapes=len(shapes), held=held)
    elif clues:
        by_db = each_db(workspace, selected, graph, lambda db: _stories_of_clues(db, clues))
        if keys := list(dict.fromkeys(key for stories in by_db for key in stories)):
            told = keys[:_MOST_KEYS_OF_A_WARNING]
            explanation = _explanation(told, [{k: each.get(k) for k in told} for each in by_db])
            explanation = evolve(explanation, omitted=len(keys) - len(told))
        elif clues[0].config and not unreadable_files:
            raise _no_such_config(clues[0])
        else:
            notes.append(f"No selected DB has {clues[0].solver} with {clues[0].condition}.")
    query = _query(workspace, clues) if clues else None
    return evolve(explanation, notes=tuple(notes), query=query)


def _stories_of_shapes(db: DbContext, shapes: Shapes) -> tuple[_Stories, int]:
    """A shape's other key counts where the DB has it. Also, how many of the shapes it has."""
    has_tf32 = db.name.arch.startswith(_ARCHS_WITH_TF32)
    histories = key_histories(db, [*shapes, *(key for keys in shapes.values() for key in keys)])
    stories: _Stories = {}
    held = 0
    for key, others in shapes.items():
        if has_tf32 and key.endswith("_cxTF32"):
            others = [other for other in others if other.endswith("_cxTF32")]
        present = [each for each in (key, *others) if histories[each].entries]
        stories |= {each: histories[each] for each in (key, *present)}
        held += bool(present)
    return stories, held


def _stories_of_clues(db: DbContext, clues: Sequence[Clue]) -> _Stories:
    keys = keys_with_clues(db, clues)
    return {**dict.fromkeys(keys), **key_histories(db, keys[:_MOST_KEYS_OF_A_WARNING])}


def _explanation(keys: list[str], by_db: list[_Stories]) -> Explanation:
    """Of these keys first, and then of any other that a DB tells of."""
    explained = []
    for key in dict.fromkeys([*keys, *(key for stories in by_db for key in stories)]):
        stories = tuple(filter(None, (stories.get(key) for stories in by_db)))
        explained.append(Explanation(key, perf_key_of(key) or key, stories, sizes_of(key)))
    return evolve(explained[0], more=tuple(explained[1:]))


def _query(workspace: Workspace, clues: Sequence[Clue]) -> str:
    words = ["migrate", "query"]
    if workspace.is_visiting:
        words += ["--dbs", str(workspace.dbs)]
    for solver in dict.fromkeys(clue.solver for clue in clues):
        words += ["--solver", solver]
    when = " or ".join(dict.fromkeys(clue.condition for clue in clues))
    return shlex.join([*words, "--when", when])


def _no_such_config(clue: Clue) -> InputError:
    return InputError(
        f"no selected DB has {clue.solver} with the config {clue.config[:200]!r}",
        "Name the DBs of that ROCm with --dbs DIR. "
        "If it is in a user DB, `migrate check --user-db PATH` may show it.",
    )
