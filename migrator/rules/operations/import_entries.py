"""`import`: add measured entries with their configs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from attrs import frozen

from migrator.changes import edits
from migrator.changes.changeset import EntryName
from migrator.dbfiles.keys import perf_key_of
from migrator.dbfiles.names import TEXT_ENDINGS, DbName
from migrator.dbfiles.records import Entry
from migrator.dbfiles.solvers import is_tunable
from migrator.rules.expressions.facts import Facts, Undecided
from migrator.rules.operations.base import Editor, Match, Operation
from migrator.rules.operations.measurements import Measurements, read_measurements
from migrator.rules.operations.perf_entries import match_config, users_of
from migrator.rules.operations.table import OperationTable
from migrator.support.words import counted

_GATED = "a gate matches them"
_NO_CONFIG = "they are tunable, and would have no perf entry"


@frozen(eq=False)
class Import(Operation):
    """Adds what was measured on a DB's GPU, or replaces the same solver's. It runs once."""

    kind = "import"
    own_keys = ("files",)
    actions = frozenset({"added", "config-added"})
    searches_db = False

    by_gpu: dict[DbName | None, Measurements]

    @classmethod
    def parse(cls, table: OperationTable) -> "Import":
        names = table.toml.strings("files")
        if not names:
            raise table.error("files", "files is missing", "List the files with the entries.")
        paths = [_data_file(table, name) for name in names]
        return cls(table.selector(may_be_empty=True), read_measurements(paths))

    def own_meaning(self) -> dict[str, object]:
        digests = {}
        for gpu, measurements in self.by_gpu.items():
            digests[f"{gpu.arch} {gpu.cu}" if gpu else "any"] = measurements.digest()
        return {"files": digests}

    def edit(self, editor: Editor) -> None:
        if editor.own_records() is not None:
            return
        for gpu, measurements in self.by_gpu.items():
            if gpu is None:
                editor.note("its files' names give no DB, so every DB in its scope gets them")
            if gpu is None or gpu.is_same_gpu(editor.db.name):
                _Importer(self, editor, measurements).run()


class _Importer:
    """One set of measurements on its way into one DB."""

    def __init__(self, op: Import, editor: Editor, measurements: Measurements) -> None:
        self._op = op
        self._editor = editor
        self._db = editor.db
        self._measurements = measurements
        self._wanted: dict[EntryName, list[Entry]] = {}
        self._left_out: Counter[str] = Counter()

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
        for reason, count in self._left_out.items():
            self._editor.note(f"{counted(count, 'entry')} left out: {reason}")

    def _find_entries(self) -> Iterator[Match]:
        for backend, lines in self._measurements.finds.items():
            file = f"{self._db.name.base}.{backend}.fdb.txt"
            if file not in self._db.files:
                self._left_out[f"there is no {file}"] += sum(map(len, lines.values()))
                continue
            for key, entries in lines.items():
                solvers = tuple(self._db.files[file].entries(key) | entries)
                for entry in entries.values():
                    config = self._config_for(key, entry.solver)
                    facts = Facts(self._editor.db_facts, key, entry, solvers, config.strip)
                    yield Match(file, facts)

    def _config_for(self, key: str, solver: str) -> str:
        measured = self._measurements.configs.get(perf_key_of(key) or "", {}).get(solver)
        return measured.value if measured else self._db.config(key, solver)

    def _add_entry(self, match: Match) -> None:
        solver = match.entry.solver
        perf_key = perf_key_of(match.key) or ""
        config = Entry(solver, self._config_for(match.key, solver))
        has_config = config.value == self._db.config(match.key, solver)
        if has_config and self._db.files[match.file].entries(match.key).get(solver) == match.entry:
            return
        try:
            if not self._op.matches(match.facts):
                return
            if reason := self._why_left_out(match, config):
                self._left_out[reason] += 1
                return
        except Undecided as doubt:
            match = match._replace(doubt=doubt)
        if self._editor.accept([match]):
            self._editor.let_in(match.facts)
            self._wanted[match.name] = [match.entry]
            if not has_config:
                self._wanted[EntryName(self._db.name.perf_file, perf_key, solver)] = [config]

    def _why_left_out(self, match: Match, config: Entry) -> str | None:
        if self._editor.is_barred(match.facts):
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
            if any(self._editor.is_barred(facts) for facts in siblings if facts.key != match.key):
                return "with their config, a gate would match an entry that shares it"
        return None

    def _add_config(self, perf_key: str, config: Entry) -> None:
        perf = self._db.perf
        if not perf:
            self._left_out["the DB has no perf-db"] += 1
            return
        if perf.entries(perf_key).get(config.solver) == config:
            return
        file = self._db.name.perf_file
        users = users_of(self._editor.db_facts, self._db, perf_key, config)
        match = match_config(file, users, self._op.matches)
        if not match:
            return
        barred = match_config(file, users, self._editor.is_barred)
        if barred and not barred.doubt:
            self._left_out[_GATED] += 1
        elif self._editor.accept([barred or match]):
            self._wanted[EntryName(file, perf_key, config.solver)] = [config]

    def _is_tunable(self, solver: str) -> bool:
        known = is_tunable(solver)
        if known is not None:
            return known
        if any(solver in configs for configs in self._measurements.configs.values()):
            return True
        return bool(self._db.perf and self._db.perf.text.has_solver(solver))


def _data_file(table: OperationTable, name: str) -> Path:
    relative = PurePosixPath(name.replace("\\", "/"))
    is_inside = not relative.is_absolute() and ".." not in relative.parts
    if not is_inside or len(relative.parts) > 2 or not name.endswith(TEXT_ENDINGS):
        problem = f"{name!r} is not a .txt or .txt.bz2 file beside the migration"
        raise table.error("files", problem, "Put it there, or in a folder there.")
    path = table.toml.path.parent / relative
    if not path.is_file():
        raise table.error("files", f"there is no file {name!r}", "Put it beside the migration.")
    return path
