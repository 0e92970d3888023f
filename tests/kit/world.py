"""A small MIOpen for random histories: its shapes, its migrations, and the build they imply."""

import hashlib
import json
import subprocess

import tomli_w

from kit import reference
from kit.needs import tool
from kit.project import ALGORITHM, siblings

KEYS = [*siblings(1), *siblings(2), *siblings(3), *siblings(4)]
TUNABLE = ("A", "B")
OLD_WORKSPACE = 100
NEW_WORKSPACE = 865
# The first gate runs between the siblings of n = 2, which share a perf entry.
MIGRATIONS = {
    "0001_large": {"kind": "drop", "solvers": ["A"], "when": "max_elements > 200"},
    "0002_config": {"kind": "drop", "solvers": ["B"], "when": "'bad' in config"},
    "0003_rename": {"kind": "rename", "solvers": ["Old"], "to": "New"},
    "0004_absolute": {"kind": "set", "solvers": ["W"], "workspace": "n * 64"},
    "0005_relax": {"kind": "restore", "from": "0001_large", "when": "n == 3"},
    "0006_relative": {"kind": "set", "solvers": ["V"], "workspace": "workspace + 765"},
}
POLICIES = [
    "",
    '[evidence]\ntoolchain = { rocm = "10.1.*" }',
    '[evidence]\ntoolchain = { rocm = "10.2.*" }',
    '[evidence]\nsigners = "signers"',
]
SOLVERS = "\n[solvers]\n" + "".join(f'{s} = "none"\n' for s in (*"ABVW", "Old", "New", "Naive"))
BAD_BUILD = "A BAD BUILD"


def add_migration(project, id, operation=None):
    text = tomli_w.dumps({"title": id, "op": [operation or MIGRATIONS[id]]})
    (project.root / "migrations" / f"{id}.toml").write_text(text)


def migrations_in(project):
    ids = {path.stem for path in (project.root / "migrations").glob("*.toml")}
    return {id: [operation] for id, operation in MIGRATIONS.items() if id in ids}


def tune(db, key, random, day):
    """Give a key a line with new times, which end in the `day`. A config mostly stays."""
    solvers = [solver for solver in ("A", "B", "W", "V") if random.random() < 0.7]
    solvers += [random.choice(["Old", "New"]), "Naive"][random.randrange(2) :]
    configs = db.perf.setdefault(reference.describe(key)["perf_key"], {})
    db.finds[0][key] = {}
    for solver in solvers:
        workspace = OLD_WORKSPACE
        if solver == "V" and random.random() < 0.4:
            workspace = NEW_WORKSPACE
        time = f"{random.randrange(1, 10**6)}.{day:03}"
        db.finds[0][key][solver] = f"{time},{workspace},{ALGORITHM}"
        if solver in TUNABLE and (solver not in configs or random.random() < 0.3):
            configs[solver] = random.choice(["good", "fine", "bad"])


def day_of(time):
    return int(time.partition(".")[2])


def write_db(project, db):
    project.write(*texts_of(db))


def texts_of(db):
    texts = []
    for table in db.tables():
        lines = []
        for key, items in sorted(table.items()):
            lines.append(f"{key}={';'.join(map(':'.join, items.items()))}\n")
        texts.append("".join(lines))
    return texts


class Lab:
    """The GPU machine, with a build for whatever migrations and policy a workspace has."""

    def __init__(self, machine, folder):
        self.machine = machine
        self.key = folder / "key"
        command = [tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", self.key]
        subprocess.run(command, check=True)
        self.signers = f"lab {self.key.with_suffix('.pub').read_text()}"

    def prepare(self, project, is_bad=False):
        """Returns the arguments that `verify` needs. A bad build passes for the good one."""
        rules = _rules(migrations_in(project))
        policy = (project.root / "migrate.toml").read_text()
        compiler = hashlib.sha256(json.dumps(rules).encode()).hexdigest()[:8]
        self.machine.install_rocm("10.2.0" if "10.2" in policy else "10.1.0", f"22.0-{compiler}")
        if is_bad:
            self.machine.build({}, print=BAD_BUILD)
        else:
            self.machine.build(rules, required=f"n * 64 if solver == 'W' else {NEW_WORKSPACE}")
        return ["--sign", self.key] if "signers" in policy else []


def _rules(migrations):
    inapplicable = ["False"]
    wrong_workspace = ["False"]
    rules = {7: f"solver in {TUNABLE} and not config"}
    if "0001_large" in migrations:
        is_relaxed = "n == 3" if "0005_relax" in migrations else "False"
        inapplicable.append(f"solver == 'A' and max_elements > 200 and not {is_relaxed}")
    if "0002_config" in migrations:
        rules[8] = "solver == 'B' and 'bad' in config"
    if "0003_rename" in migrations:
        inapplicable.append("solver == 'Old'")
    if "0004_absolute" in migrations:
        wrong_workspace.append("solver == 'W' and workspace != n * 64")
    if "0006_relative" in migrations:
        wrong_workspace.append(f"solver == 'V' and workspace != {NEW_WORKSPACE}")
    return rules | {6: " or ".join(inapplicable), 12: " or ".join(wrong_workspace)}
