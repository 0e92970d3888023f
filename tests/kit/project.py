"""A workspace in a temporary folder, driven through the command line."""

import bz2
import gzip
import hashlib
import io
import json
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kit import reference
from kit.needs import tool
from migrator.cli.main import run

REPOSITORY = Path(__file__).resolve().parents[2]
MIGRATE = [sys.executable, "-m", "migrator"]
ELEMENTS = "0001_ck_wrw_element_count"
BYTES = "0002_ck_byte_span"
ASM = "0003_asm_gtc_byte_span"
WRW = "ConvHipImplicitGemmGroupWrwXdlops"
MADE_UP_SOLVERS = "ABCDKW"
ALGORITHM = "miopenConvolutionFwdAlgoDirect"


def key(n, direction="F", dtype="FP16"):
    """2**31 bytes lie between N=70 and N=71, and 2**31 elements between N=140 and N=141."""
    return f"1024-162-92-3x3-1024-162-92-{n}-1x1-1x1-1x1-0-NCHW-{dtype}-{direction}"


def siblings(n=1):
    """Two find keys with one perf key; only their x differs."""
    return [f"8-2-2-1x1-8-{side}-{side}-{n}-0x0-2x2-1x1-0-NCHW-FP32-B" for side in (3, 4)]


def find_line(find_key, **times):
    items = (f"{solver}:{time},100,{ALGORITHM}" for solver, time in times.items())
    return f"{find_key}={';'.join(items)}\n"


def perf_line(find_key, **configs):
    items = (f"{solver}:{config}" for solver, config in configs.items())
    return f"{reference.describe(find_key)['perf_key']}={';'.join(items)}\n"


def op(kind="drop", **keys):
    """An operation as TOML. Write `from_` for the key `from`."""
    text = f'[[op]]\nkind = "{kind}"\n'
    for name, value in keys.items():
        text += f"{name.rstrip('_')} = {_toml(value)}\n"
    return text


def _toml(value):
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name} = {_toml(item)}' for name, item in value.items())}}}"
    return json.dumps(value)


def edit_json(path, **fields):
    """Overwrite some fields of a JSON file, as a hand edit would."""
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | fields))


@cache
def short_sample():
    """The packed files of the synthetic gfx942130, less most of the lines far from any gate."""
    sample = Project(REPOSITORY)
    find_lines = []
    perf_keys = set()
    for number, line in enumerate(sample.read().splitlines(keepends=True)):
        problem = reference.describe(line.partition("=")[0])
        if number % 3 == 0 or problem["max_bytes"] > 2**30:
            find_lines.append(line)
            perf_keys.add(problem["perf_key"])
    perf_lines = sample.read("db").splitlines(keepends=True)
    perf_lines = [line for line in perf_lines if line.partition("=")[0] in perf_keys]
    return {
        sample.path().name: bz2.compress("".join(find_lines).encode()),
        sample.path("db").name: bz2.compress("".join(perf_lines).encode()),
    }


class Result(NamedTuple):
    """A finished command: its exit code, standard output and standard error."""

    code: int
    out: str
    err: str

    @property
    def text(self):
        """Both streams, unwrapped."""
        return " ".join((self.out + self.err).split())

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    """A workspace to set up, run commands in and inspect. `db` is its methods' default DB."""

    def __init__(self, root, db="gfx942130"):
        self.root = root
        self.dbs = root / "dbs"
        self.db = db
        self.dbs.mkdir(parents=True, exist_ok=True)
        (root / "migrations").mkdir(exist_ok=True)
        if not (root / "migrate.toml").exists():
            self.configure()

    def __call__(self, *arguments, code=0):
        """Run a command in this process. `code=None` accepts any exit code."""
        out = io.StringIO()
        err = io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            exit_code = run(["-C", str(self.root), *map(str, arguments)])
        result = Result(exit_code, out.getvalue(), err.getvalue())
        assert code in (None, result.code), f"exit {result.code}\n{result.out}\n{result.err}"
        return result

    def spawn(self, *arguments, **options):
        """Run a command in a process of its own."""
        command = [*MIGRATE, *arguments]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True, **options)

    def configure(self, text=""):
        """Unless `text` has its own `[solvers]`, the tests' made-up ones need no part."""
        if "[solvers]" not in text:
            text += "\n[solvers]\n" + "\n".join(f'{name} = "none"' for name in MADE_UP_SOLVERS)
        (self.root / "migrate.toml").write_text(f"format = 1\n{text}\n")

    def accept(self, *classes):
        self.configure(f"[evidence]\naccept = {json.dumps(classes)}")

    def add_sample(self, *dbs):
        for db in dbs:
            self.add_files(REPOSITORY / "dbs", f"{db}.*")
        return self

    def add_short_sample(self):
        for name, archive in short_sample().items():
            (self.dbs / name).write_bytes(archive)
        return self

    def add_shipped(self, *ids):
        (self.root / "migrations").mkdir(exist_ok=True)
        for id in ids:
            (source,) = [
                *REPOSITORY.glob(f"migrations/{id}*"),
                *REPOSITORY.glob(f"docs/examples/*/{id}*"),
            ]
            shutil.copyfile(source, self.root / "migrations" / source.name)
        return self

    def add_files(self, folder, pattern="*"):
        for path in folder.glob(pattern):
            shutil.copyfile(path, self.dbs / path.name)
        return self

    def migration(self, id, *parts, title="A gate"):
        path = self.root / "migrations" / f"{id}.toml"
        path.write_text(f"title = {json.dumps(title)}\n" + "\n".join(parts), encoding="utf-8")
        return path

    def path(self, kind="HIP.fdb", db=None):
        plain = self.dbs / f"{db or self.db}.{kind}.txt"
        if plain.exists():
            return plain
        return plain.with_name(f"{plain.name}.bz2")

    def read(self, kind="HIP.fdb", db=None):
        path = self.path(kind, db)
        data = path.read_bytes()
        if path.suffix == ".bz2":
            data = bz2.decompress(data)
        return data.decode()

    def write(self, find=None, perf=None, db=None):
        for kind, text in (("HIP.fdb", find), ("db", perf)):
            if text is None:
                continue
            path = self.path(kind, db)
            data = text.encode()
            if path.suffix == ".bz2":
                data = bz2.compress(data, 1)
            path.write_bytes(data)
        return self

    def write_plain(self, find, perf):
        """As text files, which spare each command the unpacking."""
        for kind in ("HIP.fdb", "db"):
            (self.dbs / f"{self.db}.{kind}.txt").touch()
        return self.write(find, perf)

    def texts(self, db=None):
        return self.read("HIP.fdb", db), self.read("db", db)

    def digests(self, db=None):
        return tuple(hashlib.sha256(text.encode()).hexdigest()[:16] for text in self.texts(db))

    def planned(self, *arguments):
        """The files that `plan --out` writes, by name."""
        out = self.root.with_name("planned")
        shutil.rmtree(out, ignore_errors=True)
        self("plan", "--out", out, *arguments)
        return {path.name: path.read_bytes().decode() for path in out.iterdir()}

    def planned_texts(self):
        files = self.planned()
        return files[f"{self.db}.HIP.fdb.txt"], files.get(f"{self.db}.db.txt")

    def db_status(self, db=None):
        (found,) = self("status", "--json", "--db", db or self.db).json["dbs"]
        return found

    def status(self, id=None, db=None):
        """The JSON status of the first migration whose id starts with `id`."""
        return next(m for m in self.db_status(db)["migrations"] if m["id"].startswith(id or ""))

    def next_command(self):
        return self("status", "--json").json["next"]

    def plan(self, *arguments):
        """The JSON plan of the first migration."""
        return self("plan", "--json", "--db", self.db, *arguments).json["dbs"][0]["migrations"][0]

    def diff(self, *arguments):
        return self("diff", "--format", "json", *arguments).json

    def delta(self, *arguments):
        """The JSON diff of the one DB that has changed."""
        (found,) = self.diff(*arguments)["dbs"]
        return found

    def history(self):
        (found,) = self("history", "--json", "--db", self.db).json["dbs"]
        return found

    def why(self, text):
        (found,) = self("why", text, "--json", "--db", self.db).json["dbs"]
        return found

    def findings(self, *arguments, code=0):
        return self("check", "--json", *arguments, code=code).json["findings"]

    def finding_kinds(self, *arguments, code=0):
        return {finding["kind"] for finding in self.findings(*arguments, code=code)}

    def finding(self, kind, *arguments, code=0):
        """The first that `check` finds of this kind."""
        findings = self.findings(*arguments, code=code)
        of_kind = [finding for finding in findings if finding["kind"] == kind]
        assert of_kind, findings
        return of_kind[0]

    def paste_deferrals(self, *arguments):
        """Each that a failing `check` prints."""
        findings = self.findings(*arguments, code=1)
        blocks = {each["migration"]: each["paste"] for each in findings if each["paste"]}
        for id, block in blocks.items():
            with (self.root / f"migrations/{id}.toml").open("a") as file:
                file.write(f"\n{block}\n")

    def outcomes(self, *arguments, code=0):
        """Apply, and return what became of each migration."""
        (found,) = self("apply", "--json", "--db", self.db, *arguments, code=code).json["dbs"]
        return found["outcomes"]

    def verified(self, machine, *arguments, code=0):
        """Verify, and return the JSON of the one DB."""
        (found,) = self.verify(machine, "--json", *arguments, code=code).json["dbs"]
        return found

    def verify(self, machine, *arguments, code=0):
        return self("verify", "--gtest", machine.gtest, *arguments, code=code)

    def forecast(self, gtest, *arguments, code=0):
        """The JSON of each DB, by its name."""
        result = self("forecast", "--gtest", gtest, "--json", *arguments, code=code).json
        return {db["db"]: db for db in result["dbs"]}

    def land(self, machine, *ids):
        """Verify, then apply."""
        self.verify(machine)
        return self("apply", "--db", self.db, *ids)

    def refusal(self):
        """What `apply` says as it refuses, having changed nothing."""
        before = self.snapshot()
        result = self("apply", "--db", self.db, code=3)
        assert self.snapshot() == before
        return result.text

    def refusal_kind(self, id=None):
        """Why `apply` refuses a migration, having changed nothing."""
        self.refusal()
        return self.status(id)["refusal"]

    def reason(self, id=None):
        """The words of a refusal, for telling apart two causes of one kind."""
        return self.status(id)["reason"]

    def rejects(self, *arguments):
        """What a command says of bad input, having changed nothing."""
        before = self.snapshot()
        result = self(*arguments, code=2)
        assert result.out == ""
        assert self.snapshot() == before
        return result.text

    def state(self, pattern):
        return sorted((self.dbs / "state").glob(f"*/{pattern}"))

    def logs(self, name="before.log", receipt="*"):
        """The text of the logs of this name, in the order of their receipts."""
        paths = self.state(f"receipts/{receipt}/{name}.gz")
        return [gzip.decompress(path.read_bytes()).decode() for path in paths]

    def claimed(self, receipt="*"):
        """The action, file, key, solver and config of each entry that the receipts claim."""
        rows = map(json.loads, "".join(self.logs("entries.jsonl", receipt)).splitlines())
        return [(c[0], file, key, *c[1:3]) for _, file, key, changes in rows for c in changes]

    def snapshot(self):
        """The bytes of every file outside `.git`, by its relative path."""
        files = {}
        for path in self.root.rglob("*"):
            relative = path.relative_to(self.root)
            if path.is_file() and ".git" not in relative.parts:
                files[relative.as_posix()] = path.read_bytes()
        return files

    def git(self, *arguments, check=True):
        command = [tool("git"), *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        if check:
            assert done.returncode == 0, done.stdout + done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A step")
        return self
