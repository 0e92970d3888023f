"""Testing only the lines that changed.

The test's checks on a find line depend only on that line and its perf line. So a result is
tested on the lines that its migrations bear on, and elsewhere it fails as the input did.
"""

from collections.abc import Iterable, Sequence

from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import EditedFile
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import is_find_file
from migrator.evidence.failures import Check, Failure
from migrator.evidence.methods.dbsync.before import Before
from migrator.evidence.receipt import Claim


class Retest:
    """The share of a DB that some claims bear on."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        self._changes = [change for claim in claims for change in claim.entries]
        self._solvers = {change.solver for change in self._changes}

    def is_enough(self, before: Before) -> bool:
        """Not if the first run broke off, or if a failure that may be ours names no line."""
        if not before.is_complete or before.unknown_solvers:
            return False
        for failure in before.failures:
            has_a_line = failure.key or failure.check is Check.REPEATED_SOLVER
            if not has_a_line and (not failure.solver or failure.solver in self._solvers):
                return False
        return True

    def excerpt(self, result: Database) -> Database:
        """The lines of each claimed key, and of those that share its perf key."""
        name = result.name
        find_db = result.hip_find
        keys = {change.key for change in self._changes if is_find_file(change.file)}
        perf_keys = {perf_key_of(key) or key for key in {change.key for change in self._changes}}
        keys |= find_db.keys_sharing(perf_keys)
        lines = _lines_of(find_db, keys)
        if not lines.text.has_records:
            lines = _lines_of(find_db, _any_key(find_db))
        files = {name.hip_find_file: lines}
        if result.perf:
            used = filter(None, map(perf_key_of, lines.text.keys))
            files[name.perf_file] = _lines_of(result.perf, used)
        return Database(name, files)

    def failures_elsewhere(self, before: Before) -> list[Failure]:
        """Those of the input whose entry and config no claim is about."""
        own: list[Failure] = []
        others: list[Failure] = []
        for failure in before.real_failures:
            may_be_own = failure.solver in self._solvers or failure.check is Check.REPEATED_SOLVER
            (own if may_be_own else others).append(failure)
        entries = {change.entry for change in self._changes}
        own = [failure for failure in own if failure.entry not in entries]
        if own:
            perf_entries = {change.perf_entry for change in self._changes}
            perf_keys = {perf_key for perf_key, _ in perf_entries}
            own = [f for f in own if f.perf_entry not in perf_entries and f.text not in perf_keys]
        return own + others


def _any_key(find_db: EditedFile) -> set[str]:
    """The test insists on an entry, though every claimed line may have gone."""
    for slot in find_db.order():
        key, _, items = find_db.line(slot).partition("=")
        if items.strip():
            return {key}
    return set()


def _lines_of(file: EditedFile, keys: Iterable[str]) -> EditedFile:
    slots = sorted({slot for key in keys for slot in file.slots(key)})
    return EditedFile.of("".join(map(file.line, slots)))
