"""Who wins a line after a change, and which migration brought that about."""

from collections.abc import Iterable

from attrs import frozen

from migrator.changes.changeset import ChangeSet, EntryName, RecordChange
from migrator.changes.slowdowns import LostWinner, lost_winners, time_ratio
from migrator.changes.tunings import is_retuned
from migrator.dbfiles.database import Database
from migrator.dbfiles.records import speed_rank
from migrator.planning.plan import MigrationPlan
from migrator.review.attribution import Attribution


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
            for solver in line.removed_solvers.difference(line.renames):
                doomed.setdefault(line.name(solver), plan.migration.id)
    return doomed


def unmeasured_winners(lines: Iterable[RecordChange], attribution: Attribution) -> list[str]:
    """The entries that newly win their line with a time of zero or less, and by no migration."""
    found = []
    for line in lines:
        new = line.winners[1]
        if not new or new.is_timed or new.time is None or not line.is_new_measurement(new.solver):
            continue
        was_timed = new.solver not in line.before or line.before[new.solver].is_timed
        if was_timed and not attribution.of(line, new.solver):
            found.append(f"{line.name(new.solver)} ({new.time:g} ms)")
    return found


def won_back(lines: Iterable[RecordChange], attribution: Attribution) -> list[WonBack]:
    """Best first."""
    won = []
    for line in lines:
        if not any(action != "removed" for action, _ in line.differences):
            continue
        old, new = line.winners
        if not new or not new.is_timed or not line.is_new_measurement(new.solver):
            continue
        if not attribution.of(line, new.solver):
            continue
        if old is None:
            won.append(WonBack(line.key, new.solver, new.time, None, None))
        elif speed_rank(new) < speed_rank(old):
            speedup = time_ratio(new.time, old.time)
            won.append(WonBack(line.key, new.solver, new.time, old.solver, speedup))
    return sorted(won, key=lambda line: (-(line.speedup or 0), line.key))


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
    by_key = {lost.key: lost for lost in lost_winners(lines)}
    return list(by_key.values())
