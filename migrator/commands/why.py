"""`why`: what a key holds in each DB, and what was done to it."""

from functools import partial

from attrs import frozen

from migrator.dbfiles.keys import perf_key_of
from migrator.engine.context import each_db
from migrator.engine.key_story import KeyStory, key_in, key_story
from migrator.engine.migrations import load_migrations
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class Explanation:
    """The result of `why`."""

    key: str
    perf_key: str
    dbs: tuple[KeyStory, ...]


def why(workspace: Workspace, text: str, selection: Selection = NO_SELECTION) -> Explanation:
    """`text` is a find key, a perf key, or a pasted line that holds one."""
    key = key_in(text)
    selected = workspace.select(selection)
    stories = each_db(workspace, selected, load_migrations(workspace), partial(key_story, key=key))
    return Explanation(key, perf_key_of(key) or key, tuple(stories))
