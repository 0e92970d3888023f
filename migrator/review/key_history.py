"""One key in one DB: the entries that it holds, and the changes that it has been through."""

from collections.abc import Iterator

from attrs import frozen

from migrator.changes.changeset import EntryName
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import speed_rank
from migrator.engine.applied import evidence_of
from migrator.engine.context import DbContext
from migrator.engine.last_test import StillFailing, still_failing
from migrator.engine.status import LastTest
from migrator.evidence.failures import is_same_config
from migrator.evidence.store import Support
from migrator.review.why_input import RejectedConfig
from migrator.state.events import evidence_class


@frozen
class HeldEntry:
    """A find entry that a DB holds now.

    `gated_by` is the pending or regressed migration that matches it. `fails` is what was wrong with
    it in the DB's last test.
    """

    file: str
    key: str
    solver: str
    time: float | None
    workspace: int | None
    config: str
    gated_by: str | None
    fails: str | None = None


@frozen
class PastChange:
    """What one ledger event did to one entry.

    `evidence` is what the event rests on now, and `lapsed` why that does not count today.
    """

    action: str
    key: str
    solver: str
    value: str
    config: str
    migration: str
    kind: str
    time: str
    evidence: str | None
    receipts: tuple[str, ...]
    method: str | None = None
    lapsed: str | None = None


@frozen
class KeyHistory:
    """What one DB knows of a key.

    `entries` are fastest first. `perf_entries` are all on the key's perf line, used or not.
    """

    db: str
    entries: tuple[HeldEntry, ...]
    perf_entries: dict[str, str]
    changes: tuple[PastChange, ...]
    test: LastTest | None = None


def key_history(db: DbContext, key: str) -> KeyHistory:
    """A perf key stands for every find key that maps to it."""
    perf = db.database.perf
    perf_entries = perf.entries(perf_key_of(key) or key) if perf else {}
    failing = still_failing(db)
    return KeyHistory(
        db=db.name.base,
        entries=tuple(_held_entries(db, key, failing)),
        perf_entries={solver: entry.value for solver, entry in perf_entries.items()},
        changes=tuple(_past_changes(db, key)),
        test=failing.summary if failing else None,
    )


def keys_with_config(db: DbContext, rejected: RejectedConfig) -> list[str]:
    """The keys that have this config, or lost it. A perf key stands in where none uses it."""
    solver, config = rejected
    database = db.database
    keys = []
    for perf_key in database.perf.keys_with(solver) if database.perf else ():
        assert database.perf
        if is_same_config(config, database.perf.entries(perf_key)[solver].value):
            keys += [key for _, key in database.find_keys(perf_key)] or [perf_key]
    for changes in db.ledger.changes():
        for change in changes.entries:
            if change.solver == solver and is_same_config(config, change.config):
                keys.append(change.key)
    return list(dict.fromkeys(keys))


def _held_entries(db: DbContext, key: str, failing: StillFailing | None) -> Iterator[HeldEntry]:
    gated_by: dict[EntryName, str] = {}
    for plan in db.planner.sequence():
        for change in plan.changes.entries:
            if change.action in ("removed", "changed"):
                gated_by.setdefault(change.name, plan.migration.id)
    fails = {}
    for failure in failing.failures if failing else ():
        name = EntryName(db.name.hip_find_file, failure.key, failure.solver)
        fails[name] = failure.check.description
    perf_key = perf_key_of(key) or key
    for file, find_key in db.database.find_keys(perf_key):
        if key not in (find_key, perf_key):
            continue
        for entry in sorted(db.database.files[file].entries(find_key).values(), key=speed_rank):
            name = EntryName(file, find_key, entry.solver)
            yield HeldEntry(
                *name,
                time=entry.time,
                workspace=entry.workspace,
                config=db.database.config(find_key, entry.solver),
                gated_by=gated_by.get(name),
                fails=fails.get(name),
            )


def _past_changes(db: DbContext, key: str) -> Iterator[PastChange]:
    for event in db.ledger.events:
        changes = db.ledger.change_set(event)
        alone = {change.name for change in changes.entries if not is_find_file(change.file)}
        for line in changes.find_lines + changes.perf_lines:
            if line.key not in (key, perf_key_of(key)) and perf_key_of(line.key) != key:
                continue
            for action, solver in line.differences:
                if not is_find_file(line.file) and line.name(solver) not in alone:
                    continue
                support = evidence_of(db, event) if event.kind == "apply" else Support()
                yield PastChange(
                    action=action,
                    key=line.key,
                    solver=solver,
                    value=(line.after.get(solver) or line.before[solver]).value,
                    config=changes.configs.get((line.key, solver), ""),
                    migration=event.migration or "",
                    kind=event.kind,
                    time=event.time,
                    evidence=evidence_class(support.citations),
                    receipts=tuple(citation.receipt for citation in support.citations),
                    method=event.method,
                    lapsed=support.refusal.text if support.refusal else None,
                )
