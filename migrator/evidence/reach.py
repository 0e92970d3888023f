"""What each test can examine, and the route for what it cannot."""

from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import Entry
from migrator.evidence.methods.numerics.driver import driver_arguments
from migrator.rules.migration import Migration

_NUMERICS_ROUTE = 'for a drop, set evidence = "numerics" and run `migrate verify --driver PATH`'
_ARCHS_WITHOUT_PARAMETER = ("gfx803", "gfx900", "gfx906")


def out_of_reach(migration: Migration, file: str, key: str, entry: Entry) -> str | None:
    if migration.evidence == "numerics":
        if driver_arguments(key) is None:
            return 'MIOpenDriver cannot reproduce the key; use evidence = "dbsync"'
        return None
    if entry.solver.startswith("ConvMlir"):
        return f"DBSync skips MLIR solvers; {_NUMERICS_ROUTE}"
    if ".OpenCL." in file:
        return f"DBSync does not read OpenCL files; {_NUMERICS_ROUTE}"
    if entry.legacy_algorithm:
        return f"DBSync cannot read legacy values; {_NUMERICS_ROUTE}"
    return None


def missing_parameter(migration: Migration, db: DbName) -> str | None:
    """Only advice: a build that adds the parameter gives evidence like any other."""
    if migration.evidence == "dbsync" and db.arch in _ARCHS_WITHOUT_PARAMETER:
        return f"DBSync has no test parameter for {db.arch}; add one to db_sync.cpp or, {_NUMERICS_ROUTE}"
    return None
