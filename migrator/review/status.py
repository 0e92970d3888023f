"""All that `status` says of one DB."""

from collections.abc import Iterator

from migrator.changes.consistency import lacks_perf_db
from migrator.engine.assessment import assess
from migrator.engine.context import DbContext
from migrator.engine.last_test import disagreeing_runs, has_every_config, still_failing
from migrator.engine.status import DbStatus, MigrationStatus


def status_of(db: DbContext) -> DbStatus:
    db.prefetch(with_receipts=True)
    db.say("matching the migrations")
    assessments = assess(db)
    statuses = {m.id: MigrationStatus(id=m.id, state="out-of-scope") for m in db.graph}
    statuses |= {each.migration.id: each.status() for each in assessments}
    failing = still_failing(db)
    return DbStatus(
        db=db.name.base,
        arch=db.name.arch,
        cu=db.name.cu,
        machine=db.name.machine,
        drift=db.has_drifted,
        migrations=tuple(statuses.values()),
        test=failing.summary if failing else None,
        test_command=failing.next_step.command if failing and failing.failures else None,
        disagreements=tuple(disagreeing_runs(db, assessments)),
        warnings=tuple(_warnings(db)),
    )


def _warnings(db: DbContext) -> Iterator[str]:
    if lacks_perf_db(db.database) and not has_every_config(db):
        yield "its perf-db is missing, and it has tunable solvers"
    applied = db.ledger.applied()
    if applied and applied[-1].policy:
        for loosening in db.settings.policy.loosenings(applied[-1].policy):
            yield f"since the last apply, {loosening}"
