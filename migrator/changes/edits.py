"""Editing one find entry, and keeping the perf-db in step with it."""

from migrator.changes.merge import with_item
from migrator.dbfiles.database import Database
from migrator.dbfiles.edited_file import LineChange
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.records import Entry, Record, parse_item, parse_record, solver_of


class Clash(Exception):
    """An edit would put two different entries of one solver on a line."""


def without(record: Record, solver: str) -> Record:
    return record.with_items(
        [item for item in record.items if solver not in item or solver_of(item) != solver]
    )


def renamed(record: Record, solver: str, to: str) -> Record:
    entries = [(item, parse_item(item)) for item in record.items]
    return record.with_items(
        entry._replace(solver=to).item if entry and entry.solver == solver else item
        for item, entry in entries
    )


def with_workspace(record: Record, entry: Entry, workspace: int) -> Record:
    items = list(record.items)
    if entry.item in items:
        items[items.index(entry.item)] = entry.with_workspace(workspace).item
    return record.with_items(items)


def drop_unused_config(db: Database, key: str, solver: str) -> None:
    """Sibling find keys and the other backend may still need the perf entry."""
    perf, perf_key = db.perf, perf_key_of(key)
    if perf and perf_key and solver in perf.entries(perf_key) and not db.uses(perf_key, solver):
        perf.edit(perf_key, lambda record: without(record, solver))


def move_config(db: Database, key: str, solver: str, to: str) -> None:
    """Follow a renamed find entry. Where siblings keep the old name, the perf entry is split."""
    perf, perf_key = db.perf, perf_key_of(key)
    if not perf or not perf_key or solver not in (entries := perf.entries(perf_key)):
        return
    if to in entries:
        if entries[to].value != entries[solver].value:
            raise Clash(f"rename clash: {perf_key} already has another config for {to}")
        drop_unused_config(db, key, solver)
    elif db.uses(perf_key, solver):
        perf.edit(
            perf_key, lambda record: with_item(record, entries[solver]._replace(solver=to).item)
        )
    else:
        perf.edit(perf_key, lambda record: renamed(record, solver, to))


class Returns:
    """Puts removed items back, each beside its old neighbours. Lines that are gone come back in `finish`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._new_lines: dict[str, dict[str, tuple[int, Record]]] = {}

    def find_item(self, file: str, removal: LineChange, solver: str) -> None:
        self._put(file, removal, solver)

    def config(self, key: str, solver: str, config: str, removals: dict[str, LineChange]) -> None:
        """`removals` are the perf lines that changed with the find entry; a shared one did not."""
        perf, perf_key = self._db.perf, perf_key_of(key)
        if not config or not perf or not perf_key or solver in perf.entries(perf_key):
            return
        removal = removals.get(perf_key)
        if removal is None or f"{solver}:" not in removal.before:
            end = len(perf.text)
            removal = LineChange(perf_key, end, end, f"{perf_key}={solver}:{config}\n", "")
        self._put(self._db.name.perf_file, removal, solver)

    def finish(self) -> None:
        for file, lines in self._new_lines.items():
            self._db.files[file].place(
                sorted((position, record.line) for position, record in lines.values())
            )

    def _put(self, file: str, removal: LineChange, solver: str) -> None:
        draft, old = self._db.files[file], parse_record(removal.before)
        assert old

        def refill(record: Record) -> Record:
            for item in () if solver in record.entries else old.items:
                if solver_of(item) == solver:
                    record = with_item(record, item, old.items)
            return record

        if slots := draft.slots(old.key):
            current = parse_record(draft.line(slots[0]))
            assert current
            draft.replace(slots[0], refill(current).line)
        else:
            lines = self._new_lines.setdefault(file, {})
            blanks = old.with_items(item for item in old.items if not item.strip())
            position, record = lines.get(old.key, (removal.number_after - 1, blanks))
            lines[old.key] = position, refill(record)
