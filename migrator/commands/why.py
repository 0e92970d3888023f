"""`why`: what a key holds in each DB, and what was done to it."""

import re
from collections.abc import Iterator

from attrs import frozen

from migrator.changes.undo import EntryName
from migrator.dbfiles.keys import is_perf_key, parse_key, perf_key_of
from migrator.dbfiles.records import speed_rank
from migrator.engine.context import DbContext, each_db, load_migrations
from migrator.engine.last_test import still_failing
from migrator.engine.statuses import LastTest
from migrator.errors import InputError
from migrator.state.events import evidence_class
from migrator.state.workspace import NO_SELECTION, Selection, Workspace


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


@frozen
class KeyStory:
    """`entries` are fastest first. `perf_entries` are all on the key's perf line, used or not."""

    db: str
    entries: tuple[HeldEntry, ...]
    perf_entries: dict[str, str]
    changes: tuple[PastChange, ...]
    test: LastTest | None = None


@frozen
class Explanation:
    key: str
    perf_key: str
    dbs: tuple[KeyStory, ...]


def why(workspace: Workspace, text: str, selection: Selection = NO_SELECTION) -> Explanation:
    """`text` is a find key, a perf key, or a pasted line that holds one."""
    key = _key_in(text)
    perf_key = perf_key_of(key) or key
    stories = each_db(
        workspace,
        workspace.select(selection),
        load_migrations(workspace),
        lambda db: _story(db, key, perf_key),
    )
    return Explanation(key, perf_key, tuple(stories))


def _key_in(text: str) -> str:
    words = re.findall(r"[0-9][\w-]*", text)
    keys = [word for word in words if parse_key(word)]
    if not keys and "fdb-key:" not in text:
        keys = list(filter(is_perf_key, words))
    if not keys:
        raise InputError(
            f"{text.strip()[:200]!r} holds no well-formed find key or perf key",
            "A find key looks like 1000-13-13-1x1-512-13-13-16-0x0-1x1-1x1-0-NCHW-FP16-B.",
        )
    return str(keys[0])


def _story(db: DbContext, key: str, perf_key: str) -> KeyStory:
    database = db.database
    gated: dict[EntryName, str] = {}
    for step in reversed(db.planner.sequence()):
        gated |= {
            (change.file, *change.entry): step.migration.id for change in step.changes.entries
        }
    failing = still_failing(db)
    failures: dict[EntryName, str] = {}
    for failure in failing.failures if failing else ():
        failures[db.name.hip_find_file, failure.key, failure.solver] = failure.check.description
    entries = []
    for file, find_key in database.find_keys(perf_key):
        if key not in (find_key, perf_key):
            continue
        for entry in sorted(database.files[file].entries(find_key).values(), key=speed_rank):
            name = (file, find_key, entry.solver)
            config = database.config(find_key, entry.solver)
            entries.append(
                HeldEntry(
                    *name, entry.time, entry.workspace, config, gated.get(name), failures.get(name)
                )
            )
    perf_entries = database.perf.entries(perf_key) if database.perf else {}
    configs = {solver: entry.value for solver, entry in perf_entries.items()}
    return KeyStory(
        db.name.base,
        tuple(entries),
        configs,
        tuple(_past_changes(db, key)),
        failing.summary() if failing else None,
    )


def _past_changes(db: DbContext, key: str) -> Iterator[PastChange]:
    for event in db.ledger.events:
        changes = db.ledger.change_set(event)
        for line in changes.find_lines:
            for action, solver in (
                line.differences if key in (line.key, perf_key_of(line.key)) else ()
            ):
                yield PastChange(
                    action=action,
                    key=line.key,
                    solver=solver,
                    value=(line.after.get(solver) or line.before[solver]).value,
                    config=changes.configs.get((line.key, solver), ""),
                    migration=event.migration or "",
                    kind=event.kind,
                    time=event.time,
                    evidence=evidence_class(event.evidence),
                    receipts=tuple(citation.receipt for citation in event.evidence),
                )
