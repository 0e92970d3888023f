"""What a test has said of one DB's entries."""

from collections.abc import Callable, Collection, Iterable, Iterator

from attrs import Factory, frozen

from migrator.dbfiles.names import DbName
from migrator.engine.context import DbContext
from migrator.evidence.failures import CALLS_FOR_REMOVAL, Check, Failure
from migrator.review.find_entries import FindEntries
from migrator.rules.expressions.facts import Facts


@frozen
class Unjudged:
    """Whole solvers, and single entries, of which a run says nothing."""

    solvers: set[str] = Factory(set)
    entries: set[tuple[str, str]] = Factory(set)

    def __contains__(self, entry: tuple[str, str]) -> bool:
        return entry[1] in self.solvers or entry in self.entries


@frozen(eq=False)
class Tested:
    """`open` gives the DB. It may read the files again, so that few DBs are in memory at once."""

    name: DbName
    open: Callable[[], DbContext]
    failures: list[Failure]
    unjudged: Unjudged = Factory(Unjudged)

    def passing(self, entries: Iterable[Facts]) -> Iterator[Facts]:
        failed = {f.entry for f in self.failures if f.check in CALLS_FOR_REMOVAL}
        gone = {f.solver for f in self.failures if f.check is Check.UNKNOWN_SOLVER}
        for facts in entries:
            entry = facts.key, facts.entry.solver
            if entry not in failed and entry not in self.unjudged and entry[1] not in gone:
                yield facts


def examined(db: DbContext, solvers: Collection[str]) -> Iterator[Facts]:
    """These solvers' entries in the file that the test reads."""
    entries = FindEntries(db)
    return (entries.facts(h) for h in entries.of(solvers) if h.file == db.name.hip_find_file)
