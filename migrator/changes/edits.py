"""Editing one find entry, and keeping the perf-db in step with it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from migrator.changes.changeset import EntryChange, EntryName
from migrator.changes.merge import with_item
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import LineChange
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.records import Entry, Record, entries_of, parse_item, parse_record, solver_of


class Clash(Exception):
    """An edit would put two different entries of one solver on a line."""


def without(record: Record, solver: str) -> Record:
    kept = []
    for item in record.items:
        # The substring test saves parsing most items.
        if solver not in item or solver_of(item) != solver:
            kept.append(item)
    return record.with_items(kept)


def without_repeats(record: Record, solver: str) -> Record:
    kept: list[str] = []
    for item in record.items:
        if solver_of(item) != solver or solver not in map(solver_of, kept):
            kept.append(item)
    return record.with_items(kept)


def renamed(record: Record, solver: str, to: str) -> Record:
    items = []
    for item in record.items:
        entry = parse_item(item)
        if entry and entry.solver == solver:
            items.append(entry._replace(solver=to).item)
        else:
            items.append(item)
    return record.with_items(items)


def with_workspace(record: Record, entry: Entry, workspace: int) -> Record:
    items = list(record.items)
    if entry.item in items:
        items[items.index(entry.item)] = entry.with_workspace(workspace).item
    return record.with_items(items)


def with_entries(record: Record, solver: str, entries: Sequence[Entry]) -> Record:
    """`record` with these entries in place of the solver's own."""
    record = without(record, solver)
    for entry in entries:
        record = with_item(record, entry.item)
    return record


def held_entries(db: Database, name: EntryName) -> list[Entry]:
    """One, or none, or more where the solver is repeated."""
    return entries_of([name.solver], db.files[name.file].first_line(name.key))


def put_entries(db: Database, wanted: Mapping[EntryName, Sequence[Entry]]) -> None:
    """Make each of these places hold just its entries. New lines keep a sorted file sorted."""
    new_lines: dict[str, dict[str, Record]] = defaultdict(dict)
    for name, entries in wanted.items():
        file, key, solver = name
        if held_entries(db, name) == list(entries):
            continue
        if db.files[file].slots(key):
            db.files[file].edit(key, partial(with_entries, solver=solver, entries=entries))
        else:
            record = new_lines[file].get(key, Record(key, ()))
            new_lines[file][key] = with_entries(record, solver, entries)
    for file, records in new_lines.items():
        end = len(db.files[file].order())
        db.files[file].place([(end, record.line) for record in records.values()])


def drop_unused_config(db: Database, key: str, solver: str) -> None:
    """Sibling find keys and the other backend may still need the perf entry."""
    perf = db.perf
    if not perf or not (perf_key := perf_key_of(key)):
        return
    if solver in perf.entries(perf_key) and not db.uses(perf_key, solver):
        perf.edit(perf_key, lambda record: without(record, solver))


def move_config(db: Database, key: str, solver: str, to: str) -> None:
    """Follow a renamed find entry. Where siblings keep the old name, the perf entry is split."""
    perf = db.perf
    perf_key = perf_key_of(key)
    if not perf or not perf_key:
        return
    entries = perf.entries(perf_key)
    if solver not in entries:
        return
    if to in entries:
        if entries[to].value != entries[solver].value:
            raise Clash(f"rename clash: {perf_key} already has another config for {to}")
        drop_unused_config(db, key, solver)
    elif db.uses(perf_key, solver):
        copy = entries[solver]._replace(solver=to)
        perf.edit(perf_key, lambda record: with_item(record, copy.item))
    else:
        perf.edit(perf_key, lambda record: renamed(record, solver, to))


def sharing_entries(db: Database, changes: Collection[EntryChange]) -> list[EntryChange]:
    """The find entries of `db` that use a config which these changes write, and are not added."""
    added = {change.name for change in changes if change.action == "added"}
    sharing = {}
    for change in changes:
        if change.action not in ("added", "config-added") or not change.config:
            continue
        perf_key, solver = change.perf_entry
        for file, key in db.find_keys(perf_key):
            name = EntryName(file, key, solver)
            if name not in added and solver in db.files[file].entries(key):
                sharing[name] = EntryChange("sharing", *name, change.config)
    return list(sharing.values())


class Returns:
    """Removed items on their way back into a DB, each beside its old neighbours.

    Lines that are gone come back in `finish`.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._new_lines: dict[str, dict[str, tuple[int, Record]]] = {}

    def find_item(self, file: str, removal: LineChange, solver: str) -> None:
        self._put(file, removal, solver)

    def config(self, key: str, solver: str, config: str, removals: dict[str, LineChange]) -> None:
        """`removals` are the perf lines that changed with the find entry; a shared one did not."""
        perf = self._db.perf
        perf_key = perf_key_of(key)
        if not config or not perf or not perf_key:
            return
        if solver in perf.entries(perf_key):
            return
        removal = removals.get(perf_key)
        if removal is None or f"{solver}:" not in removal.before:
            end = len(perf.text)
            removal = LineChange(perf_key, end, end, f"{perf_key}={solver}:{config}\n", "")
        self._put(self._db.name.perf_file, removal, solver)

    def finish(self) -> None:
        for file, records in self._new_lines.items():
            lines = [(position, record.line) for position, record in records.values()]
            self._db.files[file].place(sorted(lines))

    def _put(self, file: str, removal: LineChange, solver: str) -> None:
        edited = self._db.files[file]
        old = parse_record(removal.before)
        assert old
        slots = edited.slots(old.key)
        if slots:
            current = parse_record(edited.line(slots[0]))
            assert current
            edited.replace(slots[0], _restored(current, old, solver).line)
            return
        new_lines = self._new_lines.setdefault(file, {})
        if old.key in new_lines:
            position, record = new_lines[old.key]
        else:
            position = removal.number_after - 1
            blanks = [item for item in old.items if not item.strip()]
            record = old.with_items(blanks)
        new_lines[old.key] = position, _restored(record, old, solver)


def _restored(record: Record, old: Record, solver: str) -> Record:
    """`record` with the solver's items from `old`, unless it has the solver already."""
    if solver in record.entries:
        return record
    for item in old.items:
        if solver_of(item) == solver:
            record = with_item(record, item, old.items)
    return record
