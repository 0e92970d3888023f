"""What a change costs at run time. MIOpen uses a line's fastest entry, its *winner*."""

from collections.abc import Iterable, Mapping
from math import inf

from attrs import frozen

from migrator.changes.changeset import ChangeSet, EntryName, RecordChange
from migrator.changes.tunings import is_retuned
from migrator.dbfiles.database import Database
from migrator.dbfiles.records import renames, speed_rank
from migrator.engine.authors import Authors
from migrator.planning.plan import MigrationPlan
from migrator.rules.migration import Migration
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted


@frozen
class LostWinner:
    """A line whose fastest entry is removed or slower, and its fastest entry now.

    `slowdown` is None without a successor or a usable time. `doomed_by` is the pending migration
    that would remove the successor too.
    """

    key: str
    solver: str
    time: float | None
    successor: str | None
    successor_time: float | None
    slowdown: float | None
    naive: bool
    doomed_by: str | None = None

    @property
    def severity(self) -> float:
        if self.successor is None:
            return inf
        return self.slowdown or 0


@frozen
class WonBack:
    """A line whose fastest entry a migration has brought. `previous` is None for a new line."""

    key: str
    solver: str
    time: float | None
    previous: str | None
    speedup: float | None


def doomed_entries(plans: Iterable[MigrationPlan]) -> dict[EntryName, str]:
    """The entries that these plans would remove, each with the first migration to do so."""
    doomed: dict[EntryName, str] = {}
    for plan in plans:
        for line in plan.changes.find_lines:
            gone = line.before.keys() - line.after.keys()
            for solver in gone - renames(line.before, line.after).keys():
                doomed.setdefault(line.name(solver), plan.migration.id)
    return doomed


def lost_winners(
    lines: Iterable[RecordChange], doomed: Mapping[EntryName, str]
) -> list[LostWinner]:
    """The lines whose fastest entry is removed, worst first."""
    return _worst_first(_succession(line, doomed) for line in lines if line.lost_winner())


def slower_lines(lines: Iterable[RecordChange]) -> list[LostWinner]:
    """The lines that keep their winner's solver, and whose best time rises. Worst first."""
    slower = []
    for line in lines:
        old, new = line.winners
        if old and new and not line.lost_winner() and (_slowdown(old.time, new.time) or 0) > 1:
            slower.append(_succession(line, {}))
    return _worst_first(slower)


def slowdowns(losses: Iterable[LostWinner]) -> list[float]:
    """A refresh may put a faster entry in a lost winner's place, which is no slowdown."""
    return [loss.slowdown for loss in losses if loss.slowdown and loss.slowdown >= 1]


def unmeasured_winners(lines: Iterable[RecordChange], authors: Authors) -> list[str]:
    """The entries that newly win their line with a time of zero or less, and by no migration."""
    found = []
    for line in lines:
        new = line.winners[1]
        if not new or new.is_timed or new.time is None or not line.is_new_measurement(new.solver):
            continue
        was_timed = new.solver not in line.before or line.before[new.solver].is_timed
        if was_timed and not authors.of(line, new.solver):
            found.append(f"{line.name(new.solver)} ({new.time:g} ms)")
    return found


def won_back(lines: Iterable[RecordChange], authors: Authors) -> list[WonBack]:
    """Best first."""
    won = []
    for line in lines:
        if not any(action != "removed" for action, _ in line.differences):
            continue
        old, new = line.winners
        if not new or not new.is_timed or not line.is_new_measurement(new.solver):
            continue
        if not authors.of(line, new.solver):
            continue
        if old is None:
            won.append(WonBack(line.key, new.solver, new.time, None, None))
        elif speed_rank(new) < speed_rank(old):
            speedup = _slowdown(new.time, old.time)
            won.append(WonBack(line.key, new.solver, new.time, old.solver, speedup))
    return sorted(won, key=lambda line: (-(line.speedup or 0), line.key))


def too_slow(migration: Migration, changes: ChangeSet) -> Refusal | None:
    """By the recorded times. A line that is left empty is slower than any limit."""
    limit = migration.max_slowdown
    if limit is None or limit == inf:
        return None
    losses = [*lost_winners(changes.find_lines, {}), *slower_lines(changes.find_lines)]
    over = _worst_first(loss for loss in losses if loss.severity > limit)
    if not over:
        return None
    worst = over[0]
    fate = "is left empty"
    if worst.successor:
        fate = f"is {worst.severity:,.2f}x slower, from {worst.solver} to {worst.successor}"
    return Refusal(
        RefusalKind.TOO_SLOW,
        f"it slows {counted(len(over), 'line')} by more than max_slowdown = {limit:g}; "
        f"the worst, {worst.key}, {fate}. Narrow the rule, or raise the limit",
    )


def winners_still_lost(records: Iterable[ChangeSet], db: Database) -> list[LostWinner]:
    """Worst first, one for each key. A line that has been tuned again since is left out."""
    earliest: dict[tuple[str, str], RecordChange] = {}
    for changes in records:
        for line in changes.find_lines:
            known = earliest.get((line.file, line.key))
            if known is None or is_retuned(line.before, known.before.values()):
                earliest[line.file, line.key] = line
    lines = []
    for (file, key), line in earliest.items():
        if file in db.files:
            until_now = line.ending_in(db.files[file].first_line(key))
            if not is_retuned(until_now.after, line.before.values()):
                lines.append(until_now)
    by_key = {lost.key: lost for lost in lost_winners(lines, {})}
    return list(by_key.values())


def _slowdown(old: float | None, new: float | None) -> float | None:
    """Real DBs hold times of zero and less."""
    if old is None or new is None or min(old, new) <= 0:
        return None
    return new / old


def _succession(line: RecordChange, doomed: Mapping[EntryName, str]) -> LostWinner:
    old, new = line.winners
    assert old
    if new is None:
        return LostWinner(line.key, old.solver, old.time, None, None, None, naive=False)
    return LostWinner(
        key=line.key,
        solver=old.solver,
        time=old.time,
        successor=new.solver,
        successor_time=new.time,
        slowdown=_slowdown(old.time, new.time),
        naive=new.solver.startswith("ConvDirectNaive"),
        doomed_by=doomed.get(line.name(new.solver)),
    )


def _worst_first(losses: Iterable[LostWinner]) -> list[LostWinner]:
    return sorted(losses, key=lambda loss: (-loss.severity, loss.key))
