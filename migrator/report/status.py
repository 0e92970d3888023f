"""`status` as a matrix that fits a screen and needs no colour."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil

from attrs import evolve

from migrator.commands.status import Status
from migrator.engine.next_step import PIN_OR_RETRACT
from migrator.engine.status import DbStatus, LastTest, MigrationStatus
from migrator.report.terminal import (
    HEIGHT,
    WIDTH,
    Line,
    Painted,
    age,
    evidence_label,
    table,
    wrapped,
)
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
_FEWEST_ROWS = 3


def status_lines(status: Status, verbose: bool = False) -> Iterator[Line]:
    """The first that fits a screen: everything, the open work, or the newest of that in brief."""
    dbs = status.dbs
    details = [line for db in dbs for line in _db_lines(db)]
    lines = [*_matrices(dbs), *details]
    if not verbose and len(lines) > HEIGHT:
        lines = _shortened(dbs, details)
    yield from lines
    yield from ("", f"Next: {status.next}")


def migration_lines(status: Status) -> Iterator[Line]:
    """A few migrations, each across the DBs."""
    for across in zip(*(db.migrations for db in status.dbs), strict=True):
        yield f"{across[0].id}:"
        rows = []
        for db, each in zip(status.dbs, across, strict=True):
            needs = f"needs {db.machine}" if each.needs == "verify" else ""
            rows.append((db.db, _count(each), _phrase(each), needs))
        for row, each in zip(table(rows, "<><<", "  "), across, strict=True):
            yield row
            for note in _notes(each):
                yield from wrapped(note, "    ")
        yield ""
    yield f"Next: {status.next}"


def _shortened(dbs: Sequence[DbStatus], details: list[Line]) -> list[Line]:
    ids = [migration.id for migration in dbs[0].migrations]
    unfinished = {each.id for db in dbs for each in db.migrations if _is_open(each)}
    shown = [id for id in ids if id in unfinished]

    def screen() -> list[Line]:
        hidden = [f"{len(ids) - len(unfinished):,} finished"]
        if older := len(unfinished) - len(shown):
            hidden.append(f"{older:,} older and open")
        hint = f"Left out: {', '.join(hidden)}. Name an ID or a --db, or add --verbose."
        return [*_matrices(_open_columns(dbs, shown)), *details, "", hint]

    if len(screen()) > HEIGHT:
        details = list(_dbs_in_brief(dbs))
    while len(screen()) > HEIGHT and len(shown) > _FEWEST_ROWS:
        del shown[0]
    return screen()


def _is_open(migration: MigrationStatus) -> bool:
    return migration.is_waiting or bool(migration.lapsed)


def _open_columns(dbs: Sequence[DbStatus], ids: Sequence[str]) -> list[DbStatus]:
    columns = [evolve(db, migrations=tuple(m for m in db.migrations if m.id in ids)) for db in dbs]
    return [db for db in columns if any(map(_is_open, db.migrations))]


def _matrices(dbs: Sequence[DbStatus]) -> Iterator[Line]:
    if any(db.migrations for db in dbs):
        for band in _bands(dbs):
            yield from _matrix(band)
            yield ""
        yield from _legend(dbs)
        yield ""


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
    if db.test:
        yield from wrapped(f"tested {_age(db.test)}: {db.test.describe()}", "  ")
    yield from _troubles(db)
    by_note: dict[str, list[str]] = {}
    for migration in db.migrations:
        for note in _notes(migration):
            by_note.setdefault(note, []).append(migration.id)
    for note, ids in by_note.items():
        yield from wrapped(f"{listed(ids, 2)}: {note}", "  ")


def _dbs_in_brief(dbs: Sequence[DbStatus]) -> Iterator[Line]:
    rows = []
    for db in dbs:
        states = Counter(map(_open_state, filter(_is_open, db.migrations)))
        work = ", ".join(f"{count} {state}" for state, count in states.items())
        test = f"tested {_age(db.test)}" if db.test else "never tested"
        failing = f"{db.test.failing:,} failing" if db.test and db.test.failing else ""
        rows.append((db.db, work or "nothing waits", test, failing))
    for db, row in zip(dbs, table(rows, "<<<>"), strict=True):
        yield row
        yield from _troubles(db)


def _open_state(migration: MigrationStatus) -> str:
    if not migration.is_waiting:
        return "with lapsed evidence"
    is_deferred = migration.deferred_until and migration.state != "regressed"
    return "deferred" if is_deferred else migration.state


def _age(test: LastTest) -> str:
    if not test.commits_since:
        return age(test.time)
    return f"{age(test.time)}, {counted(test.commits_since, 'commit')} back"


def _troubles(db: DbStatus) -> Iterator[Line]:
    if db.drift:
        yield [Painted("  drift", "red"), ": its files are not those that its ledger last recorded"]
    for disagreement in db.disagreements:
        yield from wrapped(f"warning: {disagreement.message}. {PIN_OR_RETRACT}", "  ")
    for warning in db.warnings:
        yield from wrapped(f"warning: {warning}", "  ")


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
