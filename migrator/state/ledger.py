"""A DB's events. Each names those that it followed, so two branches' ledgers merge by union."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from migrator.changes.changeset import ChangeSet
from migrator.changes.tunings import Removals
from migrator.changes.undo import rewind
from migrator.dbfiles.database import Database, Digests
from migrator.dbfiles.names import DbName
from migrator.errors import InputError, NewerFormatError
from migrator.rules.migration import Migration
from migrator.state.attachments import read_attachment, readable_writes
from migrator.state.change_record import format_record, parse_record_file
from migrator.state.events import Event, read_events, waiting_since
from migrator.state.journal import Write
from migrator.state.upgrade import Rule, predated_by, whole_counts
from migrator.state.workspace import Workspace
from migrator.support.ordering import topological
from migrator.support.reading import sha256
from migrator.support.words import counted


def event_files(workspace: Workspace, db: DbName) -> list[Path]:
    paths: list[Path] = []
    for folder in workspace.state_folders(db):
        paths += folder.glob("ledger/[!.]*.json")
    return sorted(paths)


class Ledger:
    """One DB's events, oldest first.

    Those `proposed` by a PR have to meet today's rules. With `skips_lost_records`, planning goes on
    without a change record that cannot be read, for a caller that reports the loss itself.
    """

    def __init__(self, workspace: Workspace, db: DbName) -> None:
        self.db = db
        self.proposed: set[str] = set()
        self.skips_lost_records = False
        self._folder = workspace.state_of(db)
        self._limit = workspace.max_unpacked_bytes
        self._change_sets: dict[str, ChangeSet] = {}
        self._paths: dict[str, Path] = {}
        stored = {}
        for path in event_files(workspace, db):
            for event in read_events(path, db):
                self._paths[event.id] = path
                stored[event.id] = event
        self.events = _with_whole_counts(self._ordered(stored))

    @property
    def heads(self) -> list[Event]:
        """The events that nothing has followed: one, or one for each merged branch."""
        followed: set[str] = set()
        for event in self.events:
            followed.update(event.parents)
        heads = []
        for event in self.events:
            if event.kind != "retract" and event.id not in followed:
                heads.append(event)
        return heads

    @property
    def retractions(self) -> dict[str, str]:
        """The reason for each receipt that was set aside."""
        reasons = {}
        for event in self.events:
            if event.receipt:
                reasons[event.receipt] = event.reason or ""
        return reasons

    def has_drifted(self, digests: Digests) -> bool:
        heads = self.heads
        return bool(heads) and all(head.after != digests for head in heads)

    def standing(self, migration_id: str | None = None) -> list[Event]:
        """The `apply` and `clean` events that were not reverted."""
        undone: set[str] = set()
        for event in self.events:
            undone.update(event.undoes)
        standing = []
        for event in self.events:
            if event.kind not in ("apply", "clean") or event.id in undone:
                continue
            if migration_id is None or event.migration == migration_id:
                standing.append(event)
        return standing

    def applied(self, migration_id: str | None = None) -> list[Event]:
        return [event for event in self.standing(migration_id) if event.kind == "apply"]

    def applied_with(self, event: Event) -> list[Event]:
        """The `apply` events that surround one, with no refresh or revert in between."""
        by_id = {other.id: other for other in self.events}

        def start_of(other: Event) -> str:
            while len(other.parents) == 1 and other.parents[0] in by_id:
                parent = by_id[other.parents[0]]
                if parent.kind not in ("apply", "clean"):
                    return parent.id
                other = parent
            return other.id

        start = start_of(event)
        applies = [other for other in self.events if other.kind == "apply"]
        return [other for other in applies if start_of(other) == start]

    def has_had(self, migration: Migration) -> bool:
        """A migration that only ever was clean wrote nothing, so editing it just makes it new."""
        return any(event.checksum == migration.checksum for event in self.standing(migration.id))

    def is_relaxed(self, migration: Migration, gate: str) -> bool:
        """A relaxation is in force once entries that it lets in have passed the test."""
        for event in self.standing(migration.id):
            is_exempt = Rule.RELAXATION_TESTED in predated_by(event.format)
            is_exempt &= event.id not in self.proposed
            if event.checksum == migration.checksum and (gate in event.relaxed or is_exempt):
                return True
        return any(gate in e.relaxed and migration.checksum in e.proves for e in self.standing())

    def vanished(self, checksum: str, has_drifted: bool) -> int:
        """How many matches of a migration were last recorded before the files were replaced."""
        by_id = {event.id: event for event in self.events}
        replaced = []
        for event in self.events:
            if event.kind != "adopt" or checksum in event.waiting:
                continue
            if len(event.parents) == 1 and event.parents[0] in by_id:
                replaced.append(by_id[event.parents[0]])
        if has_drifted and len(self.heads) == 1:
            replaced += self.heads
        return max((event.waiting.get(checksum, 0) for event in replaced), default=0)

    def changes(
        self, migration_id: str | None = None, with_undone: bool = False
    ) -> Sequence[ChangeSet]:
        records = []
        for event in self.events if with_undone else self.standing():
            if event.kind == "apply" and migration_id in (None, event.migration):
                records.append(self.changes_of(event))
        return records

    def removals(self) -> Removals:
        return Removals(self.changes(), self.changes(with_undone=True))

    def changes_of(self, event: Event) -> ChangeSet:
        try:
            return self.change_set(event)
        except InputError as error:
            if isinstance(error, NewerFormatError) or not self.skips_lost_records:
                raise
            return ChangeSet()

    def change_set(self, event: Event) -> ChangeSet:
        """Raises InputError if its record is lost or damaged."""
        if event.changes is None:
            return ChangeSet()
        if event.id not in self._change_sets:
            path = self.record_path(event)
            data = read_attachment(path, event.changes, self._limit)
            try:
                changes = parse_record_file(data, path)
            except ValueError as error:
                problem = f"it is damaged: {error}"
                raise InputError(problem, "Restore it from git.", file=path) from error
            lines = {self.db.own_name_for(file): own for file, own in changes.lines.items()}
            self._change_sets[event.id] = ChangeSet(lines, changes.configs)
        return self._change_sets[event.id]

    def rewound(self, db: Database) -> Iterator[tuple[Event, Database | None]]:
        """Each event and the files without it, newest first, back to where they were replaced.

        It goes by the recorded digests, so that a caller can hash one state while the next is made.
        """
        by_id = {event.id: event for event in self.events}
        candidates = self.heads
        digests = db.digests()
        state: Database | None = db
        while state:
            event = _event_leading_to(digests, candidates)
            if event is None or event.kind == "adopt":
                return
            if changes := self.change_set(event):
                state = rewind(state, changes)
            yield event, state
            candidates = [by_id[parent] for parent in event.parents if parent in by_id]
            digests = event.before

    def text_with(self, db: Database, digests: Digests) -> Database | None:
        """The files as they were when they had these digests, if `db` can be wound back to that."""
        if db.digests() == digests:
            return db
        with suppress(InputError):  # `check` reports a lost change record.
            for event, earlier in self.rewound(db):
                if event.before == digests and earlier and earlier.digests() == digests:
                    return earlier
        return None

    def event_path(self, event: Event) -> Path:
        return self._paths.get(event.id) or self._folder / "ledger" / f"{event.id}.json"

    def record_path(self, event: Event) -> Path:
        return self.event_path(event).parent.with_name("changes") / f"{event.id}.diff"

    def append(
        self, event: Event, changes: ChangeSet | None = None, clean: Sequence[Migration] = ()
    ) -> list[Write]:
        """Add an event in memory, and return the files that store it.

        With `clean`, it is added once for each of these migrations, and stored once for all.
        """
        writes = []
        parents = [] if event.kind == "retract" else self.heads
        event = evolve(event, parents=tuple(parent.id for parent in parents))
        if changes:
            find = counted(changes.find_count, "find entry")
            perf = counted(changes.perf_count, "perf entry")
            summary = f"{event.kind} {event.migration} on {event.db}: {find}, {perf}"
            record = format_record(changes, summary)
            event = evolve(
                event,
                changes=sha256(record),
                entries=changes.find_count,
                perf_entries=changes.perf_count,
            )
            writes = readable_writes(self.record_path(event), record)
            self._change_sets[event.id] = changes
        checksums = {migration.id: migration.checksum for migration in clean}
        self.events += event.for_each(checksums)
        if parents:
            event = evolve(event, waiting=waiting_since(parents[0].waiting, event.waiting))
        return [*writes, Write(self.event_path(event), event.to_bytes(checksums))]

    def _ordered(self, by_id: dict[str, Event]) -> list[Event]:
        parents = {}
        for id, event in by_id.items():
            parents[id] = [parent for parent in event.parents if parent in by_id]
        try:
            order = topological(parents, lambda id: by_id[id].time)
            return [by_id[id] for id in order]
        except ValueError as error:
            raise InputError(
                "its events follow each other in a circle",
                "Restore it from git.",
                file=self._folder / "ledger",
            ) from error


def _with_whole_counts(events: Sequence[Event]) -> list[Event]:
    by_id: dict[str, Event] = {}
    for event in events:
        parent = by_id.get(event.parents[0]) if event.parents else None
        waiting = whole_counts(event.format, event.waiting, parent.waiting if parent else {})
        by_id[event.id] = evolve(event, waiting=waiting)
    return list(by_id.values())


def _event_leading_to(digests: Digests, candidates: Sequence[Event]) -> Event | None:
    for event in candidates:
        if event.after == digests:
            return event
    return None
