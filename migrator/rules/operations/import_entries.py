"""`import`: add measured entries with their configs."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path, PurePosixPath

from attrs import frozen

from migrator.changes import edits
from migrator.changes.changeset import EntryName
from migrator.changes.tunings import Entries, Removals, is_retuned
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import TEXT_ENDINGS, DbName
from migrator.dbfiles.records import Entry, entries_on
from migrator.dbfiles.solvers import is_tunable
from migrator.rules.expressions.facts import Facts, Undecided, users_of
from migrator.rules.operations.base import Editor, Match, Operation, match_of
from migrator.rules.operations.measurements import (
    UNREAD,
    Measurements,
    read_baseline,
    read_measurements,
)
from migrator.rules.operations.table import OperationTable
from migrator.support.words import counted

NO_MEASUREMENT = "a time of zero or less is no measurement"
_RETUNED = "their lines have a newer tuning, which stays"
_GATED = "a gate matches them"
_NO_CONFIG = "they are tunable, and would have no perf entry"


@frozen(eq=False)
class Import(Operation):
    """Adds what was measured on a DB's GPU, or replaces the same solver's.

    A draft has the time when it was `measured`, and a `baseline`: the DB's lines as they stood
    then. For one that was written by hand, the lines count as its first test saw them.
    """

    kind = "import"
    own_keys = ("files", "baseline", "measured")
    actions = frozenset({"added", "config-added"})
    searches_db = False

    by_gpu: dict[DbName | None, Measurements]
    baseline: dict[DbName | None, Measurements] | None
    measured: datetime | None

    @classmethod
    def parse(cls, table: OperationTable) -> "Import":
        paths = _data_files(table, "files")
        if not paths:
            raise table.error("files", "files is missing", "List the files with the entries.")
        baseline = None
        if "baseline" in table.toml.values:
            baseline = read_baseline(_data_files(table, "baseline"))
        measured = table.toml.get("measured", datetime)
        if measured and not measured.tzinfo:
            measured = measured.replace(tzinfo=timezone.utc)
        return cls(table.selector(may_be_empty=True), read_measurements(paths), baseline, measured)

    def own_meaning(self) -> dict[str, object]:
        meaning: dict[str, object] = {"files": _digests(self.by_gpu)}
        if self.baseline is not None:
            meaning["baseline"] = _digests(self.baseline)
        return meaning

    @property
    def reads_findings(self) -> bool:
        return self.baseline is None

    @property
    def new_solvers(self) -> frozenset[str]:
        return frozenset[str]().union(*(own.solvers for own in self.by_gpu.values()))

    def edit(self, editor: Editor) -> None:
        if None in self.by_gpu and not editor.has_run:
            editor.note("its files' names give no DB, so every DB in its scope gets them")
        for measurements in _for_db(self.by_gpu, editor.db.name):
            _Importer(self, editor, measurements).run()


class _Ages:
    """Tells whether what a DB holds was measured after an import was."""

    def __init__(self, op: Import, editor: Editor) -> None:
        self._editor = editor
        self._db = editor.db
        self._removals = Removals((), editor.records(with_undone=True))
        self._baseline = None if op.baseline is None else _for_db(op.baseline, self._db.name)
        self._first_seen = _first_seen(editor) if op.baseline is None else {}
        # Its own measurements are among those that it may replace.
        self._older: list[Measurements] = []
        self._newer: list[Measurements] = []
        imports = [other for other in editor.operations() if isinstance(other, Import)]
        for position, other in enumerate(imports):
            is_newer = position > imports.index(op)
            if op.measured and other.measured and op.measured != other.measured:
                is_newer = other.measured > op.measured
            side = self._newer if is_newer else self._older
            side += _for_db(other.by_gpu, self._db.name)

    def has_newer_times(self, file: str, key: str) -> bool:
        known = self._removals.tuning_of(file, key, self._line_then(file, key))
        known += _entries_in(self._older, file, key)
        return is_retuned(self._db.files[file].entries(key), known)

    def has_newer_config(self, perf_key: str, config: Entry) -> bool:
        """A newer tuning may have chosen the very config that the line had before."""
        held = self._db.perf.entries(perf_key).get(config.solver) if self._db.perf else None
        if held is None or _stripped(held) == _stripped(config):
            return False
        file = self._db.name.perf_file
        older = [*self._line_then(file, perf_key).values()]
        older += _entries_in(self._older, file, perf_key)
        newer = _entries_in(self._newer, file, perf_key)
        return _stripped(held) not in set(map(_stripped, older)).difference(map(_stripped, newer))

    def _line_then(self, file: str, key: str) -> Entries:
        if self._baseline is not None:
            return {entry.solver: entry for entry in _entries_in(self._baseline, file, key)}
        line = self._first_seen.get((file, key), self._editor.original.files[file].first_line(key))
        self._editor.keep_line(file, key, line)
        newer = set(_entries_in(self._newer, file, key))
        return {solver: entry for solver, entry in entries_on(line).items() if entry not in newer}


class _Importer:
    """One set of measurements on its way into one DB.

    Once it has run, it only brings again what it wrote then and has been lost since.
    """

    def __init__(self, op: Import, editor: Editor, measurements: Measurements) -> None:
        self._op = op
        self._editor = editor
        self._db = editor.db
        self._measurements = measurements
        self._ages = _Ages(op, editor)
        self._written = _still_written(editor)
        self._wanted: dict[EntryName, list[Entry]] = {}
        self._left_out = +Counter({UNREAD: measurements.unread})

    def run(self) -> None:
        used = set()
        for match in self._find_entries():
            used.add((perf_key_of(match.key), match.entry.solver))
            self._add_entry(match)
        for perf_key, configs in self._measurements.configs.items():
            for solver, config in configs.items():
                if (perf_key, solver) not in used:
                    self._add_config(perf_key, config)
        edits.put_entries(self._db, self._wanted)
        if self._wanted or self._written is None:
            for reason, count in self._left_out.items():
                self._editor.note(f"{counted(count, 'entry')} left out: {reason}")

    def _is_due(self, *names: EntryName) -> bool:
        return self._written is None or not self._written.isdisjoint(names)

    def _find_entries(self) -> Iterator[Match]:
        for backend, lines in self._measurements.finds.items():
            file = f"{self._db.name.base}.{backend}.fdb.txt"
            if file not in self._db.files:
                self._left_out[f"there is no {file}"] += sum(map(len, lines.values()))
                continue
            for key, entries in lines.items():
                line = self._db.files[file].entries(key) | entries
                for entry in entries.values():
                    config = self._config_for(key, entry.solver)
                    facts = Facts(self._editor.db_facts, key, entry, line.keys, config.strip)
                    yield Match(file, facts)

    def _config_for(self, key: str, solver: str) -> str:
        measured = self._measurements.configs.get(perf_key_of(key) or "", {}).get(solver)
        return measured.value if measured else self._db.config(key, solver)

    def _add_entry(self, match: Match) -> None:
        file, key, solver = match.name
        config = Entry(solver, self._config_for(key, solver))
        config_name = EntryName(self._db.name.perf_file, perf_key_of(key) or "", solver)
        entry = match.entry
        held = self._db.files[file].entries(key).get(solver)
        if self._written is not None and held and held.time == entry.time:
            entry = held  # A `set` may have given it another workspace.
        if not self._is_due(match.name) and not (held == entry and self._is_due(config_name)):
            return
        is_retuned = self._ages.has_newer_times(file, key)
        is_retuned |= self._ages.has_newer_config(config_name.key, config)
        has_config = config.value == self._db.config(key, solver)
        if has_config and held == entry:
            return
        try:
            if not self._op.matches(match.facts):
                return
            if reason := self._why_left_out(match, config, is_retuned):
                self._left_out[reason] += 1
                return
        except Undecided as doubt:
            match = match._replace(doubt=doubt)
        if self._editor.accept([match]):
            self._editor.let_in(match.facts)
            self._wanted[match.name] = [entry]
            if not has_config:
                self._wanted[config_name] = [config]

    def _why_left_out(self, match: Match, config: Entry, is_retuned: bool) -> str | None:
        if not match.entry.is_timed:
            return NO_MEASUREMENT
        if is_retuned:
            return _RETUNED
        if self._editor.is_gated(match.facts):
            return _GATED
        if not config.value:
            return _NO_CONFIG if self._is_tunable(config.solver) else None
        if not self._db.perf:
            return _NO_CONFIG
        if config.value == self._db.config(match.key, config.solver):
            return None
        perf_key = perf_key_of(match.key) or ""
        if self._db.uses(perf_key, config.solver):
            siblings = users_of(self._editor.db_facts, self._db, perf_key, config)
            if any(self._editor.is_gated(facts) for facts in siblings if facts.key != match.key):
                return "with their config, a gate would match an entry that shares it"
        return None

    def _add_config(self, perf_key: str, config: Entry) -> None:
        name = EntryName(self._db.name.perf_file, perf_key, config.solver)
        if not self._is_due(name):
            return
        perf = self._db.perf
        if not perf:
            self._left_out["the DB has no perf-db"] += 1
            return
        is_retuned = self._ages.has_newer_config(perf_key, config)
        if perf.entries(perf_key).get(config.solver) == config:
            return
        users = users_of(self._editor.db_facts, self._db, perf_key, config)
        match = match_of(name.file, self._op.matches, *users)
        if not match:
            return
        barred = match_of(name.file, self._editor.is_gated, *users)
        if is_retuned:
            self._left_out[_RETUNED] += 1
        elif barred and not barred.doubt:
            self._left_out[_GATED] += 1
        elif self._editor.accept([barred or match]):
            self._wanted[name] = [config]

    def _is_tunable(self, solver: str) -> bool:
        known = is_tunable(solver)
        if known is not None:
            return known
        if any(solver in configs for configs in self._measurements.configs.values()):
            return True
        return bool(self._db.perf and self._db.perf.text.has_solver(solver))


def _first_seen(editor: Editor) -> dict[tuple[str, str], str]:
    """By its receipts or, where those are lost, by its change records."""
    recorded = {}
    for changes in reversed(editor.records(editor.id, with_undone=True)):
        for line in changes.all_lines:
            recorded[line.file, line.key] = line.line_before
    return {**recorded, **editor.findings.seen}


def _still_written(editor: Editor) -> set[EntryName] | None:
    """What it has written to the DB, less what was removed or given up. None if it is new."""
    if not editor.has_run:
        return None
    own = editor.records(editor.id)
    written: dict[EntryName, str] = {}
    for changes in editor.records() if own else ():
        for line in changes.all_lines:
            for action, solver in line.differences:
                name = line.name(solver)
                if action != "removed" and changes in own:
                    written[name] = _measured(line.after[solver])
                # On another branch, a gate may have removed an older entry from this place.
                elif action == "removed" and written.get(name) == _measured(line.before[solver]):
                    del written[name]
    if not written or not editor.has_declared_loss():
        return set(written)
    files = editor.original.files
    return {name for name in written if name.file in files and files[name.file].entries(name.key)}


def _stripped(config: Entry) -> Entry:
    return config._replace(value=config.value.strip())


def _measured(entry: Entry) -> str:
    """A time, which a `set` leaves as it is, or the start of a config."""
    return entry.value.partition(",")[0]


def _for_db(by_gpu: dict[DbName | None, Measurements], db: DbName) -> list[Measurements]:
    return [own for gpu, own in by_gpu.items() if gpu is None or gpu.is_same_gpu(db)]


def _entries_in(sources: list[Measurements], file: str, key: str) -> list[Entry]:
    return [entry for source in sources for entry in source.lines_of(file).get(key, {}).values()]


def _digests(by_gpu: dict[DbName | None, Measurements]) -> dict[str, str]:
    digests = {}
    for gpu, measurements in by_gpu.items():
        digests[f"{gpu.arch} {gpu.cu}" if gpu else "any"] = measurements.digest()
    return digests


def _data_files(table: OperationTable, key: str) -> list[Path]:
    paths = []
    for name in table.toml.strings(key) or ():
        relative = PurePosixPath(name.replace("\\", "/"))
        is_inside = not relative.is_absolute() and ".." not in relative.parts
        if not is_inside or len(relative.parts) > 2 or not name.endswith(TEXT_ENDINGS):
            problem = f"{name!r} is not a .txt or .txt.bz2 file beside the migration"
            raise table.error(key, problem, "Put it there, or in a folder there.")
        path = table.toml.path.parent / relative
        if not path.is_file():
            raise table.error(key, f"there is no file {name!r}", "Put it beside the migration.")
        paths.append(path)
    return paths
