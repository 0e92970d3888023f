"""`plan`: what the pending migrations would do, with no GPU."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import frozen

from migrator.changes.changeset import RecordChange
from migrator.dbfiles.names import discover
from migrator.engine.cached import ask_each
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.engine.name_usage import name_usage
from migrator.engine.name_warnings import NameUsage, warnings
from migrator.engine.notes import plan_notes, require_no_clash
from migrator.engine.summary import Authors, DbDelta, db_delta, doomed_entries, successions
from migrator.errors import InputError
from migrator.planning.plan import KeptEntry, MigrationPlan
from migrator.planning.planner import Planner
from migrator.state.workspace import NO_SELECTION, Selection, Workspace
from migrator.support.reading import StrPath


@frozen
class NearThreshold:
    """The entry nearest to a size limit on one side of it."""

    size: str
    limit: int
    value: int
    key: str
    solver: str
    matched: bool


@frozen(kw_only=True)
class PlannedMigration:
    """`successors_doomed` counts the lost winners whose successor a later pending migration removes."""

    id: str
    title: str
    entries: int
    perf_entries: int
    winners_lost: int
    successors_doomed: int
    hindrance: str | None
    notes: tuple[str, ...]
    undecided: tuple[KeptEntry, ...]
    unverifiable: int
    near_thresholds: tuple[NearThreshold, ...]


@frozen
class DbPlan:
    db: str
    drift: bool
    migrations: tuple[PlannedMigration, ...]
    delta: DbDelta


@frozen
class Plan:
    dbs: tuple[DbPlan, ...]
    warnings: tuple[str, ...]
    out: str | None


@frozen
class _Forecast:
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
    selected = workspace.select(selection)
    if out is None:
        forecasts = ask_each(
            workspace, selected, _Forecast, lambda db: _forecast(db, ids, None), tuple(ids)
        )
    else:
        graph = load_migrations(workspace)
        with _staging_for(workspace, Path(out)) as staging:
            forecasts = each_db(workspace, selected, graph, lambda db: _forecast(db, ids, staging))
    found = warnings(workspace, selection, [forecast.usage for forecast in forecasts])
    return Plan(
        tuple(forecast.plan for forecast in forecasts),
        found,
        None if out is None else os.fspath(out),
    )


def _forecast(db: DbContext, ids: Sequence[str], out: Path | None) -> _Forecast:
    db.require_faithful_migrations()
    wanted = db.graph.with_prerequisites(ids) if ids else list(db.graph)
    planner = db.new_planner(whole_effect=True, watch_thresholds=True)
    db.workspace.progress.step(f"{db.name.base}: planning")
    chosen = [migration for migration in planner.gates.migrations if migration in wanted]
    all_steps = planner.sequence(
        [*chosen, *(m for m in planner.gates.migrations if m not in chosen)]
    )
    steps = all_steps[: len(chosen)]
    for step in steps:
        require_no_clash(step)
    result = steps[-1].after if steps else db.database
    result.start_hashing()
    if out:
        result.write_unpacked(out)
    migrations = tuple(
        _summary(planner, step, all_steps[position + 1 :])
        for position, step in enumerate(steps)
        if step.has_work or step.undecided or step.notes or not db.ledger.has_had(step.migration)
    )
    usage, authors = name_usage(db), Authors((step.migration.id, step.changes) for step in steps)
    # Last, as it waits for the digests.
    delta = db_delta(
        db.database, result, _net_lines(steps), authors, doomed_entries(all_steps[len(chosen) :])
    )
    return _Forecast(DbPlan(db.name.base, db.has_drifted, migrations, delta), usage)


def _net_lines(steps: Sequence[MigrationPlan]) -> list[RecordChange]:
    lines: dict[tuple[str, str], RecordChange] = {}
    for line in (
        line for step in steps for line in (*step.changes.find_lines, *step.changes.perf_lines)
    ):
        earlier = lines.get((line.file, line.key))
        lines[line.file, line.key] = earlier.ending_in(line.after) if earlier else line
    return [lines[place] for place in sorted(lines) if lines[place].differences]


def _summary(
    planner: Planner, step: MigrationPlan, later: Sequence[MigrationPlan]
) -> PlannedMigration:
    lost = list(successions(step.changes.find_lines))
    doomed = doomed_entries(later) if lost else {}
    return PlannedMigration(
        id=step.migration.id,
        title=step.migration.title,
        entries=step.changes.find_count,
        perf_entries=step.changes.perf_count,
        winners_lost=len(lost),
        successors_doomed=sum(
            (line.file, line.key, new.solver) in doomed for line, _, new in lost if new
        ),
        hindrance=step.refusal.text if step.refusal else None,
        notes=plan_notes(step),
        undecided=() if step.lacks_a_fact else tuple(step.undecided),
        unverifiable=len(step.unverifiable),
        near_thresholds=tuple(_near_thresholds(planner, step)),
    )


def _near_thresholds(planner: Planner, step: MigrationPlan) -> Iterator[NearThreshold]:
    matcher = planner.matcher
    for op in step.migration.operations:
        for watch in matcher.sieves[op].watches if op in matcher.sieves else ():
            matched = {
                (m.key, m.entry.solver)
                for m in matcher.in_original(step.migration, op)
                if not m.doubt
            }
            for near in filter(None, (watch.below, watch.above)):
                is_matched = (near.key, near.solver) in matched
                yield NearThreshold(*watch.threshold, near.size, near.key, near.solver, is_matched)


@contextmanager
def _staging_for(workspace: Workspace, out: Path) -> Iterator[Path]:
    """Files reach `out` only once every DB has been planned."""
    target = out.resolve()
    homes = {
        path.resolve().parent for files in discover(workspace.dbs) for path in files.paths.values()
    }
    if target in homes or any(
        target.is_relative_to(f.resolve()) for f in (workspace.dbs, workspace.state)
    ):
        raise InputError(
            "--out cannot be the DB folder or lie in it",
            "Only `migrate apply` writes there.",
            file=out,
        )
    is_new = not target.exists()
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make it a folder: {error.strerror}", "Choose another --out.", file=out
        ) from error
    try:
        with TemporaryDirectory(prefix=".migrate-", dir=target) as staging:
            yield Path(staging)
            for path in Path(staging).iterdir():
                path.replace(target / path.name)
    finally:
        if is_new:
            with suppress(OSError):
                target.rmdir()
