"""What each operation does to the text, seen through `plan --out`."""

import bz2
import re
import sqlite3
from contextlib import closing

import pytest

from kit import reference
from kit.project import ALGORITHM, ELEMENTS, WRW, find_line, key, op, perf_line, siblings

ONE = key(1)
TWO = key(2)
LEFT, RIGHT = siblings()


def undecided_keys(project):
    return {entry["key"] for entry in project.plan()["undecided"]}


def test_drop_removes_entries_emptied_lines_and_their_perf_entries(project):
    find = find_line(ONE, A=1, AB=2) + find_line(TWO, A=1)
    unused = perf_line(key(3), A="unused")
    project.write(find, perf_line(ONE, A="x", AB="y") + perf_line(TWO, A="z") + unused)
    project.migration("0001_a", op(solvers="A"))
    assert project.planned_texts() == (find_line(ONE, AB=2), perf_line(ONE, AB="y") + unused)


def test_a_perf_entry_stays_while_a_sibling_or_another_backend_uses_it(project):
    perf = perf_line(LEFT, A="x") + perf_line(ONE, A="y")
    project.write(find_line(LEFT, A=1) + find_line(RIGHT, A=1) + find_line(ONE, A=9), perf)
    (project.dbs / "gfx942130.OpenCL.fdb.txt").write_text(find_line(ONE, A=1))
    project.migration("0001_a", op(when="x_size[0] == 4 or time > 5"))
    assert project.planned_texts() == (find_line(LEFT, A=1), perf)
    project.migration("0002_b", op(solvers="A"))
    assert project.planned_texts() == ("", "")


def test_perf_keep_leaves_the_perf_db_alone(project):
    project.write(find_line(ONE, A=1, B=2), perf_line(ONE, A="x"))
    project.migration("0001_a", op(solvers="A", perf="keep"))
    assert project.planned_texts() == (find_line(ONE, B=2), perf_line(ONE, A="x"))


def test_a_listed_entry_matches_only_with_its_config(project):
    find = "".join(find_line(key(n), A=1) for n in (1, 2, 3, 4))
    project.write(find, perf_line(ONE, A="x") + perf_line(TWO, A="new"))
    rows = [
        f'key = "{ONE}", config = "x"',
        f'key = "{TWO}", config = "old"',
        f'key = "{key(3)}"',
        f'key = "{key(9)}"',
    ]
    entries = ",".join(f'{{solver = "A", {row}}}' for row in rows)
    project.migration("0001_a", op() + f"entries = [{entries}]")
    assert project.planned_texts()[0] == find_line(TWO, A=1) + find_line(key(4), A=1)
    assert key(9) in project("plan").err


def test_a_repeated_solver_is_judged_by_its_first_item_and_removed_in_all(project):
    def perf(find_key, first, second):
        return perf_line(find_key, A=first).replace("\n", f";A:{second}\n")

    repeated = find_line(ONE, A=1, B=2).replace("\n", f";A:3,0,{ALGORITHM}\n")
    configs = perf(ONE, "bad", "good") + perf(TWO, "good", "bad")
    project.write(repeated + find_line(TWO, A=1), configs)
    project.migration("0001_a", op(when="config == 'bad'"))
    find_after, perf_after = project.planned_texts()
    assert find_after == find_line(ONE, B=2) + find_line(TWO, A=1)
    assert perf_after == perf(TWO, "good", "bad")


def test_deleting_a_line_never_exposes_a_duplicate_of_its_key(project):
    visible = find_line(ONE, A=1) + find_line(TWO, A=1, B=2)
    hidden = find_line(ONE, C=1) + find_line(TWO, A=5, D=6)
    project.write(visible + hidden)
    project.migration("0001_a", op(solvers="A"))
    assert project.planned_texts()[0] == find_line(TWO, B=2) + find_line(TWO, D=6)
    assert ["duplicate" in note for note in project.plan()["notes"]] == [True]


def test_within_an_operation_entries_are_judged_on_the_line_as_it_stood(project):
    project.write(find_line(ONE, A=1, B=2, C=3))
    project.migration("0001_a", op(solvers=["A", "B"], when="'A' in line_solvers"))
    project.migration("0002_b", op(solvers="C", when="'A' in line_solvers"))
    assert project.planned_texts()[0] == find_line(ONE, C=3)


def test_undecided_entries_are_kept_counted_and_shown(project):
    odd = find_line("1-2-3", A=1) + find_line(f"{key(9)}_future", A=1)
    project.write(odd + find_line(key(9), A=1))
    project.migration("0001_a", op(solvers="A", when="max_bytes > 5"))
    assert project.planned_texts()[0] == odd
    assert project.status()["undecided"] == 2
    assert undecided_keys(project) == {"1-2-3", f"{key(9)}_future"}
    assert "1-2-3" in project("plan", "--entries").out


def test_a_rule_on_the_entry_alone_sees_legacy_values_odd_keys_and_unreadable_workspaces(project):
    repeated = f"{ONE}=A:1,5,{ALGORITHM};A:1,500,{ALGORITHM};B:1,500,{ALGORITHM}\n"
    unreadable = f"{TWO}=A:1,much,{ALGORITHM}\n"
    legacy = f"{key(3)}={ALGORITHM}:A,1,500,x,y\r\n"
    odd_key = f"1-2-3=A:1,500,{ALGORITHM}"
    kept = repeated + unreadable
    project.write(kept + legacy + odd_key)
    project.migration("0001_a", op(solvers="A", when="workspace > 99"))
    assert project.planned_texts()[0] == kept
    assert undecided_keys(project) == {TWO}


def test_a_rule_on_the_config_alone_reports_odd_keys_and_unreadable_configs(project):
    odd = find_line("1-2-3", A=1) + find_line(f"{key(9)}_future", A=1)
    kept = odd + find_line(ONE, A=1, BA=2) + find_line(TWO, A=1)
    perf = perf_line(ONE, BA="x+4", A="x+1") + perf_line(TWO, A="x+much")
    shared = perf_line(LEFT, A="x+4 ").replace("\n", "\r\n")
    project.write(kept + find_line(LEFT, A=1) + find_line(RIGHT, A=1), perf + shared)
    project.migration("0001_a", op(solvers="A", when="split_k > 1"))
    assert project.planned_texts() == (kept, perf)
    assert project.status()["undecided"] == 3


def test_a_rule_on_the_config_alone_is_undecided_with_no_perf_db(project):
    project.write(find_line(ONE, A=1) + find_line(TWO, B=1))
    for path in project.dbs.glob("*.db.txt*"):
        path.unlink()
    project.migration("0001_a", op(solvers="A", when="config == 'x'"))
    assert undecided_keys(project) == {ONE}


def test_a_rule_on_the_config_alone_sees_one_that_an_entry_gains_from_its_sibling(project):
    project.write(
        find_line(LEFT, A=1, C=2) + find_line(RIGHT, B=1, C=2), perf_line(LEFT, A="x", C="y")
    )
    project.migration("0001_a", op("rename", solvers="A", to="B"))
    project.migration("0002_b", op(solvers="B", when="config == 'x'"))
    assert project.planned_texts()[0] == find_line(LEFT, C=2) + find_line(RIGHT, C=2)


def test_a_rule_that_lacks_the_memory_size_is_undecided_until_it_is_set(project, machine):
    project.write(find_line(ONE, A=1))
    project.migration("0001_a", op(when="workspace > memory_bytes"))
    assert project.status()["state"] == "undecided"
    assert project.refusal_kind() == "missing-fact"
    assert "memory_bytes" in project.verify(machine, code=1).out
    assert "memory_bytes" in project("plan").out
    assert project.next_command().split()[:4] == ["migrate", "plan", "--db", "gfx942130"]
    project.configure("[db.gfx942130]\nmemory_bytes = 99")
    status = project.status()
    assert status["state"] == "pending"
    assert status["entries"] == 1


def test_rename_covers_both_value_formats_and_the_perf_db(project):
    legacy = f"{TWO}={ALGORITHM}:A,1.5,0,rocBlas,<unused>\n"
    project.write(find_line(ONE, A=1, B=2) + legacy, perf_line(ONE, A="x:1", B="y"))
    project.migration("0001_a", op("rename", solvers="A", to="Z<3-2>"))
    find, perf = project.planned_texts()
    assert find == find_line(ONE, **{"Z<3-2>": 1}, B=2) + legacy.replace(":A,", ":Z<3-2>,")
    assert perf == perf_line(ONE, **{"Z<3-2>": "x:1"}, B="y")


def test_rename_splits_a_shared_perf_entry_and_joins_it_again(project):
    project.write(find_line(LEFT, A=1) + find_line(RIGHT, A=1), perf_line(LEFT, A="x"))
    project.migration("0001_a", op("rename", when="x_size[0] == 4", to="Z"))
    find, perf = project.planned_texts()
    assert find == find_line(LEFT, A=1) + find_line(RIGHT, Z=1)
    assert perf == perf_line(LEFT, A="x", Z="x")
    project.migration("0002_b", op("rename", solvers="A", to="Z"))
    assert project.planned_texts()[1] == perf_line(LEFT, Z="x")


@pytest.mark.parametrize(
    ("find", "perf"),
    [(find_line(ONE, A=1, Z=2), ""), (find_line(ONE, A=1), perf_line(ONE, A="x", Z="y"))],
)
def test_a_rename_clash_is_an_error(project, find, perf):
    project.write(find, perf)
    project.migration("0001_a", op("rename", solvers="A", to="Z"))
    assert "clash" in project.rejects("plan")
    assert "clash" in project.rejects("apply", "--all")
    assert project.status()["refusal"] == "clash"


def test_set_rewrites_only_the_workspace(project):
    legacy = f"{TWO}={ALGORITHM}:A,1.50,7,rocBlas,<unused>;\r\n"
    kept = f"{key(3)}=A:1,0,{ALGORITHM}\n{key(4)}=A:1\n{key(5)}=A:1,5,{ALGORITHM}\n"
    modern = find_line(ONE, A="1.0e-3")
    project.write(modern + legacy + kept)
    project.migration("0001_a", op("set", solvers="A", workspace="-1 if n == 5 else workspace * 2"))
    doubled = modern.replace(",100,", ",200,") + legacy.replace(",7,", ",14,")
    assert project.planned_texts()[0] == doubled + kept
    status = project.status()
    assert status["undecided"] == 2
    assert status["unverifiable"] == 1


def test_plan_shows_the_entries_nearest_each_side_of_a_threshold(gated):
    plan = gated("plan", "--json").json["dbs"][0]["migrations"][0]
    under, over = plan["near_thresholds"]
    assert under["value"] == 16 * 512 * 511 * 511
    assert under["matched"] is False
    assert over["value"] == 2**31
    assert over["matched"] is True


def test_the_shipped_gate_removes_what_the_plain_reference_does(gated):
    rule = (
        "solver.endswith('GroupWrwXdlops') and max_elements > INT_MAX "
        "and 'Large_Tensor' not in config"
    )
    expected = reference.drop(*gated.texts(), rule)
    assert gated.planned_texts() == expected
    assert expected != gated.texts()
    find = reference.read(expected[0])
    assert WRW in find[key(140, "W")]
    assert WRW not in find[key(141, "W")]
    assert WRW not in find["6-256-256-1x1-512-256-256-128-0x0-1x1-1x1-0-NCHW-FP32-W"]


def test_the_split_k_gate_spares_plus_one_and_automatic(project):
    solver = "ConvHipImplicitGemmGroupBwdXdlops"
    project.db = "gfx120140"
    find = []
    perf = []
    for n, suffix in enumerate(["+1", "+-1", "", "+2"], 1):
        find.append(find_line(key(n, "B"), **{solver: 1}))
        perf.append(perf_line(key(n, "B"), **{solver: f"X<1>{suffix}"}))
    project.write("".join(find), "".join(perf))
    project.add_shipped("0004")
    assert project.planned_texts()[0] == "".join(find[:3])


def test_plan_of_one_migration_names_successors_that_another_removes(project):
    project.write(find_line(ONE, A=1, B=2, C=3))
    project.migration("0001_a", op(solvers="A"))
    project.migration("0002_b", op(solvers="B"))
    (lost,) = project("plan", "0001", "--json").json["dbs"][0]["delta"]["lost_winners"]
    assert (lost["solver"], lost["successor"], lost["doomed_by"]) == ("A", "B", "0002_b")
    assert "0002_b" in project("plan", "0001").out
    assert project.plan()["successors_doomed"] == 1
    assert "'0003'" in project.rejects("plan", "0003")


def test_a_typo_does_not_pass_for_clean(gated):
    misspelt = WRW.replace("Wrw", "WrW")
    gated.migration("0002_a", 'archs = ["gfx942", "gfx924"]', op(solvers=misspelt))
    for command in (["status"], ["plan"], ["check"], ["apply", "--all"]):
        warnings = gated(*command, code=None).err
        assert {misspelt, WRW, "gfx924", "gfx942"} <= set(re.findall(r"\w+", warnings))
        assert ELEMENTS not in warnings


def test_plan_never_writes_into_the_db_folder(gated, tmp_path):
    (tmp_path / "link").symlink_to(gated.dbs)
    for out in (gated.dbs, gated.dbs / "new", tmp_path / "link"):
        assert "--out" in gated.rejects("plan", "--out", out)
    assert "migrate.toml" in gated.rejects("plan", "--out", gated.root / "migrate.toml")


@pytest.fixture
def with_sqlite(project, tmp_path):
    columns = (
        "spatial_dim, in_channels, in_h, in_w, in_d, fil_h, fil_w, fil_d, out_channels, batchsize, "
        "pad_h, pad_w, pad_d, conv_stride_h, conv_stride_w, conv_stride_d, "
        "dilation_h, dilation_w, dilation_d, bias, group_count, layout, data_type, direction"
    )
    values = reference.describe(ONE)["perf_key"].split("x")
    placeholders = ", ".join("?" * 24)
    with closing(sqlite3.connect(tmp_path / "perf.db")) as db, db:
        db.execute(f"CREATE TABLE config (id, {columns})")
        db.execute("CREATE TABLE perf_db (id, solver, config, params)")
        db.execute(f"INSERT INTO config VALUES (7, {placeholders})", values)
        db.execute("INSERT INTO perf_db VALUES (1, 'A', 7, 'bad')")
    archive = bz2.compress((tmp_path / "perf.db").read_bytes())
    (project.dbs / "gfx942130.db.bz2").write_bytes(archive)
    return project.write(find_line(ONE, A=1, B=2))


def test_a_sqlite_perf_db_is_joined_and_staged_but_never_written(with_sqlite, machine):
    with_sqlite.migration("0001_a", op(when="config == 'bad'"))
    before = (with_sqlite.dbs / "gfx942130.db.bz2").read_bytes()
    machine.build({8: "config == 'bad'"})
    assert "unused" in with_sqlite.land(machine).text
    assert with_sqlite.read() == find_line(ONE, B=2)
    assert (with_sqlite.dbs / "gfx942130.db.bz2").read_bytes() == before


def test_an_operation_that_needs_to_write_sqlite_is_refused(with_sqlite):
    with_sqlite.migration("0001_a", op("rename", solvers="A", to="Z"))
    assert with_sqlite.refusal_kind() == "read-only"
