"""Summing up what differs between two versions of a DB. `plan` and `diff` share it."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median

from attrs import Factory, frozen

from migrator.changes.changeset import EntryName, RecordChange
from migrator.changes.consistency import (
    lacks_perf_db,
    line_count,
    newly_missing_configs,
    newly_repeated_solvers,
)
from migrator.changes.slowdowns import (
    LostWinner,
    by_slowdown,
    lost_winners,
    slowdowns,
    slower_lines,
)
from migrator.dbfiles.database import Database
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import Entry
from migrator.evidence.receipt_summary import ReceiptSummary
from migrator.review.attribution import Attribution
from migrator.review.effects import Cause
from migrator.review.outside import Refresh
from migrator.review.winners import WonBack, unmeasured_winners, won_back

SLOWDOWN_BOUNDS = (1.1, 1.5, 2, 5, 10, 100)


@frozen
class Counts:
    """How many entries, or lines, met each fate. A renamed entry is removed and added."""

    removed: int = 0
    added: int = 0
    changed: int = 0

    @classmethod
    def of(cls, actions: Iterable[str]) -> "Counts":
        return cls(**Counter(actions))


@frozen
class FileDelta:
    """The changes to one file. A digest is None where the file does not exist."""

    file: str
    kind: str
    before: str | None
    after: str | None
    entries: Counts
    lines: Counts
    by_solver: dict[str, Counts]


@frozen
class EntryDelta:
    """The change to one entry. `migration` is None where none explains it.

    A rename is a removal with `renamed_to`, and an addition with `renamed_from`. A `repeat` is an
    item that MIOpen ignores, since an earlier one on its line has the same solver.
    """

    action: str
    file: str
    key: str
    solver: str
    before: str | None
    after: str | None
    migration: str | None
    renamed_to: str | None = None
    renamed_from: str | None = None
    repeat: bool = False


@frozen
class Renaming:
    """Find entries that have passed to another solver, with the times that the old one had."""

    old: str
    new: str
    entries: int


@frozen(kw_only=True)
class DbDelta:
    """All that differs between two versions of a DB.

    `failing` counts, for each receipt behind the `causes`, the entries that failed StaticFDBSync
    before and after. `removed_outside` counts, by migration, its entries that went with no record,
    and `changed_by_hand` the other such changes to lines that were not tuned again. `lost_lines`
    and `lost_files` went whole, for the `loss_reason` that was declared.
    The slowdowns are those of the `lost_winners` and of the `slower_lines`, which keep theirs.
    `unmeasured_winners`, `missing_perf`, `repeated` and `lacks_perf_db` hold only what is new, as
    do `hidden_lines` and `run_together`, which count by file what joining files has left. A DB that
    `is_new` had no file in the base. `unexplained` counts the changes of a `refresh` too.
    """

    db: str
    files: tuple[FileDelta, ...]
    causes: tuple[Cause, ...] = ()
    failing: dict[str, tuple[int, ...]] = Factory(dict)
    unexplained: int
    removed_outside: dict[str, int] = Factory(dict)
    emptied_keys: tuple[str, ...]
    lost_winners: tuple[LostWinner, ...]
    median_slowdown: float | None
    worst_slowdown: float | None
    slowdown_histogram: dict[str, int]
    slower_lines: tuple[LostWinner, ...] = ()
    unmeasured_winners: tuple[str, ...] = ()
    missing_perf: tuple[str, ...]
    repeated: tuple[str, ...] = ()
    lines_with_repeats: int = 0
    lacks_perf_db: bool = False
    hidden_lines: dict[str, int] = Factory(dict)
    run_together: dict[str, int] = Factory(dict)
    changed_by_hand: int = 0
    lost_lines: int = 0
    lost_files: tuple[str, ...] = ()
    loss_reason: str | None = None
    renamed: tuple[Renaming, ...] = ()
    won_back: tuple[WonBack, ...] = ()
    receipts: tuple[ReceiptSummary, ...] = ()
    is_new: bool = False
    refresh: Refresh | None = None
    changes: tuple[EntryDelta, ...]

    @property
    def losses(self) -> list[LostWinner]:
        """The lines that have lost their winner or got slower, by their slowdown."""
        return by_slowdown([*self.lost_winners, *self.slower_lines])


def summarise(
    before: Database,
    after: Database,
    lines: Sequence[RecordChange],
    attribution: Attribution,
    doomed: Mapping[EntryName, str],
) -> DbDelta:
    changes = tuple(_entry_deltas(lines, attribution))
    find_lines = [line for line in lines if is_find_file(line.file)]
    lost = lost_winners(find_lines, doomed)
    slower = slower_lines(find_lines)
    ratios = slowdowns([*lost, *slower])
    repeats = newly_repeated_solvers(lines)
    files = sorted({*before.files, *after.files})
    return DbDelta(
        db=after.name.base,
        files=tuple(_file_delta(file, before, after, lines, changes) for file in files),
        unexplained=sum(change.migration is None for change in changes),
        emptied_keys=tuple(line.key for line in find_lines if not line.after),
        lost_winners=tuple(lost),
        median_slowdown=median(ratios) if ratios else None,
        worst_slowdown=max(ratios, default=None),
        slowdown_histogram=_histogram(ratios),
        slower_lines=tuple(slower),
        unmeasured_winners=tuple(unmeasured_winners(find_lines, attribution)),
        missing_perf=tuple(map(str, newly_missing_configs(before, after, lines))),
        repeated=tuple(map(str, repeats)),
        lines_with_repeats=line_count(repeats),
        lacks_perf_db=lacks_perf_db(after) and not lacks_perf_db(before),
        renamed=_renamings(find_lines),
        won_back=tuple(won_back(find_lines, attribution)),
        is_new=not before.files,
        changes=changes,
    )


def _entry_deltas(lines: Sequence[RecordChange], attribution: Attribution) -> Iterator[EntryDelta]:
    find_renames: set[tuple[str, str]] = set()
    for line in lines:
        if is_find_file(line.file):
            find_renames.update(line.renames.items())
    for line in lines:
        new_names = line.renames if is_find_file(line.file) else _perf_renames(line, find_renames)
        old_names = {new: old for old, new in new_names.items()}
        for action, solver in line.differences:
            yield EntryDelta(
                action,
                *line.name(solver),
                before=_value(line.before, solver),
                after=_value(line.after, solver),
                migration=attribution.of(line, solver),
                renamed_to=new_names.get(solver),
                renamed_from=old_names.get(solver),
            )
        for solver in line.changed_repeats():
            yield from _repeat_deltas(line, solver, attribution.of(line, solver))


def _perf_renames(line: RecordChange, find_renames: set[tuple[str, str]]) -> dict[str, str]:
    gone = line.removed_solvers
    new = line.added_solvers
    return {old: name for old, name in sorted(find_renames) if old in gone and name in new}


def _repeat_deltas(line: RecordChange, solver: str, author: str | None) -> Iterator[EntryDelta]:
    before = Counter(entry.value for entry in line.repeats_before.get(solver, ()))
    after = Counter(entry.value for entry in line.repeats_after.get(solver, ()))
    for value in (before - after).elements():
        yield EntryDelta("removed", *line.name(solver), value, None, author, repeat=True)
    for value in (after - before).elements():
        yield EntryDelta("added", *line.name(solver), None, value, author, repeat=True)


def _renamings(lines: Sequence[RecordChange]) -> tuple[Renaming, ...]:
    counts = Counter(pair for line in lines for pair in line.renames.items())
    return tuple(Renaming(old, new, count) for (old, new), count in sorted(counts.items()))


def _value(entries: dict[str, Entry], solver: str) -> str | None:
    return entries[solver].value if solver in entries else None


def _file_delta(
    file: str,
    before: Database,
    after: Database,
    lines: Sequence[RecordChange],
    changes: Sequence[EntryDelta],
) -> FileDelta:
    own_changes = [change for change in changes if change.file == file]
    actions = defaultdict(list)
    for change in own_changes:
        actions[change.solver].append(change.action)
    most_changed_first = sorted(actions, key=lambda solver: (-len(actions[solver]), solver))
    return FileDelta(
        file=file,
        kind="find" if is_find_file(file) else "perf",
        before=before.digests().get(file),
        after=after.digests().get(file),
        entries=Counts.of(change.action for change in own_changes),
        lines=Counts.of(_fate(line) for line in lines if line.file == file),
        by_solver={solver: Counts.of(actions[solver]) for solver in most_changed_first},
    )


def _fate(line: RecordChange) -> str:
    if not line.after:
        return "removed"
    return "changed" if line.before else "added"


def _histogram(slowdowns: list[float]) -> dict[str, int]:
    """From the first bin that holds any to the last."""
    if not slowdowns:
        return {}
    labels = [f"under {bound}x" for bound in SLOWDOWN_BOUNDS]
    labels.append(f"{SLOWDOWN_BOUNDS[-1]}x or more")
    bins = Counter(bisect_right(SLOWDOWN_BOUNDS, slowdown) for slowdown in slowdowns)
    return {labels[n]: bins[n] for n in range(min(bins), max(bins) + 1)}
