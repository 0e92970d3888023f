"""Random histories: the DB is always what the plain model says, and no state is a dead end.

Set HISTORY_SEEDS to a range such as `100-2000` for a longer search.
"""

import os
import shutil
from copy import deepcopy
from random import Random

import pytest

from kit import model, reference, world
from kit.obedient_user import ObedientUser
from kit.project import Project

FIRST_SEED, LAST_SEED = map(int, os.environ.get("HISTORY_SEEDS", "1-4").split("-"))
STEPS = 24
WEIGHTS = {
    "add_migration": 3,
    "add_and_put_off": 2,
    "defer": 2,
    "verify": 2,
    "apply": 2,
    "land": 5,
    "revert": 2,
    "retract": 1,
    "lose_receipt": 1,
    "verify_on_a_bad_build": 0.5,
    "refresh": 4,
    "bring_back_old_files": 1,
    "draft_import": 3,
    "adopt": 1,
    "change_policy": 1,
    "switch_branch": 3,
    "merge": 2,
    "rebase": 1,
}


class History:
    """A repository with two branches. Each public method is one thing that people do to it."""

    def __init__(self, project, lab, random):
        self.project = project
        self.lab = lab
        self.random = random
        self.model = model.Model(project)
        self.branch, self.other_branch = "main", "topic"
        self.day = 0
        self.imports = {}
        db = reference.Db("", "")
        for key in random.sample(world.KEYS, 6):
            world.tune(db, key, random, self.day)
        world.write_db(project, db)
        self.first_texts = project.texts()
        project.configure(world.SOLVERS)
        (project.root / "signers").write_text(lab.signers)
        world.add_migration(project, "0001_large")
        project.commit()("git-setup")
        project.commit().git("branch", self.other_branch)

    def add_migration(self):
        world.add_migration(self.project, self.random.choice(list(world.MIGRATIONS)))

    def add_and_put_off(self):
        """With no GPU at hand, pasting what `check` prints is all that its PR needs."""
        self.add_migration()
        result = self.project("check", "--base", "HEAD", "--json", code=None)
        if any(finding["paste"] for finding in result.json["findings"]):
            self.project.paste_deferrals("--base", "HEAD")
            findings = self.project.findings("--base", "HEAD", code=None)
            assert not [each for each in findings if each["kind"] == "left-behind"]

    def defer(self):
        path = self.random.choice(sorted(self.project.root.glob("migrations/*.toml")))
        until = self.random.choice(["2001-01-01", "2999-01-01"])
        deferral = f'[[defer]]\narchs = ["gfx942"]\nuntil = {until}\nreason = "No GPU."\n'
        path.write_text(f"{path.read_text()}\n{deferral}")

    def verify(self, is_bad=False):
        before = self.project.texts()
        signing = self.lab.prepare(self.project, is_bad)
        assert self.project.verify(self.lab.machine, *signing, code=None).code in (0, 1)
        assert self.project.texts() == before

    def verify_on_a_bad_build(self):
        self.verify(is_bad=True)

    def apply(self):
        expected = self.model.read()
        result = self.project("apply", "--all", "--json", code=None)
        if result.code == 2:
            assert "rename clash" in result.err
        else:
            for outcome in result.json["dbs"][0]["outcomes"]:
                if outcome["result"] == "applied":
                    before = deepcopy(expected)
                    changed = self.model.apply(expected, outcome["id"])
                    self._require_evidence(changed)
                    _require_no_older_time(before, expected, changed, outcome["id"] in self.imports)
        assert self.model.read().tables() == expected.tables()

    def land(self):
        self.adopt()
        self.verify()
        self.apply()

    def revert(self):
        ids = sorted({note["id"] for note in self.model.notes()}) or ["0001_large"]
        id = self.random.choice(ids)
        expected = self.model.read()
        flags = self.random.choice([[], ["--keep-retuned"]])
        if self.project("revert", id, "--all", *flags, code=None).code == 0:
            self.model.revert(expected, id)
        found = self.model.read()
        assert found.tables()[0] == expected.tables()[0]
        if id not in self.imports:
            assert model.used_configs(found) == model.used_configs(expected)

    def retract(self):
        if receipts := self.project.state("receipts/*"):
            self.project("retract", self.random.choice(receipts).name, "--reason", "Doubts")

    def lose_receipt(self):
        if receipts := self.project.state("receipts/*"):
            shutil.rmtree(self.random.choice(receipts))

    def refresh(self):
        self.day += 1
        db = self.model.read()
        for key in self.random.sample(world.KEYS, self.random.randint(1, 3)):
            if self.random.random() < 0.25 and len(db.tables()[0]) > 3:
                db.finds[0].pop(key, None)
            else:
                world.tune(db, key, self.random, self.day)
        world.write_db(self.project, db)
        if self.random.random() < 0.7:
            self.adopt()

    def draft_import(self):
        self.day += 1
        tuned = reference.Db("", "")
        for key in self.random.sample(world.KEYS, self.random.randint(1, 4)):
            world.tune(tuned, key, self.random, self.day)
        folder = self.project.root.with_name(f"tuning-{self.day}")
        folder.mkdir()
        for ending, text in zip(("ufdb", "udb"), world.texts_of(tuned), strict=True):
            (folder / f"gfx942130.HIP.3_6_0.{ending}.txt").write_text(text)
        self.project("new", f"Day {self.day}", "--from-user-db", folder)
        (path,) = self.project.root.glob(f"migrations/*_day_{self.day}.toml")
        self.imports[path.stem] = self.model.read().finds[0]

    def require_applied_imports(self, project):
        """What an applied import wrote is there, unless a gate or another tuning has taken it."""
        (status,) = project("status", "--json").json["dbs"]
        db = reference.Db(*project.texts())
        for migration in status["migrations"]:
            if migration["state"] == "applied" and migration["id"] in self.imports:
                for note in self.model.notes(migration["id"]):
                    for key, line in note["lines"].items():
                        self._require_entry(db.finds[0].get(key, {}), key, line, migration["id"])

    def _require_entry(self, now, key, line, id):
        """No rule touches the naive solver, and it has no config."""
        if line["new"].get("Naive") in (None, line["old"].get("Naive"), now.get("Naive")):
            return
        then = model.times_on(self.imports[id].get(key, {})) | model.times_on(line["new"])
        assert model.times_on(now) - then, (id, key)

    def bring_back_old_files(self):
        self.project.write(*self.first_texts)

    def adopt(self):
        self.project("adopt", "--all")

    def change_policy(self):
        self.project.configure(self.random.choice(world.POLICIES) + world.SOLVERS)

    def switch_branch(self):
        self.branch, self.other_branch = self.other_branch, self.branch
        self.project.git("checkout", "-q", self.branch)

    def merge(self):
        self._join("merge")

    def rebase(self):
        # As one commit, so that it meets a conflict only once.
        self.project.git("reset", "-q", "--soft", self._merge_base())
        self.project.commit()
        self._join("rebase")

    def _join(self, how):
        theirs = self.other_branch
        sides = [self._db_at(revision) for revision in (self._merge_base(), "HEAD", theirs)]
        if self.project.git(how, theirs, check=False).code == 0:
            assert self.model.read().tables() == model.merged(*sides)
            return
        # As the driver's message says: all of the DB's files from one side, `adopt` and `apply`.
        files = [path.relative_to(self.project.root) for path in self.project.dbs.glob("gfx*")]
        files += self.project.git(
            "diff", "--name-only", "--diff-filter=U", "migrations"
        ).out.split()
        self.project.git("checkout", theirs, "--", "migrate.toml", *files)
        self.project.git("add", "-A")
        self.project.git("-c", "core.editor=true", how, "--continue")
        self.adopt()
        self.apply()

    def _merge_base(self):
        return self.project.git("merge-base", "HEAD", self.other_branch).out.strip()

    def _db_at(self, revision):
        names = [self.project.path(kind).name for kind in ("HIP.fdb", "db")]
        return reference.Db(*(self.project.git("show", f"{revision}:dbs/{n}").out for n in names))

    def _require_evidence(self, entries):
        """An entry that is new has passed; any other has failed. Either way a receipt has it."""
        (history,) = self.project("history", "--json").json["dbs"]
        standing = [run["id"] for run in history["receipts"] if not run["retracted"]]
        logs = "".join(log for id in standing for log in self.project.logs(receipt=id))
        claimed = {change[:4] for id in standing for change in self.project.claimed(id)}
        file = self.project.path().name
        for key, solver in entries:
            has_failed = any(f"{key}{gap} Solver: {solver}" in logs for gap in ("", ","))
            has_passed = any((a, file, key, solver) in claimed for a in ("added", "spared"))
            assert has_failed or has_passed, (key, solver)


def _require_no_older_time(before, after, changed, is_import):
    """An import may join older times. Nothing may join newer ones."""
    for key, solver in changed:
        old_line = before.finds[0].get(key, {})
        new_line = after.finds[0].get(key, {})
        if solver not in new_line:
            continue
        (time,) = model.times_on({solver: new_line[solver]})
        if time not in model.times_on(old_line) and (is_import or solver in old_line):
            newest = max(map(world.day_of, model.times_on(old_line)), default=0)
            assert world.day_of(time) >= newest, (key, solver)


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_a_random_history(project, machine, tmp_path, seed):
    # Plain files, so that git itself can show each side of a merge.
    for name in ("gfx942130.HIP.fdb.txt", "gfx942130.db.txt"):
        (project.dbs / name).touch()
    random = Random(seed)
    lab = world.Lab(machine, tmp_path)
    history = History(project, lab, random)
    for step in random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
        print(step)
        getattr(history, step)()
        project.commit()
        copy = tmp_path / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(project.root, copy, ignore=shutil.ignore_patterns(".git"))
        history.require_applied_imports(project)
        ObedientUser(Project(copy), lab).reach_green()
        history.require_applied_imports(Project(copy))
