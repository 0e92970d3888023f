"""Transcripts: files that read as terminal sessions, and are both a script and its expectation.

    # A comment.
    $ cat > FILE        a command: `migrate`, or one of `Terminal.helpers`
    > text              its input
    ! text              what it printed on stderr
      text              what it printed on stdout
    [exit 3]            its exit code, unless that is 0

Playing a transcript runs its commands and writes the whole file anew, from its comments, commands
and input alone. What differs from run to run is masked, and a command may name a receipt by its
mask.
"""

import bz2
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

from kit.project import Project, Result
from migrator.rules import migration
from migrator.state import events

# Wherever this is in a log, the receipt is `simulated`.
SIMULATOR_BANNER = "SIMULATED MIOpen build: no GPU was used"

RECEIPT_ID = re.compile(r"\d{8}T\d{6}-[0-9a-f]{12}\b")
EVENT_ID = re.compile(r"\d{8}T\d{6}-([a-z]+(?:-\w+)?)-[0-9a-f]{8}\b")
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?(?:\.\d+)?Z?")
COMMIT = re.compile(r'(?<="commit": ")[0-9a-f]{40}|(?<=at commit )[0-9a-f]{12}')
# A transcript sets its own dates in 2099.
DATE = re.compile(r"\b(?!2099)\d{4}-\d\d-\d\d(?![\w-])")  # A find key goes on where a date ends.


@dataclass
class Command:
    """One command of a transcript, with the comments above it and the input below it."""

    line: str
    comments: list[str]
    input: list[str] = field(default_factory=list)

    @property
    def words(self):
        return shlex.split(self.line)


def commands_in(transcript):
    commands = []
    comments = []
    for line in transcript.split("\n"):
        if line.startswith("#"):
            comments.append(line)
        elif line.startswith("$ "):
            commands.append(Command(line.removeprefix("$ "), comments))
            comments = []
        elif line.startswith(">"):
            commands[-1].input.append(line[2:])
    assert not comments, f"no command follows the comment {comments[0]!r}"
    return commands


def play(transcript, terminal):
    """The transcript as it reads when its commands are run now."""
    lines = []
    needs_gap = False
    for command in commands_in(transcript):
        result = terminal.run(command)
        if lines and (needs_gap or command.comments):
            lines.append("")
        lines += command.comments
        lines.append(f"$ {command.line}")
        below = [f"> {line}".rstrip() for line in command.input]
        below += _marked("! ", result.err)
        below += _marked("  ", result.out)
        if result.code:
            below.append(f"[exit {result.code}]")
        lines += below
        needs_gap = bool(below)
    return "\n".join(lines).rstrip("\n") + "\n"


def _marked(mark, output):
    *lines, unfinished = output.split("\n")
    if unfinished:
        lines.append(f"{unfinished} [no newline]")
    marked = []
    for line in lines:
        if line != line.rstrip():
            # Editors and git hooks strip the ends of lines.
            line += "[end]"
        marked.append(f"{mark}{line}".rstrip())
    return marked


class Masks:
    """Steady names for what differs from run to run. Ids are numbered as they first appear."""

    def __init__(self, by_text):
        self._by_text = by_text
        self._receipts = {}
        self._events = {}

    def hide(self, text):
        for varying, mask in self._by_text.items():
            text = text.replace(varying, mask)
        text = RECEIPT_ID.sub(self._receipt, text)
        text = EVENT_ID.sub(self._event, text)
        text = COMMIT.sub("COMMIT", text)
        text = TIME.sub("TIME", text)
        return DATE.sub("DATE", text)

    def reveal(self, word):
        for receipt, mask in self._receipts.items():
            word = re.sub(rf"\b{mask}\b", receipt, word)
        return word

    def _receipt(self, match):
        return self._receipts.setdefault(match[0], f"RECEIPT-{len(self._receipts) + 1}")

    def _event(self, match):
        return self._events.setdefault(match[0], f"EVENT-{len(self._events) + 1}-{match[1]}")


class Clock:
    """The real time, plus what has been skipped."""

    def __init__(self):
        self._skipped = timedelta()

    def now(self, zone):
        return datetime.now(zone) + self._skipped

    def skip_a_second(self):
        self._skipped += timedelta(seconds=1)


class Terminal:
    """A tiny shell, started in an empty workspace."""

    def __init__(self, folder, monkeypatch, machine):
        root = folder / "work"
        root.mkdir()
        monkeypatch.chdir(root)
        monkeypatch.setenv("COLUMNS", "100")
        (root / "migrate.toml").write_text("format = 1\n\n")
        self._project = Project(Path())
        self._monkeypatch = monkeypatch
        self._machine = machine
        # The stand-in's script holds paths, so its digest varies.
        stand_in = sha256(Path(machine.gtest).read_bytes()).hexdigest()
        self._masks = Masks(
            {
                sys.executable: "PYTHON",
                str(root): "WORK",
                str(folder): "TMP",
                stand_in: "STAND-IN",
                stand_in[:16]: "STAND-IN",
            }
        )
        self._clock = Clock()
        monkeypatch.setattr(events, "datetime", self._clock)
        self.helpers = {
            "sample": self.sample,
            "shipped": self.shipped,
            "stand-in": self.stand_in,
            "git": self.git,
            "commit": self.commit,
            "export": self.export,
            "today": self.today,
            "cat": self.cat,
            "grep": self.grep,
            "replace": self.replace,
            "ls": self.ls,
            "cp": self.cp,
            "rm": self.rm,
        }

    def run(self, command):
        program, *arguments = map(self._masks.reveal, command.words)
        if program == "migrate":
            result = self._migrate(arguments)
        elif command.input:
            assert program == "cat", f"{program} takes no input"
            _write(*arguments, command.input)
            result = Result(0, "", "")
        else:
            result = Result(0, self.helpers[program](*arguments) or "", "")
        err = self._masks.hide(result.err)
        out = self._masks.hide(result.out)
        return Result(result.code, out, err)

    def _migrate(self, arguments):
        # The ids of two receipts from the same second would sort at random.
        self._clock.skip_a_second()
        return self._project(*arguments, code=None)

    def sample(self, *dbs):
        """Copy in synthetic DBs. Over a DB that is there, that is a refresh."""
        self._project.add_sample(*dbs)

    def shipped(self, *ids):
        """Copy in migrations of this repository, named by how their ids start."""
        self._project.add_shipped(*ids)

    def stand_in(self, db, check, rule):
        """Put a `miopen_gtest` on the path, for the failures that the simulator never gives."""
        self._machine.become(db).build({check: rule}, print=SIMULATOR_BANNER)

    def git(self, *arguments):
        """It has to succeed. What it prints depends on its version, and is not shown."""
        self._project.git(*arguments)

    def commit(self):
        """Commit everything, in a new repository if there is none."""
        self._project.commit()

    def today(self, day):
        """The day by which deferrals are judged."""
        noon = datetime.fromisoformat(f"{day}T12:00:00+00:00")
        self._monkeypatch.setattr(migration, "datetime", SimpleNamespace(now=lambda zone: noon))

    def export(self, assignment):
        name, _, value = assignment.partition("=")
        self._monkeypatch.setenv(name, value)

    def cat(self, pattern):
        """Show a file, unpacked. With `> FILE` or `>> FILE`, `cat` writes its input instead."""
        return _read(_one_file(pattern))

    def grep(self, text, pattern):
        lines = self.cat(pattern).splitlines(keepends=True)
        return "".join(line for line in lines if text in line)

    def replace(self, pattern, old, new):
        """Edit a file by hand, packed or not."""
        path = _one_file(pattern)
        text = _read(path)
        assert old in text, f"{path} does not hold {old!r}"
        data = text.replace(old, new).encode()
        if path.suffix == ".bz2":
            data = bz2.compress(data)
        path.write_bytes(data)

    def ls(self, folder):
        return "".join(f"{name}\n" for name in sorted(os.listdir(folder)))

    def cp(self, pattern, target):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_one_file(pattern), target)

    def rm(self, pattern):
        path = _one_file(pattern)
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _one_file(pattern):
    paths = list(Path().glob(pattern))
    assert len(paths) == 1, f"{pattern} matches {len(paths)} files"
    return paths[0]


def _read(path):
    data = path.read_bytes()
    if path.suffix == ".bz2":
        data = bz2.decompress(data)
    return data.decode()


def _write(redirection, name, lines):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = {">": "w", ">>": "a"}[redirection]
    with path.open(mode, encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
