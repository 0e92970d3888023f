"""One event in a DB's ledger, and the JSON file that stores it."""

import os
import re
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from attrs import Factory, evolve, frozen

from migrator.dbfiles.names import DbName, parse_db_name
from migrator.errors import InputError
from migrator.state.policy import EvidenceClass, Policy, weakest
from migrator.support import serial
from migrator.support.limits import TOML_BYTES
from migrator.support.reading import read_text

EVENT_FORMAT = 3
EventKind = Literal["apply", "clean", "revert", "adopt", "retract"]


@frozen
class Citation:
    """A receipt that a change rests on.

    It is carried if it was made on other text than was changed.
    """

    receipt: str
    class_: EvidenceClass
    carried: bool


def evidence_class(citations: tuple[Citation, ...]) -> EvidenceClass | None:
    if not citations:
        return None
    classes = [citation.class_ for citation in citations]
    return weakest(*classes)


def is_carried(citations: tuple[Citation, ...]) -> bool:
    return any(citation.carried for citation in citations)


@frozen(kw_only=True)
class Event:
    """One thing that was done to a DB.

    `changes` is the SHA-256 of the change record. `waiting` counts unapplied matches by checksum.
    `relaxed` counts, by gate, the entries that a `restore` spared or brought back on its evidence,
    or that an `import` brought past it. `proves` holds the checksums of the migrations whose
    relaxations such an import has put in force.
    """

    format: int = EVENT_FORMAT
    id: str
    db: str
    kind: EventKind
    time: str
    parents: tuple[str, ...] = ()
    before: dict[str, str] = Factory(dict)
    after: dict[str, str] = Factory(dict)
    migration: str | None = None
    checksum: str | None = None
    method: str | None = None
    entries: int = 0
    perf_entries: int = 0
    relaxed: dict[str, int] = Factory(dict)
    proves: tuple[str, ...] = ()
    changes: str | None = None
    evidence: tuple[Citation, ...] = ()
    policy: Policy | None = None
    waiting: dict[str, int] = Factory(dict)
    undoes: tuple[str, ...] = ()
    receipt: str | None = None
    reason: str | None = None

    def to_bytes(self, clean: Mapping[str, str]) -> bytes:
        """With `clean`, the file stands for one such event for each of these migrations."""
        stored = {}
        for key, value in (serial.to_plain(self) | {"migrations": dict(clean)}).items():
            if value not in (None, [], {}):
                stored[key] = value
        return serial.dumps(stored)

    def for_each(self, clean: Mapping[str, str]) -> list["Event"]:
        """The events that its file stands for, each following the last. `clean` has checksums."""
        events: list[Event] = []
        for number, (migration, checksum) in enumerate(clean.items(), 1):
            event = evolve(self, id=f"{self.id}.{number}", migration=migration, checksum=checksum)
            if events:
                event = evolve(event, parents=(events[-1].id,))
            events.append(event)
        return events or [self]


def now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def stamp(time: str) -> str:
    """A time to the second, fit for a file name."""
    return "".join(filter(str.isalnum, time[:19]))


def new_event(db: str, kind: EventKind, migration: str | None = None) -> Event:
    time = now()
    words = re.findall(r"\w+", (migration or "")[:48], re.ASCII)
    # The random part keeps two branches from ever adding the same file.
    random_part = os.urandom(4).hex()
    id = "-".join([stamp(time), kind, *words, random_part])
    return Event(id=id, db=db, kind=kind, time=time, migration=migration)


def waiting_since(earlier: Mapping[str, int], waiting: Mapping[str, int]) -> dict[str, int]:
    """What is stored: only the counts that differ from the parent's, or ledgers would balloon."""
    gone = dict.fromkeys(sorted(earlier.keys() - waiting.keys()), 0)
    return gone | {checksum: n for checksum, n in waiting.items() if earlier.get(checksum) != n}


def read_events(path: Path, db: DbName) -> list[Event]:
    """Those of one file. Their digests go by the names that the DB's files have now."""
    try:
        plain = serial.loads(read_text(path, TOML_BYTES))
        serial.require_format(plain, EVENT_FORMAT, path)
        event = serial.from_plain(Event, plain)
        clean = serial.from_plain(dict[str, str], plain.get("migrations", {}))
        if clean and event.kind != "clean":
            raise ValueError("only a clean event is of several migrations")
    except ValueError as error:
        problem = f"the ledger event is damaged: {error}"
        raise InputError(problem, "Restore it from git.", file=path) from error
    owner = parse_db_name(event.db)
    if not owner or not owner.is_same_gpu(db):
        problem = f"this event belongs to {event.db}"
        raise InputError(problem, "Remove it: each DB has its own ledger.", file=path)
    before = serial.with_strings(event.before, db.own_name_for)
    after = serial.with_strings(event.after, db.own_name_for)
    return evolve(event, id=path.stem, before=before, after=after).for_each(clean)
