"""A user who knows nothing of migrator, and does what its messages say."""

import re
import shlex

import tomli_w

from kit import world
from migrator.support.toml_table import tomllib

_COMMAND = re.compile(r"`migrate ([^`]+)`")
_PATIENCE = 14


class ObedientUser:
    """Follows the next steps of `check --strict`, with a good build at hand, and keeps a `log`."""

    def __init__(self, project, lab):
        self.log = []
        self._project = project
        self._lab = lab

    def reach_green(self):
        for _ in range(_PATIENCE):
            result = self._project("check", "--strict", "--json", code=None).json
            if result["passed"]:
                return
            self._mend(next(f for f in result["findings"] if f["severity"] == "error"))
        raise AssertionError("\n".join(["The messages lead nowhere:", *self.log]))

    def _mend(self, finding):
        self.log.append(f"check: {finding['message']}. {finding['next_step']}")
        advice = finding["next_step"]
        if "depends_on" in advice:
            self._drop_before_renaming()
        elif advice.startswith("See "):
            next_command = self._project("status", "--json").json["next"]
            self._run(next_command.removeprefix("migrate ").partition("#")[0])
        elif " Or undo " in advice:
            confirm, undo = _COMMAND.findall(advice)
            self._run(confirm)
            if finding in self._project("check", "--strict", "--json", code=None).json["findings"]:
                self._run(undo)
        else:
            for command in _COMMAND.findall(advice):
                self._run(command)

    def _run(self, command, depth=0):
        """A command that refuses says what to do first. After that it is tried again."""
        arguments = shlex.split(command.replace("PATH/TO/miopen_gtest", self._lab.machine.gtest))
        if arguments[0] == "verify":
            arguments += self._lab.prepare(self._project)
        if arguments[0] == "retract":
            arguments[1] = self._bad_receipt()
        result = self._project(*arguments, code=None)
        self.log.append(f"$ migrate {command}\n{result.out}{result.err}")
        if result.code == 3 and "`migrate retract" in result.text:
            self._run("retract RECEIPT --reason TEXT", depth + 1)
        if result.code == 2 and depth < 4:
            for first in _COMMAND.findall(result.text):
                self._run(first, depth + 1)
                if "first" in result.text:
                    self._run(command, depth + 1)
            if "depends_on" in result.text:
                self._drop_before_renaming()

    def _bad_receipt(self):
        (history,) = self._project("history", "--json").json["dbs"]
        for run in history["receipts"]:
            (log,) = self._project.logs(receipt=run["id"])
            if world.BAD_BUILD in log and not run["retracted"]:
                return run["id"]
        raise AssertionError("\n".join(["No run was wrong:", *self.log]))

    def _drop_before_renaming(self):
        drop = {"kind": "drop", "solvers": ["Old"], "when": "'New' in line_solvers"}
        world.add_migration(self._project, "0007_clash", drop)
        path = self._project.root / "migrations" / "0003_rename.toml"
        rename = tomllib.loads(path.read_text())
        path.write_text(tomli_w.dumps({"depends_on": ["0007_clash"]} | rename))
