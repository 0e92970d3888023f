"""The script that sets up Debian's MIOpen, and the page that walks through it."""

import os
import re
import subprocess
import sys
from pathlib import Path

from kit.needs import tool
from kit.project import REPOSITORY
from kit.real_miopen import (
    FOLDER,
    need_real_miopen,
)


def test_the_page_leads_to_an_applied_gate(tmp_path):
    need_real_miopen()
    page = (REPOSITORY / "docs/real-miopen.md").read_text()
    set_up, *steps = re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert set_up.splitlines() == [
        "tests/real/real_miopen/set_up.py",
        "real=$PWD/build/real-miopen",
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [tool("bash"), "-euc", "".join(steps)],
        cwd=REPOSITORY,
        env=os.environ | {"PATH": path, "TMPDIR": str(tmp_path), "real": str(FOLDER)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search("applied.*simulated evidence", done.stdout)


def test_the_set_up_script_leaves_a_folder_that_is_not_its_own(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    script = REPOSITORY / "tests/real/real_miopen/set_up.py"
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert "empty" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
