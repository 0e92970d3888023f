"""What a test has said of one DB's entries."""

from collections.abc import Callable, Collection, Iterable, Iterator

from attrs import Factory, frozen

from migrator.dbfiles.names import DbName
from migrator.engine.context import DbContext
from migrator.evidence.failures import CALLS_FOR_REMOVAL, EntrySet, Failure
from migrator.review.find_entries import FindEntries
from migrator.rules.expressions.facts import Facts


@frozen(eq=False)
class Tested:
    """`open` gives the DB. It may read the files again, so that few DBs are in memory at once."""

    name: DbName
    open: Callable[[], DbContext]
    failures: list[Failure]
    unjudged: EntrySet = Factory(EntrySet)

    def passing(self, entries: Iterable[Facts]) -> Iterator[Facts]:
        failed = EntrySet.failing([f for f in self.failures if f.check in CALLS_FOR_REMOVAL])
        for facts in entries:
            entry = facts.key, facts.entry.solver
            if entry not in failed and entry not in self.unjudged:
                yield facts


def examined(db: DbContext, solvers: Collection[str]) -> Iterator[Facts]:
    """These solvers' entries in the file that the test reads."""
    entries = FindEntries(db)
    return (entries.facts(h) for h in entries.of(solvers) if h.file == db.name.hip_find_file)
