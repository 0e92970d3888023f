"""`status` as a matrix that fits 100 columns and needs no colour."""

from collections import Counter
from collections.abc import Iterator, Sequence

from migrator.commands.status import Status
from migrator.engine.hints import PIN_OR_RETRACT
from migrator.engine.statuses import DbStatus, MigrationStatus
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
_NARROWEST_LABEL = 20
_NARROWEST_CELL = 5
_WIDEST_LABEL = 32
_WIDEST_CELL = 12


def status_lines(status: Status) -> Iterator[Line]:
    if any(db.migrations for db in status.dbs):
        per_band = (WIDTH - _NARROWEST_LABEL) // _NARROWEST_CELL
        for start in range(0, len(status.dbs), per_band):
            yield from _matrix(status.dbs[start : start + per_band])
            yield ""
        yield _legend(status.dbs)
        yield ""
    for db in status.dbs:
        yield from _db_lines(db)
    yield ""
    yield f"Next: {status.next}"


def _legend(dbs: Sequence[DbStatus]) -> str:
    present = {migration.state for db in dbs for migration in db.migrations}
    keys = [f"{mark} {state}" for state, (mark, _) in _MARKS.items() if state in present]
    legend = "  ".join([*keys, "(with find entries)"])
    return legend if len(legend) < WIDTH - 1 else "  ".join(keys)


def _matrix(dbs: Sequence[DbStatus]) -> Iterator[Line]:
    ids = [migration.id for migration in dbs[0].migrations]
    longest_id = max(map(len, ids))
    room = (WIDTH - min(longest_id, _WIDEST_LABEL)) // len(dbs)
    cell_width = max(min(room, _WIDEST_CELL), _NARROWEST_CELL)
    label_width = max(min(longest_id, WIDTH - cell_width * len(dbs)), len("CUs"))
    for title, names in _headings(dbs, cell_width):
        yield title.rjust(label_width) + "".join(name.rjust(cell_width) for name in names)
    for row, id in enumerate(ids):
        label = id
        if len(id) > label_width:
            label = f"{id[: label_width - 1]}~"
        cells = [_cell(db.migrations[row], cell_width) for db in dbs]
        yield [label.ljust(label_width), *cells]


def _headings(dbs: Sequence[DbStatus], width: int) -> list[tuple[str, list[str]]]:
    """Whole names where they fit, or else the arch above the CU count."""
    if all(len(db.db) < width for db in dbs):
        return [("", [db.db for db in dbs])]
    prefix = "" if all(len(db.arch) < width for db in dbs) else "gfx"
    archs = [db.arch.removeprefix(prefix) for db in dbs]
    return [(prefix, archs), ("CUs", [str(db.cu or "") for db in dbs])]


def _cell(migration: MigrationStatus, width: int) -> Painted:
    mark, colour = _MARKS[migration.state]
    if migration.entries or migration.state in ("pending", "verified"):
        for count in _spellings(migration.entries):
            if len(mark + count) < width:
                return Painted((mark + count).rjust(width), colour)
    return Painted(mark.rjust(width), colour)


def _spellings(count: int) -> Iterator[str]:
    """Each shorter than the last."""
    yield f" {count:,}"
    yield str(count)
    if count < 99_500:
        yield f"{count / 1000:.0f}k"
    else:
        yield f"{count / 1e6:.1f}M".lstrip("0")
    yield f"{count // 10**6}M"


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
