"""`status`: its matrix, its next command and its cache."""

import os
import pty
import subprocess
import time

import pytest
from click import unstyle

from kit.project import MIGRATE, REPOSITORY, WRW, Project, find_line, key, op
from migrator.cli.console import Console
from migrator.commands.status import Status
from migrator.dbfiles.names import parse_db_name
from migrator.engine import context
from migrator.engine.status import DbStatus, MigrationStatus
from migrator.report.status import status_lines
from migrator.report.terminal import render
from migrator.sample.generator import write_sample
from migrator.state import cache

SIXTEEN = (
    "900_56 906_60 90878 90a68 90a6e 942130 942e4 950100 "
    "1030_36 110060 110136 110220 115128 120020 120140 1250100"
)


def test_sixteen_dbs_by_twenty_migrations_fit_100_columns_without_colour(project):
    for db in SIXTEEN.split():
        project.write(find_line(key(1), A=1, B=2), db=f"gfx{db}")
    for number in range(20):
        solver = "AB"[number % 2]
        project.migration(f"{number:04}_a_rather_long_name_for_a_migration", op(solvers=solver))
    rows = project("status", "--verbose").out.splitlines()
    assert max(map(len, rows)) <= 100
    cells = [cell for row in rows if row.startswith("0000") for cell in row.split()[1:]]
    assert cells == ["U", "1"] * 2 + ["P", "1"] * 14
    assert "\x1b" not in "".join(rows)
    assert rows[-1].startswith("Next: migrate verify --gtest")


@pytest.mark.parametrize("entries", [259, 1801, 121_018, 5_000_000])
def test_every_count_is_whole_and_stands_under_its_dbs_whole_name(entries):
    migrations = (MigrationStatus(id="0001_" + "x" * 30, state="pending", entries=entries),)
    dbs = []
    for db in SIXTEEN.split():
        name = parse_db_name(f"gfx{db}")
        dbs.append(DbStatus(name.base, name.arch, name.cu, name.machine, False, migrations))
    rows = [unstyle(render(line)) for line in status_lines(Status(tuple(dbs), (), ""))]
    assert max(map(len, rows)) <= 100
    for db in dbs:
        heading = next(row for row in rows if db.db in row)
        end = heading.index(db.db) + len(db.db)
        assert rows[rows.index(heading) + 1][:end].endswith(f"  P {entries:,}")


def test_a_pending_restore_does_not_look_like_a_pending_drop(project, machine):
    project.write(find_line(key(1), A=1, B=2) + find_line(key(2), A=1, B=2))
    project.migration("0001_a", op(solvers="A"))
    project.land(machine.build({6: "solver == 'A'"}))
    project.migration("0002_b", op("restore", from_="0001_a", when="n == 1"))
    project.migration("0003_c", op(solvers="B", when="n == 2"))
    assert "0001_a A 2 0002_b P +1 0003_c P 1" in project("status").text


def test_correct_rules_that_match_nothing_raise_no_warning(project):
    project.write(find_line(key(1), A=1), db="gfx950100")
    (project.root / "migrate.toml").unlink()
    project("init", "--dbs", "dbs", "--with-known-gates")
    project.migration("0011_a", op(entries=[{"key": key(1), "solver": "GemmFwdRest"}]))
    assert project("status").err == ""
    assert Project(REPOSITORY)("status").err == ""


def test_the_known_gates_come_with_each_known_memory_size(project):
    line = find_line(key(1), GemmFwdRest=1)
    for db in SIXTEEN.split():
        project.write(line, db=f"gfx{db}")
    (project.root / "migrate.toml").unlink()
    for flags in (["--dbs", project.dbs], []):
        if not flags:
            project("init", "--dbs", "dbs", "--with-known-gates")
        dbs = project("status", "--json", *flags).json["dbs"]
        undecided = [db["db"] for db in dbs if db["migrations"][4]["state"] == "undecided"]
        assert undecided == ["gfx1250100"]


def test_a_retune_of_the_two_gfx950_entries_is_no_regression(project):
    project.add_sample("gfx950100").add_shipped("0008").accept("simulated")
    project.db = "gfx950100"
    find, perf = project.texts()
    project("verify", "--simulate", "--all")
    (outcome,) = project.outcomes()
    assert (outcome["entries"], outcome["perf_entries"]) == (2, 2)
    for configs, state in ((perf.replace("+-1", "+4"), "applied"), (perf, "regressed")):
        project.write(find, configs)("adopt", "--all")
        assert project.status()["state"] == state


def test_an_empty_workspace_says_how_to_start(project):
    assert "dbs" in project("status").err.split()
    project.add_sample("gfx942130")
    assert project.next_command().split()[:2] == ["migrate", "new"]
    assert project("fleet", "--json").json["include"] == []


def test_fleet_puts_the_most_work_first(gated):
    gated.write(find_line(key(500, "W"), **{WRW: 1}), "", db="gfx90a68")
    first_column = [row.split()[0] for row in gated("fleet").out.splitlines()]
    assert first_column == ["DB", "gfx942130", "gfx90a68"]
    assert list(gated("fleet", "--json").json) == ["include"]


def test_the_cache_saves_work_and_changes_no_answer(gated, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SETTLED_NANOSECONDS", -1)
    cold = gated("status", "--json")
    with monkeypatch.context() as warm:
        warm.setattr(context, "DbContext", None)
        assert gated("status", "--json") == cold
    for damage in (lambda data: data.replace(b"4", b"5"), lambda data: b"\xff", lambda data: b""):
        for path in tmp_path.glob("cache/*/*"):
            path.write_bytes(damage(path.read_bytes()))
        assert gated("status", "--json") == cold
    monkeypatch.setenv("MIGRATOR_CACHE_DIR", str(gated.root / "migrate.toml"))
    assert gated("status", "--json") == cold


def test_the_cache_sees_a_change_that_keeps_size_and_modification_time(project, monkeypatch):
    monkeypatch.setattr(cache, "_SETTLED_NANOSECONDS", -1)
    path = project.dbs / "gfx942130.HIP.fdb.txt"
    path.write_text(find_line(key(1), A=1))
    project.migration("0001_a", op(solvers="A"))
    assert project.status()["state"] == "pending"
    stamp = path.stat()
    time.sleep(0.05)
    path.write_text(find_line(key(1), B=1))
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert project.status()["state"] == "clean"


def test_apply_and_check_never_consult_the_cache(gated, machine, monkeypatch):
    monkeypatch.setattr(cache.Cache, "__init__", None)
    gated.commit().land(machine)
    assert gated.findings("--base", "HEAD", "--strict") == []


def test_long_work_shows_progress_on_a_terminal(gated, machine):
    reader, terminal = pty.openpty()
    machine.build(mode="hang")
    command = [*MIGRATE, "verify", "--gtest", machine.gtest, "--timeout", "1"]
    done = subprocess.run(command, cwd=gated.root, stdout=subprocess.PIPE, stderr=terminal)
    assert b"s] gfx942130: StaticFDBSync, before" in os.read(reader, 65536)
    assert b"StaticFDBSync" not in done.stdout
    os.close(reader)
    os.close(terminal)


def test_progress_is_silent_in_a_log(capsys):
    Console().step("working")
    captured = capsys.readouterr()
    assert captured.out == ""
    assert captured.err == ""


def test_the_committed_sample_is_what_the_generator_makes(tmp_path):
    write_sample(tmp_path / "sample")
    made = list((tmp_path / "sample").iterdir())
    assert len(made) == 16
    for path in made:
        assert path.read_bytes() == (REPOSITORY / "dbs" / path.name).read_bytes()


@pytest.mark.slow
def test_every_shipped_gate_is_confirmed_by_the_simulator_on_every_sample_db(project):
    sample = project.add_sample("gfx*").add_shipped(*(f"{number:04}" for number in range(1, 9)))
    config = (REPOSITORY / "migrate.toml").read_text()
    (sample.root / "migrate.toml").write_text(f'{config}[evidence]\naccept = "simulated"\n')
    for db in sample("verify", "--simulate", "--all", "--json").json["dbs"]:
        assert db["receipts"][-1]["failing"][-1] == 0
    applied = set()
    for db in sample("apply", "--all", "--json").json["dbs"]:
        for outcome in db["outcomes"]:
            if outcome["result"] == "applied":
                applied.add(outcome["id"])
    assert len(applied) == 8
    sample("check", "--strict")


def test_the_simulator_can_disagree_with_a_migration(gated):
    gated.migration("0002_wrong", op(solvers="GemmFwdRest", when="n == 70"))
    gated.accept("simulated")
    gated("verify", "--simulate", "--all", code=1)
    assert gated.status("0002")["refusal"] == "not-needed"
