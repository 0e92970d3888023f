"""`forecast`: what a build will say of every DB, with no GPU. It is never evidence."""

from functools import partial

from attrs import evolve, frozen

from migrator.dbfiles.names import DbFiles, DbName
from migrator.drafting.repair import DraftOptions, Repair, draft_repair, opening_in_turn
from migrator.drafting.scope import DraftedRule
from migrator.drafting.tested import Tested
from migrator.drafting.writer import require_draft_flags
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.errors import InputError
from migrator.evidence.host.machine import Machine
from migrator.evidence.methods.dbsync.before import Before
from migrator.evidence.runner import DEFAULT_TIMEOUT_SECONDS
from migrator.forecasting import device
from migrator.forecasting.outlook import DbForecast, outlook
from migrator.forecasting.progress import Bar
from migrator.forecasting.run import Answers, Build, ask
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.reading import StrPath
from migrator.support.words import listed


@frozen
class Forecast:
    """The result of `forecast`.

    `drafted` is the path of the migration that it wrote, which the `dbs` take into account.
    `not_drafted` says for which failures it wrote none.
    """

    dbs: tuple[DbForecast, ...]
    strict: bool = False
    drafted: str | None = None
    rules: tuple[DraftedRule, ...] = ()
    not_drafted: tuple[str, ...] = ()

    @property
    def is_complete(self) -> bool:
        """Whether every entry of every DB was judged."""
        return all(db.tested and not db.unknown for db in self.dbs)

    @property
    def passed(self) -> bool:
        if any(db.unexplained or db.unconfirmed or db.broke for db in self.dbs):
            return False
        return self.is_complete or not self.strict


def forecast(
    workspace: Workspace,
    selection: Selection = NO_SELECTION,
    *,
    gtest: StrPath | None = None,
    simulate: bool = False,
    draft: str | None = None,
    sweeping: bool = False,
    strict: bool = False,
    timeout: float | None = None,
) -> Forecast:
    """Run StaticFDBSync on each selected DB, against a stand-in for that DB's GPU.

    With `simulate`, the simulator plays the build. `draft` is the title of one migration to write
    for the failures that none explains. `timeout` is for each process.
    """
    if bool(gtest) == simulate:
        raise InputError("forecast needs one build", "Give --gtest PATH, or else --simulate.")
    require_draft_flags(draft, sweeping)
    if draft:
        workspace.require_own_dbs()
    dbs = workspace.select(selection)
    build = Build(Machine(), timeout or DEFAULT_TIMEOUT_SECONDS)
    if gtest:
        build = evolve(build, gtest=build.machine.find_program(gtest), preload=device.library())
    # Failures are kept only for a draft, so that memory does not grow with the number of DBs.
    answers: dict[DbName, Answers] | None = {} if draft else None
    result = Forecast(_test(workspace, dbs, build, answers), strict)
    _require_a_tested_db(result)
    if not draft or not answers or not any(db.unexplained for db in result.dbs):
        return result
    try:
        repair = _draft(workspace, draft, answers, sweeping)
    except InputError as error:
        return evolve(result, not_drafted=(str(error),))
    graph = load_migrations(workspace)
    return Forecast(
        dbs=tuple(each_db(workspace, dbs, graph, lambda db: outlook(db, answers[db.name]))),
        strict=strict,
        drafted=repair.path and workspace.relative(repair.path),
        rules=repair.rules,
        not_drafted=(
            *dict.fromkeys(map(str, repair.unsound.values())),
            *repair.failures.not_droppable,
        ),
    )


def _test(
    workspace: Workspace, dbs: list[DbFiles], build: Build, kept: dict[DbName, Answers] | None
) -> tuple[DbForecast, ...]:
    bar = Bar(workspace.progress, len(dbs))

    def test(db: DbContext) -> DbForecast:
        db.require_faithful_migrations()
        answers = ask(build, db)
        if kept is not None:
            kept[db.name] = answers
        result = outlook(db, answers)
        bar.finished.append(db.name.base)
        return result

    # The slowest DB starts first, so that reading its log overlaps the other tests.
    largest_first = sorted(dbs, key=_size, reverse=True)
    graph = load_migrations(workspace)
    try:
        results = each_db(evolve(workspace, progress=bar), largest_first, graph, test)
    finally:
        build.machine.stopping.set()
    return tuple(results[largest_first.index(files)] for files in dbs)


def _size(files: DbFiles) -> int:
    return sum(path.stat().st_size for path in files.paths.values() if path.exists())


def _require_a_tested_db(result: Forecast) -> None:
    if not any(db.tested for db in result.dbs):
        worst_first = sorted(result.dbs, key=lambda db: not db.broke)
        reasons = listed((f"{db.db}: {db.reason}" for db in worst_first), 1) or "there is none"
        raise InputError(f"no DB could be tested: {reasons}", "Mend that, and run it again.")


def _draft(
    workspace: Workspace, title: str, answers: dict[DbName, Answers], sweeping: bool
) -> Repair:
    open_db = opening_in_turn(workspace)
    tested = []
    for name, own in sorted(answers.items(), key=lambda pair: pair[0].base):
        if not own.error:
            failures = Before(own.results).real_failures
            tested.append(Tested(name, partial(open_db, name), failures, own.unjudged))
    return draft_repair(workspace, title, tested, DraftOptions(sweeping))
