"""The script that sets up Debian's MIOpen, and the page that walks through it."""

import subprocess
import sys

from kit import docs
from kit.project import REPOSITORY
from kit.real_miopen import (
    FOLDER,
    need_real_miopen,
)


def test_the_page_leads_to_a_drafted_gate(tmp_path):
    need_real_miopen()
    *_, set_up, steps = docs.blocks(docs.page("docs/forecast.md"))
    assert set_up == "tests/real/real_miopen/set_up.py\nreal=$PWD/build/real-miopen\n"
    docs.run(tmp_path, steps, TMPDIR=str(tmp_path), real=str(FOLDER))
    (draft,) = tmp_path.glob("*/migrations/*.toml")
    assert "GemmWrwUniversal" in draft.read_text()


def test_the_set_up_script_leaves_a_folder_that_is_not_its_own(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    script = REPOSITORY / "tests/real/real_miopen/set_up.py"
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert "empty" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
