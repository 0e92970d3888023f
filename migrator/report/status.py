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


def status_lines(status: Status) -> Iterator[Line]:
    if any(db.migrations for db in status.dbs):
        per_band = (WIDTH - _NARROWEST_LABEL) // _NARROWEST_CELL
        for start in range(0, len(status.dbs), per_band):
            yield from _matrix(status.dbs[start : start + per_band])
            yield ""
        present = {migration.state for db in status.dbs for migration in db.migrations}
        legend = "  ".join(
            f"{mark} {state}" for state, (mark, _) in _MARKS.items() if state in present
        )
        yield from [f"{legend}  (with find entries)"] if len(legend) < 78 else [legend]
        yield ""
    for db in status.dbs:
        yield from _db_lines(db)
    yield ""
    yield f"Next: {status.next}"


def _matrix(dbs: Sequence[DbStatus]) -> Iterator[Line]:
    ids = [migration.id for migration in dbs[0].migrations]
    wanted = min(max(map(len, ids)), 32)
    room = max((WIDTH - wanted) // len(dbs), _NARROWEST_CELL)
    if room > max(len(db.db) for db in dbs):
        cell, headings = min(room, 12), [("", [db.db for db in dbs])]
    else:
        cell, prefix = room, "" if room > max(len(db.arch) for db in dbs) else "gfx"
        headings = [
            (prefix, [db.arch.removeprefix(prefix) for db in dbs]),
            ("CUs", [str(db.cu or "") for db in dbs]),
        ]
    label = max(min(max(map(len, ids)), WIDTH - cell * len(dbs)), 3)
    for title, names in headings:
        yield f"{title:>{label}}" + "".join(f"{name:>{cell}}" for name in names)
    for row, id in enumerate(ids):
        name = id if len(id) <= label else f"{id[: label - 1]}~"
        yield [f"{name:<{label}}", *(_cell(db.migrations[row], cell) for db in dbs)]


def _cell(migration: MigrationStatus, width: int) -> Painted:
    mark, colour = _MARKS[migration.state]
    count = migration.entries
    if not count and migration.state not in ("pending", "verified"):
        return Painted(mark.rjust(width), colour)
    rounded = f"{count / 1000:.0f}k" if count < 99_500 else f"{count / 1e6:.1f}M".lstrip("0")
    forms = (f"{mark} {count:,}", f"{mark}{count}", f"{mark}{rounded}", f"{mark}{count // 10**6}M")
    return Painted(next((form for form in forms if len(form) < width), mark).rjust(width), colour)


def _db_lines(db: DbStatus) -> Iterator[Line]:
    phrases = Counter(_phrase(m) for m in db.migrations if m.state != "out-of-scope")
    summary = (
        ", ".join(f"{count} {phrase}" for phrase, count in phrases.items())
        or "no migration covers it"
    )
    first, *rest = wrapped(
        summary + (f"; needs {db.machine}" if db.needs_machine else ""), " " * 12, ""
    )
    yield f"{db.db:<11} {first.lstrip()}"
    yield from rest
    if db.drift:
        yield [Painted("  drift", "red"), ": its files are not those that its ledger last recorded"]
    if db.test:
        yield from wrapped(f"test: {db.test.describe()}", "  ")
    for disagreement in db.disagreements:
        yield from wrapped(f"warning: {disagreement.message}. {PIN_OR_RETRACT}", "  ")
    by_note: dict[str, list[str]] = {}
    for migration in db.migrations:
        for note in _notes(migration):
            by_note.setdefault(note, []).append(migration.id)
    for note, ids in by_note.items():
        yield from wrapped(f"{listed(ids, 2)}: {note}", "  ")


def _phrase(migration: MigrationStatus) -> str:
    if migration.evidence:
        return f"{migration.state} ({evidence_label(migration.evidence, migration.carried)})"
    return migration.state


def _notes(migration: MigrationStatus) -> Iterator[str]:
    if migration.reason and migration.refusal != RefusalKind.NO_EVIDENCE.value:
        yield migration.reason
    if migration.spared:
        yield f"it spares {counted(migration.spared, 'entry')}, which the test has to pass"
    if migration.unverifiable and migration.state != "unverifiable":
        yield f"{counted(migration.unverifiable, 'more entry')} unverifiable; `migrate plan` says why"
    if migration.undecided:
        yield f"{counted(migration.undecided, 'entry')} undecided and kept; `migrate plan` shows them"
    if migration.removed_outside:
        yield f"{counted(migration.removed_outside, 'entry')} removed outside the tool"
