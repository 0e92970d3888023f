"""The docs' commands run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kit.needs import tool
from kit.project import ELEMENTS, REPOSITORY
from migrator.cli.main import migrate
from migrator.rules.expressions.vocabulary import RESERVED
from migrator.rules.loader import load_migration

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text(), re.DOTALL | re.MULTILINE
    )


def test_the_tutorial_runs(tmp_path):
    tool("git")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [tool("bash"), "-euc", "".join(blocks("docs/tutorial.md", "sh"))],
        cwd=REPOSITORY,
        env=os.environ | {"PATH": path, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for sign in ("refused", "## MIOpen DB changes", "has regressed", "simulated evidence, carried"):
        assert sign in done.stdout


def test_the_python_example_runs(project, monkeypatch, capsys):
    monkeypatch.chdir(project.add_sample("gfx950100").add_shipped(ELEMENTS).root)
    exec(blocks("docs/reference.md", "python")[0], {})
    assert capsys.readouterr().out == f"gfx950100 ['{ELEMENTS}']\nrefused\n"


def test_the_readme_shows_what_the_demo_prints(project):
    transcript = project("demo").out.splitlines()
    assert set(blocks("README.md", "text")[0].splitlines()) - {"..."} <= set(transcript)


@pytest.mark.parametrize("page", ["README.md", "docs/migrations.md"])
def test_the_example_migration_is_the_shipped_one(tmp_path, page):
    (tmp_path / "a.toml").write_text(blocks(page, "toml")[0])
    shipped = load_migration(REPOSITORY / "migrations" / f"{ELEMENTS}.toml")
    assert load_migration(tmp_path / "a.toml").checksum == shipped.checksum


def test_the_reference_has_every_command_flag_and_name():
    reference = (REPOSITORY / "docs/reference.md").read_text()
    commands = {name: command for name, command in migrate.commands.items() if not command.hidden}
    flags = {
        max(p.opts, key=len)
        for c in commands.values()
        for p in c.params
        if p.opts[0].startswith("-")
    }
    assert [name for name in [*commands, *RESERVED] if f"`{name}" not in reference] == []
    assert [flag for flag in flags if flag not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or re.search(
            rf"^#+ {anchor.replace('-', ' ')}$", path.read_text(), re.I | re.M
        )
