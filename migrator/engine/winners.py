"""What a change costs at run time. MIOpen uses a line's fastest entry, its *winner*."""

from collections.abc import Iterable, Iterator, Mapping
from math import inf

from attrs import frozen

from migrator.changes.changeset import ChangeSet, EntryName, RecordChange
from migrator.dbfiles.database import Database
from migrator.dbfiles.records import Entry, renames, speed_rank
from migrator.engine.authors import Authors
from migrator.planning.plan import MigrationPlan
from migrator.rules.migration import Migration
from migrator.support.refusal import Refusal, RefusalKind
from migrator.support.words import counted


@frozen
class LostWinner:
    """A line whose fastest entry is removed, and what takes its place.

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


def successions(
    lines: Iterable[RecordChange],
) -> Iterator[tuple[RecordChange, Entry, Entry | None]]:
    """Each line that loses its winner, with that entry and its successor."""
    for line in lines:
        if old := line.lost_winner():
            yield line, old, line.winners[1]


def lost_winners(
    lines: Iterable[RecordChange], doomed: Mapping[EntryName, str]
) -> list[LostWinner]:
    """Worst first."""
    lost = []
    for line, old, new in successions(lines):
        if new is None:
            lost.append(LostWinner(line.key, old.solver, old.time, None, None, None, naive=False))
            continue
        lost.append(
            LostWinner(
                key=line.key,
                solver=old.solver,
                time=old.time,
                successor=new.solver,
                successor_time=new.time,
                slowdown=_slowdown(old.time, new.time),
                naive=new.solver.startswith("ConvDirectNaive"),
                doomed_by=doomed.get(line.name(new.solver)),
            )
        )
    return sorted(lost, key=lambda entry: (-entry.severity, entry.key))


def slowdowns(lines: Iterable[RecordChange]) -> list[float | None]:
    """The `slowdown` of each lost winner, in any order."""
    return [new and _slowdown(old.time, new.time) for _, old, new in successions(lines)]


def won_back(lines: Iterable[RecordChange], authors: Authors) -> list[WonBack]:
    """Best first."""
    won = []
    for line in lines:
        if not any(action != "removed" for action, _ in line.differences):
            continue
        old, new = line.winners
        if not new or not line.is_new_measurement(new.solver) or not authors.of(line, new.solver):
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
    over = [lost for lost in lost_winners(changes.find_lines, {}) if lost.severity > limit]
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
            if known is None or _is_retuned(known.ending_in(line.line_before)):
                earliest[line.file, line.key] = line
    lines = []
    for (file, key), line in earliest.items():
        if file in db.files:
            until_now = line.ending_in(db.files[file].first_line(key))
            if not _is_retuned(until_now):
                lines.append(until_now)
    by_key = {lost.key: lost for lost in lost_winners(lines, {})}
    return list(by_key.values())


def _slowdown(old: float | None, new: float | None) -> float | None:
    """Real DBs hold times of zero and less."""
    if old is None or new is None or min(old, new) <= 0:
        return None
    return new / old


def _is_retuned(line: RecordChange) -> bool:
    old_times = {entry.time for entry in line.before.values()}
    return any(entry.time not in old_times for entry in line.after.values())
