"""What a history should do to a DB, worked out on plain tables.

Its notes on what was applied are files in the repository, so they follow branches and merges.
"""

import json
import os
import time
from copy import deepcopy

from kit import reference, world


class Model:
    """The expected results of commands, for a project whose DB is in `reference.Db` form."""

    def __init__(self, project):
        self._project = project
        self._folder = project.root / "model"

    def read(self):
        return reference.Db(*self._project.texts())

    def notes(self, id=None):
        """Oldest first. Each has a migration's find lines before and after, and their configs."""
        notes = self._every_note()
        undone = {name for note in notes for name in note.get("undoes", ())}
        standing = [note for note in notes if "undoes" not in note and note["name"] not in undone]
        return [note for note in standing if id in (None, note["id"])]

    def apply(self, db, id):
        """Change `db` as one migration does. Returns the find entries that changed."""
        before = deepcopy(db)
        migrations = world.migrations_in(self._project)
        (operation,) = migrations.get(id, [{"kind": "import"}])
        if operation["kind"] == "import":
            self._import(db, id)
        elif operation["kind"] == "restore":
            self._restore(db, operation)
        elif id == "0006_relative":
            self._add_to_workspaces(db, id)
        else:
            relaxations = {"relax": migrations.get("0005_relax", [])}
            reference.Migrator(db, {id: [operation]} | relaxations).run_one(id)
        lines = {}
        for key in before.finds[0] | db.finds[0]:
            old = before.finds[0].get(key, {})
            new = db.finds[0].get(key, {})
            if old != new:
                configs = _configs(db, key)
                if operation["kind"] != "import":
                    configs |= _configs(before, key)
                lines[key] = {"old": old, "new": dict(new), "configs": configs}
        self._note(id=id, lines=lines)
        return [(key, solver) for key, line in lines.items() for solver in _changed(line)]

    def revert(self, db, id):
        done = set()
        for note in reversed(self.notes(id)):
            for key, line in note["lines"].items():
                solvers = [solver for solver in _changed(line) if (key, solver) not in done]
                done.update((key, solver) for solver in solvers)
                if self._was_pruned(db, key) or not _is_as_left(db, key, line, solvers):
                    continue
                if _returns_a_time(db, key, line, solvers) and self._has_new_times(db, key, line):
                    continue
                for solver in solvers:
                    _put_back(db, key, line, solver)
        self._note(id=id, undoes=[note["name"] for note in self.notes(id)])

    def _import(self, db, id):
        """It writes the rows of its change record. `History` says which those may be."""
        *_, record = sorted(self._project.state(f"changes/*-apply-{id}-*"), key=os.path.getmtime)
        for row in record.read_text().splitlines():
            if row.startswith("=== "):
                table = db.finds[0] if "fdb" in row else db.perf
            elif row.startswith("@@"):
                line = table.setdefault(row.rpartition(" ")[2], {})
            elif row.startswith("+"):
                solver, _, value = row[1:].partition(":")
                line[solver] = value

    def _restore(self, db, operation):
        seen = set()
        returning = []
        for note in reversed(self.notes(operation["from"])):
            for key, line in note["lines"].items():
                if key in seen or not reference.evaluate(
                    operation["when"], reference.describe(key)
                ):
                    continue
                seen.add(key)
                is_gone = "A" not in db.finds[0].get(key, {})
                if (
                    is_gone
                    and not self._was_pruned(db, key)
                    and not self._was_retuned(db, key, line)
                ):
                    returning.append((key, line))
        for key, line in returning:
            _put_back(db, key, line, "A")

    def _add_to_workspaces(self, db, id):
        recorded = {key for note in self.notes(id) for key in note["lines"]}
        old = f",{world.OLD_WORKSPACE},"
        for key, line in db.finds[0].items():
            if "V" in line and (key in recorded or not recorded):
                line["V"] = line["V"].replace(old, f",{world.NEW_WORKSPACE},")

    def _was_pruned(self, db, key):
        lines = [note["lines"][key] for note in self.notes() if key in note["lines"]]
        left = {solver for line in lines for solver in line["new"]}
        removed = {solver for line in lines for solver in line["old"].keys() - line["new"].keys()}
        return not db.finds[0].get(key) and bool(left - removed)

    def _was_retuned(self, db, key, line):
        has_other_config = _configs(db, key).get("A") not in (None, line["configs"].get("A"))
        return has_other_config or self._has_new_times(db, key, line)

    def _has_new_times(self, db, key, line):
        old_times = times_on(line["old"]) | times_on(line["new"])
        every = [note.get("lines", {}) for note in self._every_note()]
        for other in (lines[key] for lines in every if key in lines):
            for solver in other["old"].keys() - other["new"].keys() - line["old"].keys():
                old_times.add(_time(other["old"][solver]))
        return not times_on(db.finds[0].get(key, {})) <= old_times

    def _every_note(self):
        return [json.loads(path.read_text()) for path in sorted(self._folder.glob("*.json"))]

    def _note(self, **note):
        name = str(time.time_ns())
        self._folder.mkdir(exist_ok=True)
        (self._folder / f"{name}.json").write_text(json.dumps(note | {"name": name}))


def merged(base, ours, theirs):
    """Tables merged entry by entry."""
    tables = []
    for old, one, other in zip(base.tables(), ours.tables(), theirs.tables(), strict=True):
        table = {}
        for key in one | other:
            for solver in one.get(key, {}) | other.get(key, {}):
                was, our, their = (side.get(key, {}).get(solver) for side in (old, one, other))
                if value := their if our == was else our:
                    table.setdefault(key, {})[solver] = value
        tables.append(table)
    return tables


def used_configs(db):
    return {(entry["key"], entry["solver"]): entry["config"] for entry in db.entries()}


def times_on(line):
    return set(map(_time, line.values()))


def _returns_a_time(db, key, line, solvers):
    old = {solver: line["old"][solver] for solver in solvers if solver in line["old"]}
    now = db.finds[0].get(key, {})
    return bool(times_on(old) - times_on(line["new"]) - times_on(now))


def _changed(line):
    return sorted({solver for solver, _ in line["old"].items() ^ line["new"].items()})


def _time(value):
    return value.partition(",")[0]


def _configs(db, key):
    return dict(db.perf.get(reference.describe(key)["perf_key"], {}))


def _is_as_left(db, key, line, solvers):
    now = db.finds[0].get(key, {})
    for solver in solvers:
        if now.get(solver) not in (line["old"].get(solver), line["new"].get(solver)):
            return False
        config = line["configs"].get(solver)
        if config and _configs(db, key).get(solver, config) != config:
            return False
    # A renamed entry that has gone since does not come back under its old name.
    return solvers != ["New", "Old"] or "New" in now or "Old" in now


def _put_back(db, key, line, solver):
    now = db.finds[0].setdefault(key, {})
    now.pop(solver, None)
    if solver in line["old"]:
        now[solver] = line["old"][solver]
        if config := line["configs"].get(solver):
            db.perf.setdefault(reference.describe(key)["perf_key"], {}).setdefault(solver, config)
