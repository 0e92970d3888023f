"""Real pre-commit, with the three hooks that MIOpen's repository requires and no exclusion."""

import os
import subprocess
import sys
from pathlib import Path

from kit.project import Result

# As pre-commit-hooks 3.2.0 defines them, but run from where the tests have installed that.
_UPSTREAM = """\
repos:
- repo: local
  hooks:
  - {id: a, name: whitespace, entry: trailing-whitespace-fixer, language: system, types: [text]}
  - {id: b, name: end of file, entry: end-of-file-fixer, language: system, types: [text]}
  - {id: c, name: large files, entry: check-added-large-files, language: system}
"""


def pre_commit(folder, *arguments):
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PRE_COMMIT_HOME": os.environ["MIGRATOR_CACHE_DIR"] + "-pre-commit",
    }
    command = [sys.executable, "-m", "pre_commit", *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    return Result(done.returncode, done.stdout, done.stderr)


def upstreams_hooks(project):
    """On all that is not committed yet."""
    config = project.root.with_name("upstream.yaml")
    config.write_text(_UPSTREAM)
    project.git("add", "-A")
    return pre_commit(project.root, "run", "--config", config)


def assert_upstream_takes_it(project):
    before = project.snapshot()
    result = upstreams_hooks(project)
    assert (result.code, result.out.count("Passed")) == (0, 3), result.text
    assert project.snapshot() == before
