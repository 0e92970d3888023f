"""A local stand-in for GitHub's runner. It runs the real shell steps of a job or an action."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from kit.needs import tool
from kit.project import REPOSITORY

EXAMPLES = REPOSITORY / "docs/examples/ci"
ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())


def workflow(name):
    return yaml.safe_load((EXAMPLES / f"{name}.yml").read_text())


class Runner:
    """One job. The remote answers only during `actions/checkout`, as for a private repository.

    Other actions, and whatever needs the network, are passed over. `failed` names the steps that
    exited with an error, and `log` is all that they printed.
    """

    def __init__(self, origin, temp, **context):
        self.origin = origin
        self.temp = temp
        self.clone = temp / "checkout"
        self.context = context
        self.failed = []
        self.log = ""
        self.clone.mkdir(parents=True)
        # In place of the action's own installation, which `.ci/run` tries.
        (temp / "migrator").symlink_to(Path(sys.executable).parents[1])

    @property
    def summary(self):
        return (self.temp / "summary").read_text()

    def run_job(self, name, job, **variables):
        definition = workflow(name)
        settings = definition.get("env", {}) | variables
        self.context |= {f"env.{key}": value for key, value in settings.items()}
        for step in definition["jobs"][job]["steps"]:
            if "/migrator@" in step.get("uses", ""):
                self._run_action(step["with"])
            else:
                self._run_step(step, settings)
        return self

    def _run_action(self, given):
        for name, declared in ACTION["inputs"].items():
            self.context.setdefault(f"inputs.{name}", given.get(name, declared["default"]))
        for step in ACTION["runs"]["steps"]:
            if step.get("name") != "Install migrator":
                self._run_step(step, {})

    def _run_step(self, step, settings):
        if self.failed and "!cancelled()" not in step.get("if", ""):
            return
        if "actions/checkout@" in step.get("uses", ""):
            self._check_out(self._expanded(step["with"]))
        elif "name" in step:
            self._run_script(step, settings | self._expanded(step.get("env", {})))

    def _expanded(self, values):
        def expand(value):
            return re.sub(r"\$\{\{ (.*?) }}", lambda found: self.context[found[1]], str(value))

        return {key: expand(value) for key, value in values.items()}

    def _check_out(self, options):
        def git(*arguments):
            self.origin.git("-C", self.clone, *arguments)

        commit = options.get("ref") or self._head()
        folders = options.get("sparse-checkout", "").split()
        self.origin.git("config", "uploadpack.allowFilter", "true")
        self.origin.git("config", "uploadpack.allowAnySHA1InWant", "true")
        git("init", "-q")
        git("config", "remote.origin.url", self.origin.root.as_uri())
        blobless = ["--filter=blob:none"] if folders else []
        git("fetch", *blobless, f"--depth={options.get('fetch-depth', 1)}", "origin", commit)
        if folders:
            git("sparse-checkout", "set", *folders)
        git("checkout", "--force", "--detach", commit)
        git("config", "remote.origin.url", (self.temp / "nowhere").as_uri())

    def _head(self):
        return self.origin.git("rev-parse", "HEAD").out.strip()

    def _run_script(self, step, settings):
        output = self.temp / "output"
        output.write_text("")
        variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": self.context.get("event", "pull_request"),
            "GITHUB_OUTPUT": output,
            "GITHUB_SHA": self._head(),
            "GITHUB_STEP_SUMMARY": self.temp / "summary",
            "GITHUB_WORKSPACE": self.clone,
            "PATH": f"{self.temp}/migrator/bin{os.pathsep}{os.environ['PATH']}",
            "RUNNER_TEMP": self.temp,
        }
        done = subprocess.run(
            [tool("bash"), "-eo", "pipefail", "-c", step["run"]],
            cwd=self.clone,
            env=os.environ | settings | variables,
            capture_output=True,
            text=True,
        )
        self.log += done.stdout + done.stderr
        if done.returncode:
            self.failed.append(step["name"])
        for row in output.read_text().splitlines():
            name, _, value = row.partition("=")
            self.context[f"steps.{step['id']}.outputs.{name}"] = value


def lint(folder):
    """actionlint reads only workflows, so the action's steps are made one."""
    workflows = shutil.copytree(EXAMPLES, folder / ".github/workflows")
    shutil.copy(REPOSITORY / "action.yml", folder)
    check = workflows / "db-check.yml"
    check.write_text(check.read_text().replace("YOUR-ORG/migrator@COMMIT", "./"))
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (workflows / "action.yml").write_text(yaml.safe_dump(as_workflow))
    subprocess.run([tool("git"), "init", "-q"], cwd=folder, check=True)
    return subprocess.run([tool("actionlint")], cwd=folder, capture_output=True, text=True)
