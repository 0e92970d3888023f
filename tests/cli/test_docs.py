"""The docs' commands run, and their links lead somewhere."""

import re

import pytest

from kit import docs
from kit.project import ELEMENTS, REPOSITORY, Project
from migrator.cli.main import migrate
from migrator.rules.expressions.vocabulary import RESERVED
from migrator.rules.loader import load_migration

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(name, language):
    return docs.blocks(docs.page(name), language)


@pytest.mark.slow
def test_the_tutorial_ends_green_with_nothing_unexplained(tmp_path):
    docs.run(tmp_path, *blocks("docs/tutorial.md", "sh"))
    practice = Project(tmp_path / "practice", db="gfx950100")
    assert practice.finding_kinds("--base", "main", "--strict") == {"deferral", "deferred"}
    assert (practice.status()["entries"], practice.db_status()["test"]["failing"]) == (20, 0)
    assert "**Passed**" in (tmp_path / "pr.md").read_text()


@pytest.mark.slow
def test_the_demo_is_short_and_each_of_its_commands_runs_again(project, tmp_path):
    rows = project("demo", tmp_path / "demo").out.splitlines()
    assert len(rows) <= 70
    assert any("refused" in row for row in rows)
    commands = [f"{row[2:]}\n" for row in rows if row.startswith("$ ")]
    assert len(commands) == 6
    docs.run(tmp_path / "demo", *commands, "migrate diff --base main")
    assert "empty" in project.rejects("demo", tmp_path / "demo")


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES[1:]) <= 15_000


def test_the_python_example_runs(project, monkeypatch, capsys):
    monkeypatch.chdir(project.add_sample("gfx950100").add_shipped(ELEMENTS).root)
    exec(blocks("docs/reference.md", "python")[0], {})
    assert capsys.readouterr().out == f"gfx950100 ['{ELEMENTS}']\nrefused\n"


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
            rf"^#+ {anchor.replace('-', '[ -]')}$", path.read_text(), re.I | re.M
        )
