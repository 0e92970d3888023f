"""`status` as a matrix that fits 100 columns and needs no colour."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil

from migrator.commands.status import Status
from migrator.engine.next_step import PIN_OR_RETRACT
from migrator.engine.status import DbStatus, MigrationStatus
from migrator.report.terminal import WIDTH, Line, Painted, evidence_label, wrapped
from migrator.support.refusal import RefusalKind
from migrator.support.words import counted, listed

_MARKS = {
    "pending": ("P", "yellow"),
    "verified": ("V", "cyan"),
    "applied": ("A", "green"),
    "clean": (".", "green"),
    "regressed": ("R", "red"),
    "undecided": ("?", "magenta"),
    "unverifiable": ("U", "magenta"),
    "out-of-scope": ("-", "reset"),
}
_NARROWEST_LABEL = 16
_WIDEST_LABEL = 40
_GAP = 2


def status_lines(status: Status) -> Iterator[Line]:
    if any(db.migrations for db in status.dbs):
        for band in _bands(status.dbs):
            yield from _matrix(band)
            yield ""
        yield from _legend(status.dbs)
        yield ""
    for db in status.dbs:
        yield from _db_lines(db)
    yield ""
    yield f"Next: {status.next}"


def _legend(dbs: Sequence[DbStatus]) -> Iterator[Line]:
    migrations = [migration for db in dbs for migration in db.migrations]
    present = {migration.state for migration in migrations}
    yield "  ".join(f"{mark} {state}" for state, (mark, _) in _MARKS.items() if state in present)
    if any(migration.adds and _count(migration) for migration in migrations):
        yield "A number counts find entries. With +, they are added, or spared from a gate."
    elif any(map(_count, migrations)):
        yield "A number counts find entries."


def _bands(dbs: Sequence[DbStatus]) -> list[Sequence[DbStatus]]:
    """As few groups of columns as will each fit, of about the same size."""
    for count in range(1, len(dbs)):
        size = ceil(len(dbs) / count)
        bands = [dbs[start : start + size] for start in range(0, len(dbs), size)]
        if all(sum(map(_width, band)) <= WIDTH - _NARROWEST_LABEL for band in bands):
            return bands
    return [[db] for db in dbs]


def _matrix(dbs: Sequence[DbStatus]) -> Iterator[Line]:
    ids = [migration.id for migration in dbs[0].migrations]
    widths = list(map(_width, dbs))
    label_width = min(max(map(len, ids)), _WIDEST_LABEL, WIDTH - sum(widths))
    yield " " * label_width + "".join(map(str.rjust, (db.db for db in dbs), widths))
    for row, id in enumerate(ids):
        label = id
        if len(id) > label_width:
            label = f"{id[: label_width - 1]}~"
        cells = map(_cell, (db.migrations[row] for db in dbs), widths)
        yield [label.ljust(label_width), *cells]


def _cell(migration: MigrationStatus, width: int = 0) -> Painted:
    mark, colour = _MARKS[migration.state]
    return Painted(f"{mark} {_count(migration)}".strip().rjust(width), colour)


def _count(migration: MigrationStatus) -> str:
    entries = migration.entries
    if migration.adds and migration.is_waiting:
        entries += migration.spared
    if not entries and migration.state not in ("pending", "verified"):
        return ""
    return f"{'+' if migration.adds else ''}{entries:,}"


def _width(db: DbStatus) -> int:
    return max(len(db.db), *(len(_cell(migration).text) for migration in db.migrations)) + _GAP


def _db_lines(db: DbStatus) -> Iterator[Line]:
    phrases = Counter(_phrase(m) for m in db.migrations if m.state != "out-of-scope")
    summary = ", ".join(f"{count} {phrase}" for phrase, count in phrases.items())
    if db.needs_machine:
        summary += f"; needs {db.machine}"
    first, *rest = wrapped(summary or "no migration covers it", " " * 12, "")
    yield f"{db.db:<11} {first.lstrip()}"
    yield from rest
    if db.drift:
        yield [Painted("  drift", "red"), ": its files are not those that its ledger last recorded"]
    if db.test:
        yield from wrapped(f"test: {db.test.describe()}", "  ")
    for disagreement in db.disagreements:
        yield from wrapped(f"warning: {disagreement.message}. {PIN_OR_RETRACT}", "  ")
    for warning in db.warnings:
        yield from wrapped(f"warning: {warning}", "  ")
    by_note: dict[str, list[str]] = {}
    for migration in db.migrations:
        for note in _notes(migration):
            by_note.setdefault(note, []).append(migration.id)
    for note, ids in by_note.items():
        yield from wrapped(f"{listed(ids, 2)}: {note}", "  ")


def _phrase(migration: MigrationStatus) -> str:
    if migration.evidence:
        label = evidence_label(migration.evidence, migration.carried, migration.method)
        return f"{migration.state} ({label})"
    return migration.state


def _notes(migration: MigrationStatus) -> Iterator[str]:
    if migration.reason and migration.refusal != RefusalKind.NO_EVIDENCE.value:
        yield migration.reason
    if migration.advice:
        yield migration.advice
    if migration.deferred_until:
        yield f"deferred until {migration.deferred_until}"
    if migration.is_waiting and migration.perf_entries and not migration.entries:
        yield f"it changes {counted(migration.perf_entries, 'perf entry')}"
    if migration.lapsed:
        yield f"it is applied, on evidence that does not count today: {migration.lapsed}"
    if migration.spared:
        yield f"it spares {counted(migration.spared, 'entry')}, which the test has to pass"
    if migration.unverifiable and migration.state != "unverifiable":
        entries = counted(migration.unverifiable, "more entry")
        yield f"{entries} unverifiable; `migrate plan` says why"
    if migration.undecided:
        entries = counted(migration.undecided, "entry")
        yield f"{entries} undecided and kept; `migrate plan` shows them"
    if migration.removed_outside:
        yield f"{counted(migration.removed_outside, 'entry')} removed outside the tool"
