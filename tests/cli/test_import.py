"""The way back: `retune`, `import`, and the drafts of an import."""

import json
import os
import subprocess
from random import Random

import pytest

from kit import reference
from kit.needs import tool
from kit.project import WRW, find_line, key, op, perf_line

ONE, TWO, THREE = key(1), key(2), key(3)
FIND = find_line(ONE, B=4) + find_line(THREE, A=1, B=2)
PERF = perf_line(THREE, A="old")
TUNED = (
    find_line(TWO, A=1) + find_line(ONE, A=2),
    perf_line(ONE, A="new") + perf_line(TWO, A="new"),
)


def user_db(project, find, perf, db="gfx942130"):
    folder = project.root.with_name("user")
    folder.mkdir(exist_ok=True)
    (folder / f"{db}.HIP.3_6_0_abc.ufdb.txt").write_text(find)
    (folder / f"{db}.HIP.3_6_0_abc.udb.txt").write_text(perf)
    return folder


def draft(project, find, perf, *flags):
    return project("new", "Tuned", "--from-user-db", user_db(project, find, perf), *flags)


@pytest.fixture
def drafted(project):
    draft(project.write(FIND, PERF).commit(), *TUNED)
    return project


def test_an_import_goes_from_draft_to_revert(drafted, machine):
    find = find_line(ONE, A=2, B=4) + find_line(TWO, A=1) + find_line(THREE, A=1, B=2)
    expected = (find, TUNED[1] + PERF)
    assert drafted.planned_texts() == expected
    assert drafted.refusal_kind() == "no-evidence"

    drafted.land(machine.build({}))

    assert drafted.texts() == expected
    assert ONE in [line["key"] for line in drafted.delta()["won_back"]]
    for form in ("text", "markdown"):
        assert "won back" in drafted("diff", "--format", form).text.lower()
    drafted("check", "--strict", "--base", "HEAD")
    drafted("revert", "0001", "--all")
    assert drafted.texts() == (FIND, PERF)


def test_an_entry_that_fails_the_test_blocks_the_import(drafted, machine):
    drafted.verify(machine.build({8: "config == 'new' and n == 2"}), code=1)
    assert drafted.refusal_kind() == "failing-additions"
    assert TWO in drafted.reason()


def test_an_import_runs_once(drafted, machine):
    drafted.land(machine.build({}))
    retuned = drafted.read().replace("A:2,", "A:3,")
    drafted.write(retuned)("adopt", "--all")
    drafted("apply", "--all")
    assert drafted.read() == retuned


def test_its_files_are_covered_by_its_checksum(drafted, machine):
    drafted.land(machine.build({}))
    (file,) = drafted.root.glob("migrations/*/*.fdb.txt")
    file.write_text(file.read_text().replace("A:2,", "A:0.1,"))
    assert "migration" in drafted.finding_kinds(code=1)


def test_the_same_solver_is_replaced_with_its_config(project):
    draft(project.write(FIND, PERF), find_line(THREE, A=5), perf_line(THREE, A="new"))
    find = find_line(ONE, B=4) + find_line(THREE, B=2, A=5)
    assert project.planned_texts() == (find, perf_line(THREE, A="new"))


def test_what_a_gate_matches_is_left_out(project):
    project.write(FIND, PERF).migration("0001_gate", op(solvers="A", when="n == 2"))
    draft(project, *TUNED)
    assert ["gate" in note for note in project.plan("0002")["notes"]] == [True]
    assert TWO not in project.planned_texts()[0]


@pytest.mark.parametrize("flags", [["--when", "n == 1"], ["--solver", "A", "--when", "time > 1"]])
def test_a_draft_can_be_narrowed(project, flags):
    draft(project.write(FIND, PERF), *TUNED, *flags)
    assert project.planned_texts()[1] == perf_line(ONE, A="new") + PERF


def test_another_gpus_measurements_are_not_drafted(project):
    folder = user_db(project.write(FIND, PERF), *TUNED, db="gfx950100")
    assert "selected" in project.rejects("new", "Tuned", "--from-user-db", folder)


@pytest.mark.parametrize("name", ["../x.txt", "/x.txt", "a/b/x.txt", "x.toml", "gone.txt"])
def test_its_files_lie_beside_the_migration(project, name):
    project.write(FIND, PERF).migration("0001_a", op("import", files=[name]))
    assert name in project.rejects("plan")


@pytest.mark.parametrize(
    ("right", "wrong"), [(",100,", ", 100, "), ("\n", ",\n"), (":1,", ":nan,")]
)
def test_a_value_that_miopen_would_not_write_is_refused(project, right, wrong):
    project.write(FIND, PERF).migration("0001_a", op("import", files=["a.txt"]))
    (project.root / "migrations/a.txt").write_text(find_line(TWO, B=1).replace(right, wrong))
    assert "a.txt:1:" in project.rejects("plan")


def random_pair(random, with_every_config):
    find = perf = ""
    for n in sorted(random.sample(range(1, 10), 5)):
        solvers = random.sample([WRW, "GemmFwdRest", "ConvAsm1x1U"], random.randint(1, 3))
        find += find_line(key(n), **{solver: random.randint(1, 9) for solver in solvers})
        tuned = [s for s in solvers if s != "GemmFwdRest"]
        if tuned and (with_every_config or random.random() < 0.5):
            perf += perf_line(key(n), **{solver: random.choice("xyz") for solver in tuned})
    return find, perf


@pytest.mark.parametrize("seed", range(20))
def test_no_import_removes_an_entry_or_leaves_a_tunable_one_bare(project, seed):
    random = Random(seed)
    project.write(*random_pair(random, with_every_config=True))
    draft(project, *random_pair(random, with_every_config=False))
    before = {(e["key"], e["solver"]) for e in reference.entries(*project.texts())}
    after = list(reference.entries(*project.planned_texts()))
    assert before <= {(entry["key"], entry["solver"]) for entry in after}
    assert all(entry["config"] for entry in after if entry["solver"] != "GemmFwdRest")


def test_entries_that_are_only_in_git_come_back_from_there(project, machine):
    whole = (find_line(ONE, A=2, B=4) + find_line(THREE, A=1, B=2), perf_line(ONE, A="x") + PERF)
    project.write(*whole).commit().write(FIND, PERF).commit()
    project.migration("0001_gate", op(solvers="A", when="n == 1"))
    project("apply", "--all")
    project.migration("0002_relax", op("restore", from_="0001_gate", when="n == 1"))
    assert "--from-rev" in project("plan").text

    project("new", "Bring back", "--from-rev", "HEAD^")
    project.land(machine.build({}))

    assert project.texts() == whole
    project("check", "--strict")


def test_the_retune_script_forces_a_search_and_its_results_come_back(project, machine, tmp_path):
    """A mock driver: it logs its calls, and saves a result where MIOpen would."""
    tf32 = f"{key(1, dtype='FP32')}_cxTF32"
    find = find_line(ONE, A=1, B=2) + find_line(tf32, A=1, B=9)
    project.write(find, "").migration("0001_a", op(solvers="A"))
    project.land(machine.build({6: "solver == 'A'"}))
    calls = tmp_path / "calls"
    machine.script(
        "bin/MIOpenDriver",
        f'echo "$MIOPEN_FIND_ENFORCE,$MIOPEN_FIND_MODE,$MIOPEN_TF32_OVERRIDE $1" >> {calls}\n'
        f"printf {json.dumps(find_line(ONE, C=1))} "
        '> "$MIOPEN_USER_DB_PATH/gfx942130.HIP.3_6_0_abc.ufdb.txt"',
    )

    done = subprocess.run(
        [tool("sh"), "-c", project("retune", "0001").out],
        cwd=project.root,
        env=os.environ | {"PATH": f"{machine.folder / 'bin'}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=True,
    )

    assert calls.read_text().splitlines() == ["4,normal,1 conv", "4,normal, convfp16"]
    assert done.stdout == 'Next: migrate new "Re-tune gfx942130" --from-user-db retuned-gfx942130\n'
    project("new", "Re-tune", "--from-user-db", project.root / "retuned-gfx942130")
    project.land(machine)
    assert find_line(ONE, C=1, B=2) in project.read()
