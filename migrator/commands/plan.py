"""`plan`: what the pending migrations would do, with no GPU."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from attrs import frozen

from migrator.engine.cached import ask_each
from migrator.engine.context import DbContext, each_db
from migrator.engine.migrations import load_migrations
from migrator.engine.name_usage import name_usage
from migrator.engine.out_folder import staging_for
from migrator.review.preview import DbPlan, preview
from migrator.review.typos import NameUsage, name_warnings
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.reading import StrPath


@frozen
class Plan:
    """The result of `plan`."""

    dbs: tuple[DbPlan, ...]
    warnings: tuple[str, ...]
    out: str | None


@frozen
class _Preview:
    """One DB's share of the result, as it is cached."""

    plan: DbPlan
    usage: NameUsage


def plan(
    workspace: Workspace,
    selection: Selection = NO_SELECTION,
    ids: Sequence[str] = (),
    *,
    out: StrPath | None = None,
) -> Plan:
    """The whole effect of all pending migrations, or of those named, unverifiable entries included.

    `out` receives each selected DB's resulting files, unpacked, under their run-time names.
    """

    def answer(db: DbContext, folder: Path | None = None) -> _Preview:
        return _Preview(preview(db, ids, folder), name_usage(db))

    selected = workspace.select(selection)
    if out is None:
        previews = ask_each(workspace, selected, _Preview, answer, tuple(ids))
    else:
        graph = load_migrations(workspace)
        with staging_for(workspace, Path(out)) as staging:
            previews = each_db(workspace, selected, graph, partial(answer, folder=staging))
    return Plan(
        dbs=tuple(each.plan for each in previews),
        warnings=name_warnings(workspace, selection, [each.usage for each in previews]),
        out=None if out is None else os.fspath(out),
    )
