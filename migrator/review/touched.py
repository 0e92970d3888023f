"""How much of a DB's standing a change can have moved: none, that of a few gates, or any."""

from migrator.dbfiles.names import DbName, is_find_file
from migrator.dbfiles.solvers import is_known
from migrator.dbfiles.storage.container import may_contain
from migrator.engine.context import DbContext
from migrator.review.base import Base
from migrator.rules.graph import MigrationGraph
from migrator.rules.migration import Migration
from migrator.state.workspace import Workspace
from migrator.support.parallel import cores


def is_touched(db: DbName, workspace: Workspace, graph: MigrationGraph, base: Base) -> bool:
    return not _is_as_it_was(db, workspace, base) or bool(altered_ids(db, graph, base))


def altered_ids(db: DbName, graph: MigrationGraph, base: Base) -> set[str]:
    """The migrations that mean something else for a DB than they did.

    A new rule matters even out of its scope: the DB may hold its solvers, or its matches.
    """
    ids = {m.id for m in graph if not base.has_rule(m) and not m.only_adds}
    for migration in [*graph, *base.graph]:
        versions = graph.get(migration.id), base.graph.get(migration.id)
        if len({(_terms(each, db), _deferral(each, db)) for each in versions}) > 1:
            ids.add(migration.id)
    return ids


def lone_gates(db: DbContext, base: Base) -> list[Migration] | None:
    """The gates that a change adds or puts off, if they can be judged without the other rules.

    A gate that only drops entries cannot bring work for another, whichever comes first.
    """
    if not _is_as_it_was(db.name, db.workspace, base):
        return None
    altered = altered_ids(db.name, db.graph, base)
    for id in altered:
        earlier = _terms(base.graph.get(id), db.name)
        if db.ledger.standing(id) or earlier not in (None, _terms(db.graph.get(id), db.name)):
            return None
    for migration in db.graph:
        if migration.id in altered:
            is_apart = _only_drops(migration) and not migration.prerequisites
        else:
            is_idle = not migration.covers(db.name) or db.ledger.has_had(migration)
            is_apart = is_idle or _only_drops(migration)
        if not is_apart or _reads_line(migration) or altered.intersection(migration.prerequisites):
            return None
    return [migration for migration in db.graph if migration.id in altered]


def may_match(db: DbContext) -> bool:
    """False if its find files do not so much as name the solvers that its gates are for.

    A solver that migrator does not know has to be looked for properly, as it may be misspelt.
    """
    solvers: set[str] = set()
    for op in (op for migration in db.graph for op in migration.operations):
        if not op.selector.solvers or not all(map(is_known, op.selector.solvers)):
            return True
        solvers |= op.selector.solvers
    find_files = [raw for name, raw in db.raw.items() if is_find_file(name)]
    return any(may_contain(raw, solvers, cores()) for raw in find_files)


def _is_as_it_was(db: DbName, now: Workspace, base: Base) -> bool:
    """Its files, its state and its settings."""
    if db not in base.untouched or now.max_unpacked_bytes < base.workspace.max_unpacked_bytes:
        return False
    return now.settings(db) == base.untouched_settings(db, now)


def _terms(migration: Migration | None, db: DbName) -> object:
    if not migration or not migration.covers(db):
        return None
    evidence = migration.evidence, migration.sweeping, migration.max_slowdown
    return migration.checksum, migration.depends_on, evidence


def _deferral(migration: Migration | None, db: DbName) -> object:
    return migration.deferral(db) if migration and migration.covers(db) else None


def _only_drops(migration: Migration) -> bool:
    return all(op.actions == {"removed"} for op in migration.operations)


def _reads_line(migration: Migration) -> bool:
    rules = filter(None, (op.selector.when for op in migration.operations))
    return any("line_solvers" in rule.names for rule in rules)
