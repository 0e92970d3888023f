"""`why`: what a key holds in each DB, and what was done to it."""

import shlex

from attrs import Factory, evolve, frozen

from migrator.dbfiles.keys import perf_key_of, sizes_of
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.errors import InputError
from migrator.review.key_history import KeyHistory, key_history, keys_with_config
from migrator.review.why_input import RejectedConfig, subject_of
from migrator.state.workspace import NO_SELECTION, Selection, Workspace

_MOST_KEYS = 3


@frozen
class Explanation:
    """The result of `why`. `sizes` is empty for a perf key.

    A command or a warning may stand for several keys. `more` explains the next few, and `omitted`
    counts the rest, which the `query` command would list.
    """

    key: str
    perf_key: str
    dbs: tuple[KeyHistory, ...]
    sizes: dict[str, int] = Factory(dict)
    more: tuple["Explanation", ...] = ()
    omitted: int = 0
    query: str | None = None


def why(workspace: Workspace, text: str, selection: Selection = NO_SELECTION) -> Explanation:
    """`text` holds a find key, a perf key, a MIOpenDriver command or a run-time warning."""
    subject = subject_of(text)

    def stories_in(db: DbContext) -> dict[str, KeyHistory | None]:
        keys = keys_with_config(db, subject) if isinstance(subject, RejectedConfig) else subject
        return dict.fromkeys(keys) | {key: key_history(db, key) for key in keys[:_MOST_KEYS]}

    by_db = each_db(workspace, workspace.select(selection), load_migrations(workspace), stories_in)
    if not isinstance(subject, RejectedConfig):
        return _explanation(subject, by_db)
    keys = list(dict.fromkeys(key for stories in by_db for key in stories))
    if not keys:
        raise InputError(
            f"no selected DB has {subject.solver} with the config {subject.config[:200]!r}",
            "Name the DBs of that ROCm with --dbs DIR. "
            "If it is in a user DB, `migrate check --user-db PATH` may show it.",
        )
    when = f"config == {subject.config!r}"
    command = shlex.join(["migrate", "query", "--solver", subject.solver, "--when", when])
    return evolve(_explanation(keys, by_db), query=command)


def _explanation(keys: list[str], by_db: list[dict[str, KeyHistory | None]]) -> Explanation:
    explained = []
    for key in keys[:_MOST_KEYS]:
        stories = tuple(filter(None, (stories.get(key) for stories in by_db)))
        explained.append(Explanation(key, perf_key_of(key) or key, stories, sizes_of(key)))
    first, *more = explained
    return evolve(first, more=tuple(more), omitted=len(keys) - len(explained))
