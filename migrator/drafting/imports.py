"""Drafting an `import`: from a user's DBs, or from what an earlier revision held."""

import bz2
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from attrs import Factory, define

from migrator.changes.changeset import RecordChange
from migrator.changes.tunings import Removals, is_retuned
from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import is_perf_key, parse_key, perf_key_of
from migrator.dbfiles.names import DbFiles, is_find_file
from migrator.dbfiles.records import Entry, Record
from migrator.dbfiles.text import to_bytes
from migrator.dbfiles.user_dbs import find_user_dbs, read_user_db
from migrator.drafting.writer import next_id, quoted, quoted_list, write_migration
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.review.base import Base
from migrator.review.comparison import BaseComparison
from migrator.rules.expressions.facts import DbFacts, Facts, MissingFact, Undecided
from migrator.rules.graph import MigrationGraph
from migrator.rules.migration import PLACEHOLDER
from migrator.rules.operations.import_entries import NO_MEASUREMENT
from migrator.rules.operations.measurements import BASELINE_MARK, Lines, is_well_formed
from migrator.rules.operations.perf_entries import match_config, users_of
from migrator.rules.selector import Selector
from migrator.state import disk
from migrator.state.git import commit_time, workspace_at
from migrator.state.workspace import Selection, Workspace
from migrator.support.limits import LARGEST_PLAIN_FILE
from migrator.support.words import listed

_NO_MIGRATIONS = MigrationGraph(())


@define
class ImportDraft:
    """The lines to import, by DB and by file, and how many entries were left out, by reason.

    `baseline` holds, by file, what the DB has on those lines now.
    """

    measured: datetime
    files: dict[str, dict[str, Lines]] = Factory(dict)
    baseline: dict[str, Lines] = Factory(dict)
    left_out: Counter[str] = Factory(Counter)

    def add(self, db: Database, file: str, key: str, entry: Entry) -> None:
        lines = self.files.setdefault(db.name.base, {}).setdefault(file, {})
        lines.setdefault(key, {})[entry.solver] = entry
        self._keep_line(db, file, key)
        if is_find_file(file):
            self._keep_line(db, db.name.perf_file, perf_key_of(key) or "")

    def add_with_config(self, db: Database, file: str, facts: Facts) -> None:
        self.add(db, file, facts.key, facts.entry)
        if config := facts.find_config():
            entry = Entry(facts.entry.solver, config)
            self.add(db, db.name.perf_file, perf_key_of(facts.key) or "", entry)

    def count(self, in_find_files: bool) -> int:
        count = 0
        for files in self.files.values():
            for file, lines in files.items():
                if is_find_file(file) == in_find_files:
                    count += sum(map(len, lines.values()))
        return count

    def _keep_line(self, db: Database, file: str, key: str) -> None:
        if file in db.files and (entries := db.files[file].entries(key)):
            self.baseline.setdefault(file, {})[key] = entries


def from_user_dbs(
    workspace: Workspace, place: Path, selection: Selection, selector: Selector
) -> ImportDraft:
    """Only a DB's own GPU can measure for it, so one that borrows a DB brings nothing."""
    pairs = find_user_dbs([place]).pairs
    draft = ImportDraft(datetime.now(timezone.utc))
    used = []
    for files in workspace.select(selection):
        own = [pair for pair in pairs if pair.name.is_same_gpu(files.name)]
        if len(own) > 1:
            names = listed(next(iter(pair.paths.values())).name for pair in own)
            problem = f"it holds several user DBs for {files.name.base}: {names}"
            raise InputError(problem, "Name one of those files.", file=place)
        if own:
            _add_user_db(draft, DbContext(workspace, files, _NO_MIGRATIONS), own[0], selector)
        used += own
    others = listed(pair.name.base for pair in pairs if pair not in used)
    if not used:
        problem = f"it is for {others}, which is the GPU of no selected DB"
        raise InputError(
            problem, "Tune on a DB's own GPU; `migrate status` names each.", file=place
        )
    if others:
        workspace.progress.notice(f"warning: no selected DB is for {others}; that was passed over")
    return draft


def from_revision(
    workspace: Workspace, revision: str, selection: Selection, selector: Selector
) -> ImportDraft:
    with workspace_at(workspace, revision) as earlier:
        draft = ImportDraft(commit_time(workspace, revision))
        base = Base.of(earlier)
        for files in workspace.select(selection):
            comparison = BaseComparison(DbContext(workspace, files, _NO_MIGRATIONS), base)
            if comparison.has_same_bytes:
                continue
            removals = comparison.now.ledger.removals()
            for line in comparison.lines:
                if is_find_file(line.file) and line.file in comparison.now.raw:
                    _add_lost_entries(draft, comparison, removals, line, selector)
    return draft


def write_import(workspace: Workspace, title: str, draft: ImportDraft, source: str) -> str:
    folder = next_id(workspace, title)
    disk.make_folder(workspace.migrations / folder)

    def written(files: dict[str, Lines], mark: str = "") -> Iterator[str]:
        for file, lines in sorted(files.items()):
            name = f"{folder}/{file.removesuffix('.txt')}{mark}.txt"
            data = _text_of(lines)
            if len(data) > LARGEST_PLAIN_FILE:
                name += ".bz2"
                data = bz2.compress(data)
            disk.replace_file(workspace.migrations / name, data)
            yield f"    {quoted(name)},"

    rows = [
        f"reason = {quoted(f'Drafted from {source}. {PLACEHOLDER} these entries are wanted.')}",
        f"archs = {quoted_list(draft.files)}",
        "",
        "[[op]]",
        'kind = "import"',
        "files = [",
        *(row for files in draft.files.values() for row in written(files)),
        "]",
        "# The DB's lines as they stood. One that has been tuned again since is left out.",
        "baseline = [",
        *written(draft.baseline, BASELINE_MARK),
        "]",
        f"measured = {draft.measured.isoformat()}",
    ]
    return write_migration(workspace, title, "\n".join(rows) + "\n")


def _add_user_db(draft: ImportDraft, context: DbContext, pair: DbFiles, selector: Selector) -> None:
    db = context.database
    db_facts = DbFacts(db.name, context.settings.memory_bytes)
    user = read_user_db(pair, context.workspace.max_unpacked_bytes)
    for file, edited in user.files.items():
        draft.left_out["on ill-formed lines"] += len(edited.text.ill_formed)
        for key in dict.fromkeys(filter(None, edited.text.keys)):
            if file in user.finds:
                for facts in _selected(draft, db_facts, user, file, key, selector):
                    if _is_new(db, db.name.own_name_for(file), facts):
                        draft.add_with_config(db, db.name.own_name_for(file), facts)
            elif is_perf_key(key):
                _add_unused_configs(draft, db_facts, db, user, key, selector)


def _add_unused_configs(
    draft: ImportDraft,
    db_facts: DbFacts,
    db: Database,
    user: Database,
    key: str,
    selector: Selector,
) -> None:
    """MIOpen takes a user's config for a system find entry too."""
    assert user.perf
    for solver, config in user.perf.entries(key).items():
        if user.uses(key, solver) or (db.perf and db.perf.entries(key).get(solver) == config):
            continue
        match = match_config("", users_of(db_facts, db, key, config), selector.matches)
        if match and match.doubt:
            _count_doubt(draft, match.doubt)
        elif match:
            draft.add(db, db.name.perf_file, key, config)


def _is_new(db: Database, file: str, facts: Facts) -> bool:
    solver = facts.entry.solver
    if file not in db.files or db.files[file].entries(facts.key).get(solver) != facts.entry:
        return True
    return facts.find_config() not in ("", db.config(facts.key, solver))


def _add_lost_entries(
    draft: ImportDraft,
    comparison: BaseComparison,
    removals: Removals,
    line: RecordChange,
    selector: Selector,
) -> None:
    """As in a `restore`, an old time cannot be ranked against new ones."""
    db = comparison.now.database
    db_facts = DbFacts(db.name, comparison.now.settings.memory_bytes)
    selected = _selected(draft, db_facts, comparison.base.database, line.file, line.key, selector)
    lost = [facts for facts in selected if facts.entry.solver not in line.after]
    if removals.was_pruned(line.file, line.key, line.after, line.before):
        draft.left_out["pruned since"] += len(lost)
        return
    is_newer = is_retuned(line.after, removals.tuning_of(line.file, line.key, line.before))
    for facts in lost:
        if is_newer or db.config(line.key, facts.entry.solver) not in ("", facts.find_config()):
            draft.left_out["re-tuned since"] += 1
        else:
            draft.add_with_config(db, line.file, facts)


def _selected(
    draft: ImportDraft, db_facts: DbFacts, source: Database, file: str, key: str, selector: Selector
) -> list[Facts]:
    entries = source.files[file].entries(key)
    selected = []
    for solver, entry in entries.items():
        facts = Facts(db_facts, key, entry, tuple(entries), partial(source.config, key, solver))
        try:
            if not selector.matches(facts):
                continue
        except Undecided as doubt:
            _count_doubt(draft, doubt)
            continue
        if not parse_key(key) or not is_well_formed(entry):
            draft.left_out["with an unreadable key or value"] += 1
        elif not entry.is_timed:
            draft.left_out[f"since {NO_MEASUREMENT}"] += 1
        else:
            selected.append(facts)
    return selected


def _count_doubt(draft: ImportDraft, doubt: Undecided) -> None:
    if isinstance(doubt, MissingFact):
        raise InputError("--when needs a setting", f"First {doubt}.")
    draft.left_out[f"undecided: {doubt}"] += 1


def _text_of(lines: Lines) -> bytes:
    records = [
        Record(key, tuple(entry.item for entry in lines[key].values())) for key in sorted(lines)
    ]
    return to_bytes("".join(record.line for record in records))
