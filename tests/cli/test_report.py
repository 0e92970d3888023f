"""What a PR's report says, and what the commands show after a year."""

from datetime import date, timedelta

import pytest

from kit.project import find_line, key, op

DB, OTHER = "gfx942130", "gfx950100"
FIND = find_line(key(1), A=1, B=5000) + find_line(key(2), A=1, B=2) + find_line(key(3), A=1, B=2)
GATE = op(solvers="A", when="n == 1")
DEFER = f'[[defer]]\narchs = ["gfx*"]\nuntil = {date.today() + timedelta(9)}\nreason = "No GPU."'
TWELVE = "90878 90a68 90a6e 942130 942e4 950100 110060 110136 110220 115128 120020 120140"
SCREEN = 45


@pytest.fixture
def repo(project):
    project.write(FIND).write(FIND, db=OTHER).write(find_line(key(9), B=1), db="gfx90878")
    project("adopt", "--all")
    return project.commit()


def report(project, code=0):
    path = project.root.with_name("report.md")
    project("check", "--base", "HEAD", "--report", path, code=code)
    return path.read_text()


def section(text, title):
    return text.partition(f"### {title}\n")[2].partition("\n### ")[0]


def test_a_new_migration_shows_its_rule_and_its_cost_on_each_db(repo):
    repo.migration("0001_gate", GATE)
    text = report(repo, code=1)
    assert text.splitlines()[2].startswith("**Failed**")
    assert f"```toml\n{GATE}```" in text
    rows = [row.split(" | ") for row in text.splitlines() if "| pending |" in row]
    assert [row[0] for row in rows] == [f"| `{DB}`", f"| `{OTHER}`"]
    assert all(row[2] == "1 find, 0 perf removed" and "5,000.00x" in row[3] for row in rows)
    assert text.index("### Failures") < text.index("### Needs attention") < text.index(GATE)


def test_what_needs_a_person_comes_first(repo, machine):
    repo.migration("0001_gate", GATE, DEFER)
    retirement = 'evidence = "retirement"\nreason = "Unloved."\nmax_slowdown = 3'
    repo.migration("0002_retire", retirement, op(solvers="A", when="n == 2"), DEFER)
    repo.land(machine.build({6: "solver == 'A' and n == 1"}))
    repo.write("", db="gfx90878")("adopt", "--db", "gfx90878", "--reason", "Obsolete.")
    repo.configure("[evidence]\nmax_failing_percent = 6")
    attention = section(report(repo), "Needs attention")
    for label in (
        "Deferral",
        "Retirement",
        "Declared loss",
        "Weakened",
        "Worst slowdown: 5,000.00x",
    ):
        assert f"**{label}**" in attention


@pytest.mark.parametrize(
    ("check", "words"), [(6, "not applicable"), (7, "no perf entry"), (8, "invalid perf config")]
)
def test_it_says_why_the_test_rejected_them_and_nothing_of_other_dbs(repo, machine, check, words):
    repo.migration("0001_gate", GATE)
    repo.commit().land(machine.build({check: "solver == 'A' and n == 1"}))
    text = report(repo)
    assert f"| {words} (1) |" in text
    assert OTHER not in text
    assert len(text) < 2000


def test_a_refresh_is_reported_as_one(repo):
    tuned = [find_line(key(n), A=time, B=9000) for n, time in enumerate((0.5, 1.05, 1.5, 7), 1)]
    repo.write("".join(tuned))("adopt", "--db", DB)
    refresh = repo.delta()["refresh"]
    assert refresh == {"retuned": 3, "faster": 1, "slower": 1, "added": 1, "perf_lines": 0}
    for text in (report(repo), repo("diff").text):
        assert "3 shapes tuned again (1 faster and 1 slower" in text
        assert "explain" not in text


def test_git_setup_folds_the_state_and_not_the_migration(repo, machine):
    path = repo.migration("0001_gate", GATE)
    repo("git-setup")
    repo.land(machine.build({6: "solver == 'A' and n == 1"}))
    listing = repo.git("check-attr", "linguist-generated", path, *repo.state("*/*.*")).out
    unset, *rest = (row.rpartition(": ")[2] for row in listing.splitlines())
    assert (unset, set(rest)) == ("unspecified", {"set"})


def test_the_nightly_fleet_has_every_testable_db_and_the_longest_untested_first(repo, machine):
    repo.write(FIND, db="gfx906_60").verify(machine.become("gfx90878").build({}))
    assert repo("fleet", "--json").json["include"] == []
    jobs = repo("fleet", "--nightly", "--json").json["include"]
    assert [job["db"] for job in jobs] == [DB, OTHER, "gfx90878"]


def test_after_a_year_each_command_fits_a_screen_and_its_json_is_whole(project, monkeypatch):
    monkeypatch.setenv("MIGRATOR_SIMULATOR_GATES", "")
    for db in TWELVE.split():
        project.write(FIND, db=f"gfx{db}")
    for number in range(1, 41):
        project.migration(f"{number:04}_gate", GATE if number % 3 == 0 else op(when="n == 99"))
        if number % 10 == 0:
            project("apply", "--all", code=3)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    project.commit()

    assert len(project("check", "--base", "HEAD").out.splitlines()) == 1
    assert project("check").out.count("::warning") <= 10
    for command in ("status", "history", "check"):
        assert len(project(command).out.splitlines()) <= SCREEN, command
        assert len(project(command, "--verbose").out.splitlines()) > SCREEN, command
    assert {len(db["migrations"]) for db in project("status", "--json").json["dbs"]} == {40}
    assert {len(db["events"]) for db in project("history", "--json").json["dbs"]} == {27}
    one = project("status", "3", "--json").json["dbs"]
    assert [[each["id"] for each in db["migrations"]] for db in one] == [["0003_gate"]] * 12
