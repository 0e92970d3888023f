"""Holding what a build said of one DB against the migrations."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from attrs import frozen

from migrator.changes.changeset import KeyAndSolver, RecordChange
from migrator.changes.slowdowns import lost_winners, slowdowns
from migrator.dbfiles.records import items_on
from migrator.drafting.unexplained import explained_by
from migrator.engine.assessment import assess
from migrator.engine.context import DbContext
from migrator.evidence.failures import CALLS_FOR_REMOVAL, Check, one_for_each_entry
from migrator.evidence.methods.dbsync.before import Before
from migrator.evidence.methods.dbsync.chains import chains_of, was_needed
from migrator.forecasting.run import Answers, claims_on, memory_of

PredictionKind = Literal["explained", "unexplained", "unconfirmed", "unknown"]


@frozen
class Prediction:
    """Some entries of one DB, and what removing them costs.

    `cause` is a migration's id, what the test holds against them, or why it cannot judge them.
    """

    kind: PredictionKind
    cause: str
    entries: int
    solvers: tuple[str, ...] = ()
    winners_lost: int = 0
    worst_slowdown: float | None = None
    emptied_lines: int = 0


@frozen(kw_only=True)
class DbForecast:
    """The result of `forecast` for one DB. Its counts are the sums of its `causes`.

    One that was not `tested` has a `reason`, and `broke` unless the build just has no test for it.
    `to_verify` are the migrations that wait for a run on its `machine`.
    """

    db: str
    machine: str
    memory_bytes: int | None
    tested: bool
    reason: str | None
    broke: bool
    explained: int
    unexplained: int
    unconfirmed: int
    unknown: int
    causes: tuple[Prediction, ...]
    to_verify: tuple[str, ...]


def outlook(db: DbContext, answers: Answers) -> DbForecast:
    causes = []
    if not answers.error:
        before = Before(answers.results)
        causes += [*_failing(db, before), *_unconfirmed(db, before, answers)]
        causes += [
            Prediction("unknown", reason, count) for reason, count in answers.unknown.items()
        ]

    def total(kind: PredictionKind) -> int:
        return sum(cause.entries for cause in causes if cause.kind == kind)

    steps = {each.migration.id: each.next_step for each in assess(db)}
    return DbForecast(
        db=db.name.base,
        machine=db.name.machine,
        memory_bytes=memory_of(db),
        tested=not answers.error,
        reason=answers.error,
        broke=bool(answers.error) and not answers.lacks_test,
        explained=total("explained"),
        unexplained=total("unexplained"),
        unconfirmed=total("unconfirmed"),
        unknown=total("unknown"),
        causes=tuple(causes),
        to_verify=tuple(id for id, step in steps.items() if step and step.need == "verify"),
    )


def _failing(db: DbContext, before: Before) -> Iterator[Prediction]:
    """An entry that several migrations explain counts for the first."""
    groups: dict[tuple[PredictionKind, str], list[KeyAndSolver]] = defaultdict(list)
    going: set[KeyAndSolver] = set()
    for failure in one_for_each_entry(before.real_failures):
        entries = [failure.entry]
        if failure.check is Check.UNKNOWN_SOLVER:
            entries = [
                (key, failure.solver) for key in db.database.hip_find.keys_with(failure.solver)
            ]
        elif failure.solver in before.unknown_solvers:
            continue
        if failure.check in CALLS_FOR_REMOVAL:
            going.update(entries)
        if ids := explained_by(db, failure):
            groups["explained", ids[0]] += entries
        else:
            groups["unexplained", failure.check.description] += entries
    lines = (_without(db, key, going) for key in {key for key, _ in going})
    losses = {(loss.key, loss.solver): loss for loss in lost_winners(lines)}
    for (kind, cause), entries in sorted(groups.items()):
        own = [losses[entry] for entry in entries if entry in losses]
        solvers = tuple(sorted({solver for _, solver in entries if solver}))
        worst = max(slowdowns(own), default=None)
        emptied = sum(loss.successor is None for loss in own)
        yield Prediction(kind, cause, len(entries), solvers, len(own), worst, emptied)


def _without(db: DbContext, key: str, going: set[KeyAndSolver]) -> RecordChange:
    file = db.name.hip_find_file
    line = db.database.files[file].first_line(key)
    kept = [item for item in items_on(line) if (key, item.partition(":")[0]) not in going]
    return RecordChange(file, key, line, f"{key}={';'.join(kept)}")


def _unconfirmed(db: DbContext, before: Before, answers: Answers) -> Iterator[Prediction]:
    claims = claims_on(db)
    chains = chains_of(claims)
    for claim in claims:
        judged = (change for change in claim.entries if change.entry not in answers.unjudged)
        accepted = {change.entry for change in judged if not was_needed(change, chains, before)}
        if accepted:
            yield Prediction("unconfirmed", claim.id, len(accepted))
