"""What differs between two versions of a DB, and what that costs at run time. `plan` and `diff` share it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from statistics import median

from attrs import Factory, frozen

from migrator.changes.changeset import ChangeSet, RecordChange
from migrator.changes.undo import EntryName
from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import Entry, renames, winner
from migrator.dbfiles.text import to_bytes
from migrator.planning.plan import MigrationPlan

SLOWDOWN_BOUNDS = (1.1, 1.5, 2, 5, 10, 100)


@frozen
class Counts:
    removed: int = 0
    added: int = 0
    changed: int = 0

    @classmethod
    def of(cls, actions: Iterable[str]) -> "Counts":
        return cls(**Counter(actions))


@frozen
class FileDelta:
    """A digest is None where the file does not exist."""

    file: str
    kind: str
    before: str | None
    after: str | None
    entries: Counts
    lines: Counts
    by_solver: dict[str, Counts]


@frozen
class EntryDelta:
    """`migration` is None where none explains the change."""

    action: str
    file: str
    key: str
    solver: str
    before: str | None
    after: str | None
    migration: str | None


@frozen
class LostWinner:
    """`slowdown` is None without a successor or a usable time. `doomed_by` would remove the successor too."""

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
        return float("inf") if self.successor is None else self.slowdown or 0


@frozen
class Cause:
    migration: str
    kind: str
    evidence: str | None = None
    carried: bool = False
    receipts: tuple[str, ...] = ()
    entries: int = 0
    perf_entries: int = 0


@frozen(kw_only=True)
class DbDelta:
    """All that differs between two versions of a DB.

    `failing` counts, for each receipt behind the `causes`, the entries that failed StaticFDBSync
    before and after. `removed_outside` counts, by migration, its entries that went with no record.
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
    missing_perf: tuple[str, ...]
    changes: tuple[EntryDelta, ...]


class Authors:
    """Which migration left each entry as it is, from change sets given oldest first."""

    def __init__(self, change_sets: Iterable[tuple[str, ChangeSet]]) -> None:
        self._results: dict[EntryName, tuple[str, Entry | None]] = {}
        for migration, changes in change_sets:
            for line in [*changes.find_lines, *changes.perf_lines]:
                for _, solver in line.differences:
                    self._results[line.file, line.key, solver] = migration, line.after.get(solver)

    def of(self, line: RecordChange, solver: str) -> str | None:
        migration, result = self._results.get((line.file, line.key, solver), (None, None))
        return migration if result == line.after.get(solver) else None


def doomed_entries(plans: Iterable[MigrationPlan]) -> dict[EntryName, str]:
    """The entries that these steps would remove, each with the first migration to do so."""
    doomed: dict[EntryName, str] = {}
    for plan in plans:
        for line in plan.changes.find_lines:
            for solver in (
                line.before.keys() - line.after.keys() - renames(line.before, line.after).keys()
            ):
                doomed.setdefault((line.file, line.key, solver), plan.migration.id)
    return doomed


def successions(
    lines: Iterable[RecordChange],
) -> Iterator[tuple[RecordChange, Entry, Entry | None]]:
    """Each line that loses its winner, with that entry and its successor."""
    for line in lines:
        old = winner(line.before)
        if (
            old
            and old.solver not in line.after
            and old.solver not in renames(line.before, line.after)
        ):
            yield line, old, winner(line.after)


def lost_winners(
    lines: Iterable[RecordChange], doomed: Mapping[EntryName, str]
) -> list[LostWinner]:
    """Worst first."""
    lost = []
    for line, old, new in successions(lines):
        if new is None:
            lost.append(LostWinner(line.key, old.solver, old.time, None, None, None, False))
            continue
        was, now = old.time, new.time
        slowdown = now / was if now and was and min(now, was) > 0 else None
        is_naive = new.solver.startswith("ConvDirectNaive")
        doomed_by = doomed.get((line.file, line.key, new.solver))
        lost.append(
            LostWinner(line.key, old.solver, was, new.solver, now, slowdown, is_naive, doomed_by)
        )
    return sorted(lost, key=lambda entry: (-entry.severity, entry.key))


def db_delta(
    before: Database,
    after: Database,
    lines: Sequence[RecordChange],
    authors: Authors,
    doomed: Mapping[EntryName, str],
) -> DbDelta:
    changes = tuple(
        EntryDelta(
            action,
            line.file,
            line.key,
            s,
            _value(line.before, s),
            _value(line.after, s),
            authors.of(line, s),
        )
        for line in lines
        for action, s in line.differences
    )
    find_lines = [line for line in lines if is_find_file(line.file)]
    lost = lost_winners(find_lines, doomed)
    slowdowns = [entry.slowdown for entry in lost if entry.slowdown is not None]
    files = sorted({*before.files, *after.files})
    return DbDelta(
        db=after.name.base,
        files=tuple(_file_delta(file, before, after, lines, changes) for file in files),
        unexplained=sum(change.migration is None for change in changes),
        emptied_keys=tuple(line.key for line in find_lines if not line.after),
        lost_winners=tuple(lost),
        median_slowdown=median(slowdowns) if slowdowns else None,
        worst_slowdown=max(slowdowns, default=None),
        slowdown_histogram=_histogram(slowdowns),
        missing_perf=tuple(
            f"{solver} on {key}" for key, solver in sorted(set(_missing_perf(before, after, lines)))
        ),
        changes=changes,
    )


def _value(entries: dict[str, Entry], solver: str) -> str | None:
    return entries[solver].value if solver in entries else None


def _file_delta(
    file: str,
    before: Database,
    after: Database,
    lines: Sequence[RecordChange],
    changes: Sequence[EntryDelta],
) -> FileDelta:
    actions: dict[str, list[str]] = {}
    for change in changes:
        if change.file == file:
            actions.setdefault(change.solver, []).append(change.action)
    own = [line for line in lines if line.file == file]
    return FileDelta(
        file=file,
        kind="find" if is_find_file(file) else "perf",
        before=before.digests().get(file),
        after=after.digests().get(file),
        entries=Counts.of(action for group in actions.values() for action in group),
        lines=Counts.of(
            "removed" if not line.after else "changed" if line.before else "added" for line in own
        ),
        by_solver={
            solver: Counts.of(actions[solver])
            for solver in sorted(actions, key=lambda s: (-len(actions[s]), s))
        },
    )


def _histogram(slowdowns: list[float]) -> dict[str, int]:
    labels = [*(f"under {bound}x" for bound in SLOWDOWN_BOUNDS), f"{SLOWDOWN_BOUNDS[-1]}x or more"]
    bins = Counter(sum(slowdown >= bound for bound in SLOWDOWN_BOUNDS) for slowdown in slowdowns)
    return {labels[n]: bins[n] for n in range(min(bins), max(bins) + 1)} if bins else {}


def _missing_perf(
    before: Database, after: Database, lines: Sequence[RecordChange]
) -> Iterator[tuple[str, str]]:
    """Real DBs already lack perf entries, so only what this change adds to that is reported."""
    is_tunable = _tunability(before, after)
    for line in lines:
        if is_find_file(line.file):
            for solver in line.after.keys() - line.before.keys():
                if (
                    is_tunable(solver)
                    and perf_key_of(line.key)
                    and not after.config(line.key, solver)
                ):
                    yield line.key, solver
        elif gone := line.before.keys() - line.after.keys():
            for file, key in after.find_keys(line.key):
                yield from (
                    (key, solver) for solver in gone & after.files[file].entries(key).keys()
                )


def _tunability(*dbs: Database) -> Callable[[str], bool]:
    @cache
    def is_tunable(solver: str) -> bool:
        items = [to_bytes(f"{separator}{solver}:") for separator in "=;"]
        return any(item in db.perf.text.data for db in dbs if db.perf for item in items)

    return is_tunable
