"""Skipping for lack of something, except where it must be there."""

import os
import shutil

import pytest

# `.ci/run` installs every tool, so there a missing one is a failure.
_TOOLS_ARE_REQUIRED = bool(os.environ.get("MIGRATOR_TEST_TOOLS_REQUIRED"))


def need(is_present, what, is_required=_TOOLS_ARE_REQUIRED):
    if is_present:
        return
    if is_required:
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def tool(name):
    need(shutil.which(name), name)
    return name
