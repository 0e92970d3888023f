"""`check`: what fails a pull request, what only warns, and what it finds in user DBs."""

import shutil
from functools import partial

import pytest

from kit.project import ELEMENTS, WRW, edit_json, find_line, key, op, perf_line
from kit.tables import text_id
from migrator.support.reading import sha256


@pytest.fixture
def landed(gated, machine):
    """The element-count gate, applied and committed. `original` holds the texts from before."""
    gated.original = gated.texts()
    gated.commit()
    gated.land(machine)
    return gated.commit()


def edit_event(project, **fields):
    (path,) = project.state("ledger/*apply*")
    edit_json(path, **fields)


def forge_record(project, old, new):
    """Edit the change record, and give its event the digest to match."""
    (path,) = project.state("changes/*")
    path.write_text(path.read_text().replace(old, new))
    edit_event(project, changes=sha256(path.read_bytes()))


def with_event(**fields):
    return partial(edit_event, **fields)


def with_record(old, new):
    return partial(forge_record, old=old, new=new)


def delete_receipt(project):
    shutil.rmtree(project.state("receipts/*")[0])


def empty_log(project):
    project.state("receipts/*/after.log.gz")[0].write_text("")


def delete_record(project):
    project.state("changes/*")[0].unlink()


def overwrite_record(project):
    project.state("changes/*")[0].write_text("x")


def test_pending_work_is_a_warning_and_fails_only_when_strict(gated):
    pending = gated.finding("pending")
    assert (pending["severity"], pending["migration"]) == ("warning", ELEMENTS)
    assert len(pending["items"]) == 4
    assert gated("check", "--strict", "--json", code=1).json["passed"] is False


def test_a_refresh_that_brings_gated_entries_back_fails_until_they_are_cleaned(landed):
    cleaned = landed.texts()
    landed.write(*landed.original)
    assert landed.finding_kinds("--base", "HEAD", code=1) >= {"drift", "regressed"}

    landed("adopt", "--all")
    regressed = landed.finding("regressed", "--base", "HEAD", code=1)
    assert f"{WRW} on {key(141, 'W')}" in regressed["items"]

    landed("apply", "--all")
    assert landed.texts() == cleaned
    landed("check", "--base", "HEAD", "--strict")


def test_a_problem_in_the_base_does_not_fail_an_unrelated_change_but_a_worse_one_fails(landed):
    landed.write(*landed.original)
    landed.commit()
    (landed.root / "notes.txt").write_text("unrelated")
    assert landed.findings("--base", "HEAD") == []
    landed("check", code=1)
    landed("adopt", "--all")
    assert landed.finding("regressed", "--base", "HEAD")["severity"] == "pre-existing"

    landed.write(landed.read() + find_line(key(500, "W"), **{WRW: 1}))
    landed("adopt", "--all")
    assert len(landed.finding("regressed", "--base", "HEAD", code=1)["items"]) == 5


def test_a_new_db_that_brings_gated_entries_fails(landed):
    landed.write(find_line(key(1, "W"), **{WRW: 1}), db="gfx950100")
    landed("check", "--base", "HEAD")

    landed.add_sample("gfx950100")
    landed("check")
    finding = landed.finding("new-file", "--base", "HEAD", code=1)
    assert (finding["file"], len(finding["items"])) == ("dbs/gfx950100.HIP.fdb.txt.bz2", 4)


@pytest.mark.parametrize("has_ledger", [False, True])
def test_copying_in_the_output_of_plan_fails(gated, has_ledger):
    if has_ledger:
        gated("adopt", "--all")
    gated.commit()
    gated.write(*gated.planned_texts())
    seen_in_ledger = 4 if has_ledger else 0
    assert gated.status()["removed_outside"] == seen_in_ledger

    gated("adopt", "--all")
    gated("apply", "--all")

    assert gated.status()["removed_outside"] == seen_in_ledger
    assert ("outside" in gated("status").out) == has_ledger
    assert gated.finding("outside", "--base", "HEAD", code=1)["severity"] == "error"
    assert gated.delta()["removed_outside"] == {ELEMENTS: 4}
    for form in ("text", "markdown"):
        assert "outside" in gated("diff", "--format", form).out


def test_a_re_tune_that_happens_to_lack_a_gated_entry_only_warns(project):
    project.write(find_line(key(1), A=1, B=2), "").migration("0001_a", op(solvers="A"))
    project.commit().write(find_line(key(1), B=3))
    outside = project.finding("outside", "--base", "HEAD")
    assert (outside["severity"], outside["migration"]) == ("warning", "0001_a")


@pytest.mark.parametrize(
    ("tamper", "kind", "word"),
    [
        (delete_receipt, "evidence", "missing"),
        (empty_log, "evidence", "after.log.gz"),
        (with_event(evidence=[]), "evidence", "cites"),
        (with_event(policy={"accept": ["emulator"]}), "evidence", "emulator"),
        (with_event(entries=1), "record", "count"),
        (with_event(changes=None, entries=0), "record", "digests"),
        (with_event(kind="adopt"), "record", "adopt"),
        (with_event(kind="revert"), "record", "touched"),
        (with_event(before={"gfx942130.HIP.fdb.txt": "0"}), "record", "input"),
        (delete_record, "record", "missing"),
        (overwrite_record, "record", "edited"),
        (with_record("@@ -", "?? -"), "record", "row"),
        (with_record("# migrator", "#"), "record", "version"),
        (with_record("Default", "Other"), "evidence", "confirms"),
        (
            with_record(" ConvDirectNaiveConvWrw:", " ConvDirectNaiveConvWrw:1"),
            "record",
            "input",
        ),
        (
            with_record("\n ConvAsmImplicitGemmGTCDynamicWrwXdlopsNHWC:wrw", "\n-Other:wrw"),
            "evidence",
            "confirms",
        ),
    ],
    ids=text_id,
)
def test_the_ledger_is_derived_again_not_believed(landed, tamper, kind, word):
    tamper(landed)
    assert word in landed.finding(kind, code=1)["message"]


def test_a_hand_edit_hidden_in_an_applys_digests_is_found(landed):
    landed.write(landed.read().partition("\n")[2])
    find, perf = landed.texts()
    digests = {
        "gfx942130.HIP.fdb.txt": sha256(find.encode()),
        "gfx942130.db.txt": sha256(perf.encode()),
    }
    edit_event(landed, after=digests)
    assert landed.finding_kinds(code=1) == {"record"}


def test_a_gap_between_two_events_is_found(gated, machine):
    gated("adopt", "--all")
    gated.land(machine)
    (path,) = gated.state("ledger/*adopt*")
    edit_json(path, after={})
    assert gated.finding("record", code=1)["migration"] == ELEMENTS


def test_a_ledger_cannot_upgrade_its_evidence(gated, machine):
    gated.accept("emulator")
    gated.verify(machine, "--emulator")
    gated("apply", "--all")

    receipt = gated.state("receipts/*")[0].name
    edit_event(gated, evidence=[{"receipt": receipt, "class": "hardware", "carried": False}])

    assert "hardware" in gated.finding("evidence", code=1)["message"]


def test_a_committed_receipt_may_not_disappear(gated, machine):
    gated.verify(machine.build({}), code=1)
    gated.commit()
    delete_receipt(gated)
    gated("check")
    lost = gated.findings("--base", "HEAD", code=1)
    assert any(f["kind"] == "lost-state" and f["file"].endswith("/receipt.json") for f in lost)


def test_a_lost_record_that_planning_needs_is_a_finding(project, machine):
    project.write(find_line(key(1), A=1, B=1))
    project.migration("0001_a", op(solvers="A"))
    project.land(machine.build({6: "solver == 'A'"}))
    project.migration("0002_b", op("restore", from_="0001_a"))

    delete_record(project)

    assert project.finding("record", code=1)["migration"] == "0001_a"
    assert "/changes/" in project.rejects("plan")


def test_the_change_that_mends_a_corrupt_base_passes(gated):
    texts = gated.planned_texts()
    gated.path().write_bytes(b"BZh9 cut")
    gated.commit()
    gated.write(*texts)
    assert "compared" in gated("check", "--base", "HEAD").err
    assert "HEAD:dbs/gfx942130.HIP.fdb.txt.bz2" in gated.rejects("diff")


def test_annotations_are_written_in_actions(landed, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(landed.root.parent))
    landed.write(*landed.original)

    file = "work/dbs/gfx942130.HIP.fdb.txt.bz2"
    expected = f"::error file={file},title=migrate check%3A gfx942130::drift"
    assert expected in landed("check", code=1).out
    assert landed("check", "--json", code=1).json["findings"]


def test_user_dbs_are_checked_and_left_alone(gated, tmp_path):
    folder = tmp_path / "miopen"
    folder.mkdir()
    find = folder / "gfx942130.HIP.3_6_0_abc.ufdb.txt"
    perf = folder / "gfx942130.HIP.3_6_0_abc.udb.txt"
    tuned_in_system = "256-224-224-3x3-256-224-224-512-1x1-1x1-1x1-0-NCHW-BF16-W"
    lines = [find_line(k, **{WRW: 1}) for k in (key(500, "W"), tuned_in_system, key(501, "W"))]
    find.write_text("".join(lines[:2]))
    perf.write_text(perf_line(key(500, "W"), **{WRW: "Large_Tensor"}) * 2)
    gated.migration("0002_memory", op(when="workspace > memory_bytes"))
    gated.migration("0003_set", op("set", solvers=WRW, workspace=0))

    assert gated.finding_kinds("--user-db", find) == {"duplicate-keys", "undecided"}
    assert gated.finding("undecided", "--user-db", find)["migration"] == "0002_memory"

    find.write_text("".join(lines) + "\0" * 90 + lines[0])
    before = find.read_bytes()
    entry = gated.finding("gated", "--user-db", folder, code=1)
    assert (entry["file"], entry["line"], entry["migration"]) == (str(find), 3, ELEMENTS)
    assert gated.finding("ill-formed", "--user-db", folder, code=1)["line"] == 4
    assert find.read_bytes() == before
    assert len(list(folder.iterdir())) == 2
    assert str(gated.dbs) in gated.rejects("check", "--user-db", gated.dbs)


def test_a_set_does_not_hide_the_rest_of_its_migration_from_a_user_db(project, tmp_path):
    user_db = tmp_path / "gfx942130.HIP.3_6_0_abc.ufdb.txt"
    user_db.write_text(find_line(key(1), A=1, B=2))
    relative = op("set", solvers="B", workspace="workspace + 1")
    project.migration("0001_a", relative, op(solvers="A"), op(when="workspace == 101"))

    (finding,) = project("check", "--user-db", user_db, "--json", code=1).json["findings"]
    assert finding["items"] == [f"A on {key(1)}"]
