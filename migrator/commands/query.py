"""`query`: the entries that match, counted by group."""

from collections.abc import Sequence
from pathlib import Path

from attrs import evolve, frozen

from migrator.drafting.log_failures import failures_by_db
from migrator.engine.context import DbContext, each_db
from migrator.review.query import DbAnswer, Question, answer, expression_of, selector_of
from migrator.rules.graph import NO_MIGRATIONS
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.arguments import several
from migrator.support.reading import StrPath
from migrator.support.words import suggestion


@frozen
class Answer:
    """The result of `query`."""

    dbs: tuple[DbAnswer, ...]
    warnings: tuple[str, ...]


def query(
    workspace: Workspace,
    selection: Selection = NO_SELECTION,
    *,
    solvers: Sequence[str] = (),
    when: str | None = None,
    by: Sequence[str] = (),
    log: StrPath | None = None,
    limit: int | None = None,
) -> Answer:
    """The entries of `solvers` for which `when` holds, counted by the expressions in `by`.

    With a `log`, it looks at the DBs that failed, and by default at the solvers that did. `limit`
    bounds how many entries are listed for each DB; all are counted.
    """
    selector = selector_of(solvers, when)
    terms = {source: expression_of("--by", source) for source in several(by)}
    selected = workspace.select(selection)
    failures = None
    if log is not None:
        failures = failures_by_db(workspace, Path(log), selection)
        selected = [files for files in selected if files.name in failures]

    def ask(db: DbContext) -> tuple[DbAnswer, set[str]]:
        own = None if failures is None else failures[db.name]
        failed = frozenset(failure.solver for failure in own or ())
        narrowed = evolve(selector, solvers=selector.solvers or failed or None)
        found = answer(db, Question(narrowed, terms, limit), own)
        return found, _solvers(db, selector.named_solvers)

    answers = each_db(workspace, selected, NO_MIGRATIONS, ask)
    known = set().union(*(names for _, names in answers))
    warnings = []
    for solver in sorted(selector.named_solvers - known):
        warnings.append(f"no selected DB has the solver {solver!r}. {suggestion(solver, known)}")
    return Answer(tuple(found for found, _ in answers), tuple(warnings))


def _solvers(db: DbContext, named: frozenset[str]) -> set[str]:
    """Its common solvers, and those of the named ones that it has."""
    solvers: set[str] = set()
    for text in db.database.find_texts().values():
        solvers |= text.common_solvers
        solvers.update(filter(text.has_solver, named))
    return solvers
