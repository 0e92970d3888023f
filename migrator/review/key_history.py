"""One key in one DB: the entries that it holds, and the changes that it has been through."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from attrs import frozen

from migrator.changes.changeset import EntryName
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import is_find_file
from migrator.dbfiles.records import speed_rank
from migrator.engine.applied import evidence_of
from migrator.engine.context import DbContext
from migrator.engine.last_test import still_failing
from migrator.engine.status import LastTest
from migrator.evidence.failures import is_same_config
from migrator.review.find_entries import FindEntry
from migrator.review.run_time_warnings import Clue
from migrator.state.events import evidence_class


@frozen
class HeldEntry(FindEntry):
    """A find entry that a DB holds now.

    `gated_by` is the pending or regressed migration that matches it. `fails` is what was wrong with
    it in the DB's last test.
    """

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
    `faults` are what is wrong with its lines.
    """

    db: str
    entries: tuple[HeldEntry, ...]
    perf_entries: dict[str, str]
    changes: tuple[PastChange, ...]
    test: LastTest | None = None
    faults: tuple[str, ...] = ()


def key_histories(db: DbContext, keys: Sequence[str]) -> dict[str, KeyHistory]:
    """A perf key stands for every find key that maps to it."""
    failing = still_failing(db)
    gated_by = _gates(db)
    fails = {}
    for failure in failing.failures if failing else ():
        name = EntryName(db.name.hip_find_file, failure.key, failure.solver)
        fails[name] = failure.check.description
    past = defaultdict(list)
    for perf_key, change in _past_changes(db, {perf_key_of(key) or key for key in keys}):
        past[perf_key].append(change)
    histories = {}
    for key in keys:
        perf_key = perf_key_of(key) or key
        perf_entries = db.database.perf.entries(perf_key) if db.database.perf else {}
        histories[key] = KeyHistory(
            db=db.name.base,
            entries=tuple(_held_entries(db, key, gated_by, fails)),
            perf_entries={solver: entry.value for solver, entry in perf_entries.items()},
            changes=tuple(c for c in past[perf_key] if key == perf_key or c.key in (key, perf_key)),
            test=failing.summary if failing else None,
            faults=tuple(_faults(db, {key, perf_key})),
        )
    return histories


def keys_with_clues(db: DbContext, clues: Sequence[Clue]) -> list[str]:
    """The keys that have such an entry, or lost it. A perf key stands in where none uses it."""
    keys: list[str] = []
    for solver in dict.fromkeys(clue.solver for clue in clues):
        own = [clue for clue in clues if clue.solver == solver]
        for config in filter(None, (clue.config for clue in own)):
            keys += _keys_with_config(db, solver, config)
        workspaces = {clue.workspace for clue in own if not clue.config}
        for edited in db.database.finds.values() if workspaces else ():
            for key in edited.keys_with(solver):
                if edited.entries(key)[solver].workspace in workspaces:
                    keys.append(key)
    return list(dict.fromkeys(keys))


def _keys_with_config(db: DbContext, solver: str, config: str) -> Iterator[str]:
    database = db.database
    for perf_key in database.perf.keys_with(solver) if database.perf else ():
        assert database.perf
        if is_same_config(config, database.perf.entries(perf_key)[solver].value):
            yield from [key for _, key in database.find_keys(perf_key)] or [perf_key]
    for changes in db.ledger.changes():
        for change in changes.entries:
            if change.solver == solver and is_same_config(config, change.config):
                yield change.key


def _gates(db: DbContext) -> dict[EntryName, str]:
    gated_by: dict[EntryName, str] = {}
    for plan in db.planner.sequence():
        for change in plan.changes.entries:
            if change.action in ("removed", "changed"):
                gated_by.setdefault(change.name, plan.migration.id)
    return gated_by


def _faults(db: DbContext, keys: set[str]) -> Iterator[str]:
    for file, edited in db.database.files.items():
        text = edited.text
        for number in text.run_together:
            if any(f"{key}=" in text.line(number) for key in keys):
                yield f"line {number + 1} of {file} is two records run together"
        for key in keys:
            for number in text.numbers_of(key)[1:]:
                yield f"line {number + 1} of {file} has this key again, and MIOpen never reads it"


def _held_entries(
    db: DbContext, key: str, gated_by: dict[EntryName, str], fails: dict[EntryName, str]
) -> Iterator[HeldEntry]:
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


def _past_changes(db: DbContext, perf_keys: set[str]) -> Iterator[tuple[str, PastChange]]:
    """Those to these perf lines and to their find lines, each with its perf key."""
    for event in db.ledger.events:
        changes = db.ledger.change_set(event)
        alone = {change.name for change in changes.entries if not is_find_file(change.file)}
        for line in changes.all_lines:
            perf_key = perf_key_of(line.key) or line.key
            if perf_key not in perf_keys:
                continue
            for action, solver in line.differences:
                if not is_find_file(line.file) and line.name(solver) not in alone:
                    continue
                support = evidence_of(db, event)
                change = PastChange(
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
                yield perf_key, change
