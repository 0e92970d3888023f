"""Telling one tuning of a find line from another. Their times do not compare."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from migrator.changes.changeset import ChangeSet, RecordChange
from migrator.dbfiles.records import Entry

Entries = Mapping[str, Entry]


def is_retuned(line: Entries, known: Iterable[Entry]) -> bool:
    """Whether a line holds a time that is not among the `known` measurements."""
    times = defaultdict(set)
    for entry in known:
        times[entry.solver].add(entry.time)
    # A solver that is new to the line may be a renamed one, which keeps its time.
    any_time = set().union(*times.values())
    return any(entry.time not in times.get(solver, any_time) for solver, entry in line.items())


class Removals:
    """What migrations have taken from a DB's find lines, to tell their work from a refresh's.

    `every` record includes those that were undone since, and no longer `standing`.
    """

    def __init__(self, standing: Iterable[ChangeSet], every: Iterable[ChangeSet]) -> None:
        self._standing = _by_line(standing)
        self._every = _by_line(every)

    def tuning_of(self, file: str, key: str, held: Entries) -> list[Entry]:
        """What a line `held`, and what migrations took from it, which may have come back since."""
        known = list(held.values())
        for change in self._every[file, key]:
            for solver in change.removed_solvers - held.keys():
                known.append(change.before[solver])
        return known

    def was_retuned(self, line: RecordChange, now: Entries) -> bool:
        """Whether a line has been measured again since this change to it."""
        known = self.tuning_of(line.file, line.key, line.before)
        return is_retuned(now, [*known, *line.after.values()])

    def was_pruned(self, file: str, key: str, now: Entries, held: Iterable[str] = ()) -> bool:
        """Whether a line has gone, with solvers that it once `held` and no migration removed."""
        if now:
            return False
        left = set(held)
        removed: set[str] = set()
        for change in self._standing[file, key]:
            left.update(change.after)
            removed.update(change.removed_solvers)
        return not left <= removed


def _by_line(records: Iterable[ChangeSet]) -> dict[tuple[str, str], list[RecordChange]]:
    lines = defaultdict(list)
    for changes in records:
        for line in changes.find_lines:
            lines[line.file, line.key].append(line)
    return lines
