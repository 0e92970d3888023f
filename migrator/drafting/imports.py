"""Drafting an `import`: from a user's DBs, or from what an earlier revision held."""

import bz2
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from attrs import Factory, define, frozen

from migrator.changes.changeset import RecordChange
from migrator.changes.tunings import Removals, is_retuned
from migrator.dbfiles.database import Database
from migrator.dbfiles.keys import is_perf_key, parse_key, perf_key_of
from migrator.dbfiles.names import DbFiles, is_find_file, looks_like_a_db
from migrator.dbfiles.records import Entry, Record, entries_on, holds_two_records, speed_rank
from migrator.dbfiles.text import Text, to_bytes
from migrator.dbfiles.user_dbs import find_user_dbs, read_user_db
from migrator.drafting.writer import next_id, quoted, quoted_list, write_migration
from migrator.engine.context import DbContext
from migrator.errors import InputError
from migrator.review.base import Base
from migrator.review.comparison import BaseComparison
from migrator.rules.expressions.facts import DbFacts, Facts, MissingFact, Undecided, users_of
from migrator.rules.graph import NO_MIGRATIONS
from migrator.rules.migration import PLACEHOLDER
from migrator.rules.operations.base import match_of
from migrator.rules.operations.import_entries import NO_MEASUREMENT
from migrator.rules.operations.measurements import (
    BASELINE_MARK,
    UNREAD,
    Lines,
    count_unread,
    is_well_formed,
    require_separate_records,
)
from migrator.rules.selector import Selector
from migrator.state import disk
from migrator.state.git import commit_time
from migrator.state.revision import workspace_at
from migrator.state.workspace import Selection, Workspace
from migrator.support.limits import LARGEST_PLAIN_FILE
from migrator.support.words import listed

_UNREADABLE = "with an unreadable key or value"


@frozen
class KeptTuning:
    """A shape that several user DBs hold, and each one's best time by its file, fastest first.

    The first one's line is taken whole, so that no line mixes two tunings.
    """

    key: str
    times: dict[str, float]


@define
class ImportDraft:
    """The lines to import, by DB and by file, and how many entries were left out, by reason.

    `baseline` holds, by file, what the DB has on those lines now.
    """

    measured: datetime
    files: dict[str, dict[str, Lines]] = Factory(dict)
    baseline: dict[str, Lines] = Factory(dict)
    left_out: Counter[str] = Factory(Counter)
    kept: list[KeptTuning] = Factory(list)

    def add(self, db: Database, file: str, key: str, entry: Entry) -> None:
        lines = self.files.setdefault(db.name.base, {}).setdefault(file, {})
        if lines.setdefault(key, {}).setdefault(entry.solver, entry) != entry:
            self.left_out["since an earlier user DB has another config for them"] += 1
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
    workspace: Workspace, places: Sequence[Path], selection: Selection, selector: Selector
) -> ImportDraft:
    """Only a DB's own GPU can measure for it, so one that borrows a DB brings nothing."""
    found = find_user_dbs(places)
    for path in found.no_files + [path for path in found.skipped if looks_like_a_db(path.name)]:
        workspace.progress.notice(f"warning: {path} is no convolution DB in text, and was not read")
    draft = ImportDraft(datetime.now(timezone.utc))
    used = []
    for files in workspace.select(selection):
        if own := [pair for pair in found.pairs if pair.name.is_same_gpu(files.name)]:
            _require_one_a_folder(own, places)
            _add_user_dbs(draft, DbContext(workspace, files, NO_MIGRATIONS), own, selector)
            used += own
    others = listed(dict.fromkeys(pair.name.base for pair in found.pairs if pair not in used))
    if not used:
        problem = f"it is for {others}, which is the GPU of no selected DB"
        next_step = "Tune on a DB's own GPU; `migrate status` names each."
        if not others:
            problem, next_step = "it holds no user DB", "Name the folder that MIOpen wrote to."
        raise InputError(problem, next_step, file=places[0])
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
            comparison = BaseComparison(DbContext(workspace, files, NO_MIGRATIONS), base)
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


def _require_one_a_folder(pairs: list[DbFiles], places: Sequence[Path]) -> None:
    """A folder gathers a pair for each version of MIOpen, and an old one's times mean nothing."""
    by_folder = defaultdict(list)
    for pair in pairs:
        if set(pair.paths.values()).isdisjoint(places):
            path = max(pair.paths.values())
            by_folder[path.parent].append(path.name)
    for folder, names in by_folder.items():
        if len(names) > 1:
            problem = f"it holds several user DBs for {pairs[0].name.base}: {listed(names)}"
            raise InputError(problem, "Name each that you want with --from-user-db.", file=folder)


def _add_user_dbs(
    draft: ImportDraft, context: DbContext, pairs: list[DbFiles], selector: Selector
) -> None:
    db = context.database
    db_facts = context.facts
    users = [_read_whole(draft, pair, context.workspace) for pair in pairs]
    tunings: dict[tuple[str, str], dict[str, list[Facts]]] = defaultdict(dict)
    for pair, user in zip(pairs, users, strict=True):
        for file, text in user.find_texts().items():
            for key in dict.fromkeys(filter(None, text.keys)):
                if selected := _selected(draft, db_facts, user, file, key, selector):
                    tunings[db.name.own_name_for(file), key][str(pair.paths[file])] = selected
    for (file, key), by_path in tunings.items():
        paths = sorted(by_path, key=lambda path: _best_time(by_path[path]))
        if len(paths) > 1:
            draft.kept.append(KeptTuning(key, {path: _best_time(by_path[path]) for path in paths}))
        for facts in by_path[paths[0]]:
            if _is_new(db, file, facts):
                draft.add_with_config(db, file, facts)
    for user in users:
        for key in filter(is_perf_key, dict.fromkeys(user.files[user.name.perf_file].text.keys)):
            _add_unused_configs(draft, db_facts, db, user, key, selector)


def _read_whole(draft: ImportDraft, pair: DbFiles, workspace: Workspace) -> Database:
    """What MIOpen would not read of it is counted."""
    user = read_user_db(pair, workspace.max_unpacked_bytes)
    for file, path in pair.paths.items():
        edited = user.files[file]
        require_separate_records(edited.text, path)
        # Beside find entries, a perf-db may hold only those of other operations.
        if file in user.finds or not any(text.has_records for text in user.find_texts().values()):
            _require_an_entry(edited.text, path, file in user.finds)
        draft.left_out["on ill-formed lines"] += len(edited.text.ill_formed)
        for number, key in enumerate(edited.text.keys):
            unread = count_unread(edited.text.line(number), edited.entries(key))
            draft.left_out[f"since {UNREAD}, in {path}"] += unread
            if key and file not in user.finds and not is_perf_key(key):
                draft.left_out[_UNREADABLE] += len(edited.entries(key))
    if not any(edited.text.has_records for edited in user.files.values()):
        workspace.progress.notice(f"warning: {max(pair.paths.values())} holds no entry")
    return user


def _require_an_entry(text: Text, path: Path, is_find_db: bool) -> None:
    """MIOpen leaves empty files. One that is full, and wholly unreadable, has been mangled."""
    for number, key in enumerate(text.keys):
        entries = entries_on(text.line(number)).values()
        if is_find_db and parse_key(key) and any(map(is_well_formed, entries)):
            return
        if not is_find_db and is_perf_key(key) and entries:
            return
    if text.has_records or text.ill_formed:
        next_step = "Give the file as MIOpen wrote it. A spreadsheet or an editor can break it."
        raise InputError("no line of it is a convolution's entry", next_step, file=path)


def _best_time(line: list[Facts]) -> float:
    return min(speed_rank(facts.entry) for facts in line)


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
        match = match_of("", selector.matches, *users_of(db_facts, db, key, config))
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
    db_facts = comparison.now.facts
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
    configs = source.perf.first_line(perf_key_of(key) or "") if source.perf else ""
    is_run_together = any(map(holds_two_records, (source.files[file].first_line(key), configs)))
    selected = []
    for solver, entry in entries.items():
        entry = entry._replace(value=entry.value.strip())
        facts = Facts(db_facts, key, entry, entries.keys, partial(source.config, key, solver))
        try:
            if not selector.matches(facts):
                continue
        except Undecided as doubt:
            _count_doubt(draft, doubt)
            continue
        if is_run_together:
            draft.left_out["on lines that are two records run together"] += 1
        elif not parse_key(key) or not is_well_formed(entry):
            draft.left_out[_UNREADABLE] += 1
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
