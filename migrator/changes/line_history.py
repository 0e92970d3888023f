"""What the change records say of each find line, to tell a migration's work from a refresh's."""

from collections import defaultdict
from collections.abc import Iterable

from migrator.changes.changeset import ChangeSet, RecordChange
from migrator.dbfiles.database import Database


class LineHistory:
    """The recorded changes to a DB's find lines."""

    def __init__(self, records: Iterable[ChangeSet]) -> None:
        self._changes: dict[tuple[str, str], list[RecordChange]] = defaultdict(list)
        for changes in records:
            for line in changes.find_lines:
                self._changes[line.file, line.key].append(line)

    def was_pruned(self, db: Database, line: RecordChange) -> bool:
        """Whether the line has gone, with entries that no migration removed."""
        if db.files[line.file].entries(line.key):
            return False
        left: set[str] = set()
        removed: set[str] = set()
        for change in self._changes[line.file, line.key]:
            left.update(change.after)
            removed.update(change.before.keys() - change.after.keys())
        return not left <= removed

    def was_retuned(self, db: Database, line: RecordChange) -> bool:
        """Whether the line holds a time that it did not hold before this change."""
        # An entry that another migration had taken by then may have come back since.
        recorded = set()
        for change in self._changes[line.file, line.key]:
            for solver in change.before.keys() - change.after.keys() - line.before.keys():
                recorded.add(change.before[solver].time)
        recorded.update(entry.time for entry in line.before.values())
        for solver, entry in db.files[line.file].entries(line.key).items():
            if solver in line.before and entry.time != line.before[solver].time:
                return True
            if entry.time not in recorded:
                return True
        return False
