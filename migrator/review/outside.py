"""What a change takes from a DB with no migration: by a re-tune, by hand, or by losing lines."""

from collections import Counter
from collections.abc import Iterator, Sequence

from attrs import Factory, define

from migrator.changes.changeset import EntryName, RecordChange
from migrator.changes.slowdowns import time_ratio
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import holds_two_records
from migrator.review.attribution import Attribution

# Two tunings of one kernel differ by a few percent.
NOISE = 1.1


@define
class Refresh:
    """How many find lines were tuned again or `added`, and how many perf lines alone.

    On the `faster` and the `slower`, the best time has moved by a factor of more than `NOISE`.
    """

    retuned: int = 0
    faster: int = 0
    slower: int = 0
    added: int = 0
    perf_lines: int = 0

    def count(self, line: RecordChange) -> None:
        if not is_find_file(line.file):
            self.perf_lines += 1
            return
        old, new = line.winners
        if old and new:
            ratio = time_ratio(old.time, new.time) or 1
            self.retuned += 1
            self.faster += ratio < 1 / NOISE
            self.slower += ratio > NOISE
        else:
            self.added += 1


@define
class OutsideChanges:
    """What was done to a DB with no record.

    `gated` counts, by migration, the changes that it would have made, and `gated_in_retunes` those
    on lines that were tuned again, which may lack any entry. A `clean_up` takes other entries from
    lines that were not, and `edits` change their workspace. `lost_keys` and `lost_files` have gone
    whole, for the `reason` that `adopt` was given.
    """

    gated: Counter[str] = Factory(Counter)
    gated_in_retunes: Counter[str] = Factory(Counter)
    clean_up: list[EntryName] = Factory(list)
    edits: list[EntryName] = Factory(list)
    lost_keys: list[str] = Factory(list)
    lost_files: list[str] = Factory(list)
    reason: str | None = None
    refresh: Refresh | None = None


class OutsideSorter:
    """Sorts changed lines, find lines first.

    `recorded` is what the change's own events did, and `pending` what migrations would have done.
    """

    def __init__(
        self, outside: OutsideChanges, recorded: Attribution, pending: Sequence[Attribution]
    ) -> None:
        self._outside = outside
        self._recorded = recorded
        self._pending = pending
        # A perf entry that goes along with a find line's change is judged with that.
        self._renewed: set[str | None] = set()
        self._followed: set[tuple[str | None, str]] = set()

    def add(self, line: RecordChange) -> None:
        if holds_two_records(line.line_after) and not holds_two_records(line.line_before):
            return  # That fails by itself, and its last entry only looks edited.
        losses = list(self._losses(line))
        is_retuned = self._is_retuned(line)
        if is_find_file(line.file):
            if is_retuned or not line.after:
                self._renewed.add(perf_key_of(line.key))
            self._followed.update((perf_key_of(line.key), solver) for solver in losses)
        elif line.key in self._renewed:
            return
        else:
            losses = [solver for solver in losses if (line.key, solver) not in self._followed]
        if is_retuned:
            self._outside.refresh = self._outside.refresh or Refresh()
            self._outside.refresh.count(line)
        if losses and line.file not in self._outside.lost_files:
            self._sort(line, losses, is_retuned)

    def _sort(self, line: RecordChange, losses: list[str], is_retuned: bool) -> None:
        outside = self._outside
        if not line.after:
            outside.lost_keys.append(line.key)
        for solver in losses:
            ids = (pending.of(line, solver) for pending in self._pending)
            if id := next(filter(None, ids), None):
                (outside.gated_in_retunes if is_retuned else outside.gated)[id] += 1
            elif line.after and not is_retuned:
                (outside.edits if solver in line.after else outside.clean_up).append(
                    line.name(solver)
                )

    def _losses(self, line: RecordChange) -> Iterator[str]:
        """The solvers whose entry has gone, or has changed without being measured again."""
        for action, solver in line.differences:
            is_edit = action == "changed" and not _is_measured(line, solver)
            if (action == "removed" or is_edit) and not self._recorded.of(line, solver):
                yield solver

    def _is_retuned(self, line: RecordChange) -> bool:
        """By the entries that it keeps or, if it keeps none, by those that take their place."""
        for solver in (line.before.keys() & line.after.keys()) or line.after:
            if _is_measured(line, solver) and not self._recorded.of(line, solver):
                return True
        return False


def _is_measured(line: RecordChange, solver: str) -> bool:
    """A new config counts as a measurement."""
    if is_find_file(line.file):
        return line.is_new_measurement(solver)
    return line.before.get(solver) != line.after[solver]
