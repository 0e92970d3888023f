"""`fleet` for a terminal."""

from collections.abc import Iterator

from migrator.commands.fleet import Fleet
from migrator.report.terminal import Line, age, table


def fleet_lines(fleet: Fleet, nightly: bool) -> Iterator[Line]:
    if not fleet.jobs:
        yield "No DB can be tested." if nightly else "No DB is waiting for a machine."
        return
    last = "deferred until" if any(job.deferred_until for job in fleet.jobs) else ""
    rows = [("DB", "arch", "CUs", "migrations", "entries", "product", "tested", last)]
    for job in fleet.jobs:
        machine = job.db, job.arch, str(job.cu or "any")
        work = str(len(job.migrations)), f"{job.entries:,}"
        tested = age(job.last_tested) if job.last_tested else "never"
        rows.append((*machine, *work, job.product, tested, job.deferred_until or ""))
    yield from table(rows, "<<>>><<<")
