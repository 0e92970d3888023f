"""`fleet`: which machine would clear the most pending work."""

from attrs import frozen

from migrator.commands.status import status
from migrator.dbfiles.gpus import gpu_of
from migrator.dbfiles.names import DbFiles, DbName
from migrator.engine.status import DbStatus
from migrator.evidence.methods.registry import METHODS
from migrator.rules.migration import DEFAULT_METHOD
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


@frozen
class Job:
    """One `verify` on one machine. `runner` is a label for a CI runner that has this GPU.

    `deferred_until` is the first day by which some of its work was promised. `last_tested` is the
    time of the DB's last accepted test.
    """

    db: str
    arch: str
    cu: int | None
    product: str
    runner: str
    entries: int
    migrations: tuple[str, ...]
    needs_driver: bool
    deferred_until: str | None = None
    last_tested: str | None = None


@frozen
class Fleet:
    """The result of `fleet`."""

    jobs: tuple[Job, ...]


def fleet(
    workspace: Workspace, selection: Selection = NO_SELECTION, *, nightly: bool = False
) -> Fleet:
    """One job for each DB that waits for evidence, the largest first.

    For a `nightly`, one for each that can be tested too, the longest untested first.
    """
    testable = [files.name.base for files in workspace.select(selection) if _can_be_tested(files)]
    jobs = []
    for db in status(workspace, selection).dbs:
        if db.needs_machine or (nightly and (db.test or db.db in testable)):
            jobs.append(_job(db))
    jobs.sort(key=lambda job: (-job.entries, -len(job.migrations), job.db))
    if nightly:
        jobs.sort(key=lambda job: job.last_tested or "")
    return Fleet(tuple(jobs))


def _can_be_tested(files: DbFiles) -> bool:
    has_test = not METHODS[DEFAULT_METHOD].why_no_test(files.name)
    return has_test and files.name.hip_find_file in files.paths


def _job(db: DbStatus) -> Job:
    work = [m for m in db.migrations if m.needs in ("verify", "prerequisite")]
    return Job(
        db=db.db,
        arch=db.arch,
        cu=db.cu,
        product=gpu_of(DbName(db.db, db.arch, db.cu)).products,
        runner=db.db,
        entries=sum(migration.entries for migration in work),
        migrations=tuple(migration.id for migration in work),
        needs_driver=any(migration.method == "numerics" for migration in work),
        deferred_until=min(filter(None, (m.deferred_until for m in work)), default=None),
        last_tested=db.test.time if db.test else None,
    )
