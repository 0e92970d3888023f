import json
import shutil

import pytest

from kit.project import ELEMENTS, WRW, find_line, key, op, perf_line
from migrator.support.reading import sha256


@pytest.fixture
def landed(gated, machine):
    gated.original = gated.texts()
    gated.commit().land(machine)
    return gated.commit()


def edit_event(project, **fields):
    (path,) = project.state("ledger/*apply*")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def forge_record(project, old, new):
    (path,) = project.state("changes/*")
    path.write_text(path.read_text().replace(old, new))
    edit_event(project, changes=sha256(path.read_bytes()))


def test_pending_work_is_a_warning_and_fails_only_when_strict(gated):
    assert f"warning: gfx942130: {ELEMENTS} is pending, 4 entries" in gated("check").out
    assert gated("check", "--strict", "--json", code=1).json["passed"] is False


def test_a_refresh_that_brings_gated_entries_back_fails_until_they_are_cleaned(landed):
    cleaned = landed.texts()
    landed.write(*landed.original)
    report = landed("check", "--base", "HEAD", code=1).out
    assert "drift" in report
    assert f"    {WRW} on {key(141, 'W')}\n" in report
    landed("adopt", "--all")
    assert "regressed" in landed("check", "--base", "HEAD", code=1).out
    landed("apply", "--all")
    assert landed.texts() == cleaned
    landed("check", "--base", "HEAD", "--strict")


def test_a_problem_in_the_base_does_not_fail_an_unrelated_change_but_a_worse_one_fails(landed):
    landed.write(*landed.original).commit()
    (landed.root / "notes.txt").write_text("unrelated")
    assert "2 pre-existing problems" in landed("check", "--base", "HEAD").out
    landed("check", code=1)
    landed.write(landed.read() + find_line(key(500, "W"), **{WRW: 1}))("adopt", "--all")
    assert "5 entries again" in landed("check", "--base", "HEAD", code=1).out


def test_a_new_db_that_brings_gated_entries_fails(landed):
    landed.write(find_line(key(1, "W"), **{WRW: 1}), db="gfx950100")("check", "--base", "HEAD")
    landed.add_sample("gfx950100")("check")
    assert (
        "the new file gfx950100.HIP.fdb.txt brings 4 entries"
        in landed("check", "--base", "HEAD", code=1).text
    )


@pytest.mark.parametrize("has_ledger", [False, True])
def test_copying_in_the_output_of_plan_fails(gated, has_ledger):
    if has_ledger:
        gated("adopt", "--all")
    gated.commit().write(*gated.planned_texts())
    assert gated.status()["removed_outside"] == (4 if has_ledger else 0)
    gated("adopt", "--all")
    gated("apply", "--all")
    assert ("4 entries removed outside the tool" in gated("status").text) == has_ledger
    assert (
        "4 gated entries removed outside the tool" in gated("check", "--base", "HEAD", code=1).text
    )
    for form in ("text", "markdown"):
        assert "removed outside the tool" in gated("diff", "--format", form).out


def test_a_refresh_that_happens_to_lack_gated_entries_only_warns(gated):
    find, perf = gated.commit().planned_texts()
    gated.write(find + find_line(key(9), A=1), perf)
    assert (
        "warning: gfx942130: 0001_ck_wrw_element_count: 4 gated"
        in gated("check", "--base", "HEAD").out
    )


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda p: shutil.rmtree(p.state("receipts/*")[0]), "lacks valid evidence: receipt"),
        (lambda p: p.state("receipts/*/after.log")[0].write_text(""), "after.log: it was edited"),
        (lambda p: edit_event(p, evidence=[]), "cites no receipt"),
        (lambda p: edit_event(p, policy={"accept": ["emulator"]}), "accepts only emulator"),
        (lambda p: edit_event(p, entries=1), "count contradicts"),
        (lambda p: edit_event(p, changes=None, entries=0), "digests contradict"),
        (lambda p: edit_event(p, kind="adopt"), "cannot record changes"),
        (lambda p: edit_event(p, kind="revert"), "never touched"),
        (lambda p: edit_event(p, before={"gfx942130.HIP.fdb.txt": "0"}), "not its recorded input"),
        (lambda p: p.state("changes/*")[0].unlink(), "it is missing"),
        (lambda p: p.state("changes/*")[0].write_text("x"), "edited or truncated"),
        (lambda p: forge_record(p, "@@ -", "?? -"), "unexpected row"),
        (lambda p: forge_record(p, "# migrator", "#"), "no format version"),
        (lambda p: forge_record(p, "Default", "Other"), "no receipt confirms 4 entries"),
        (
            lambda p: forge_record(p, " ConvDirectNaiveConvWrw:", " ConvDirectNaiveConvWrw:1"),
            "not its recorded input",
        ),
        (
            lambda p: forge_record(
                p, "\n ConvAsmImplicitGemmGTCDynamicWrwXdlopsNHWC:wrw", "\n-Other:wrw"
            ),
            "belong to none",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_ledger_is_derived_again_not_believed(landed, tamper, message):
    tamper(landed)
    assert message in landed("check", code=1).text


def test_a_hand_edit_hidden_in_an_applys_digests_is_found(landed):
    landed.write(landed.read().partition("\n")[2])
    names = ("gfx942130.HIP.fdb.txt", "gfx942130.db.txt")
    edit_event(
        landed,
        after={
            name: sha256(text.encode()) for name, text in zip(names, landed.texts(), strict=True)
        },
    )
    assert "not its recorded input plus its recorded changes" in landed("check", code=1).text


def test_a_gap_between_two_events_is_found(gated, machine):
    gated("adopt", "--all")
    gated.land(machine)
    (path,) = gated.state("ledger/*adopt*")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"after": {}}))
    assert "starts from other files" in gated("check", code=1).text


def test_a_ledger_cannot_upgrade_its_evidence(gated, machine):
    gated.accept("emulator")
    gated.verify(machine, "--emulator")
    gated("apply", "--all")
    edit_event(
        gated,
        evidence=[
            {"receipt": gated.state("receipts/*")[0].name, "class": "hardware", "carried": False}
        ],
    )
    assert "claims hardware evidence, but its receipts are emulator" in gated("check", code=1).text


def test_a_committed_receipt_may_not_disappear(gated, machine):
    gated.verify(machine.build({}), code=1)
    shutil.rmtree(gated.commit().state("receipts/*")[0])
    gated("check")
    assert "receipt.json has disappeared" in gated("check", "--base", "HEAD", code=1).text


def test_a_lost_record_that_planning_needs_is_a_finding(project, machine):
    project.write(find_line(key(1), A=1, B=1)).migration("0001_a", op(solvers="A"))
    project.land(machine.build({6: "solver == 'A'"}))
    project.migration("0002_b", op("restore", from_="0001_a"))
    project.state("changes/*")[0].unlink()
    assert "it is missing" in project("check", code=1).text
    assert "Restore it from git" in project.rejects("plan")


def test_the_change_that_mends_a_corrupt_base_passes(gated):
    texts = gated.texts()
    gated.path().write_bytes(b"BZh9 cut")
    gated.commit().write(*texts)
    assert "base cannot be compared" in gated("check", "--base", "HEAD").err
    assert "HEAD:dbs/gfx942130.HIP.fdb.txt.bz2" in gated.rejects("diff")


def test_annotations_are_written_in_actions(landed, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(landed.root.parent))
    landed.write(*landed.original)
    expected = (
        "::error file=work/dbs/gfx942130.HIP.fdb.txt.bz2,title=migrate check%3A gfx942130::drift"
    )
    assert expected in landed("check", code=1).out
    assert landed("check", "--json", code=1).json["findings"]


def test_user_dbs_are_checked_and_left_alone(gated, tmp_path):
    (folder := tmp_path / "miopen").mkdir()
    find, perf = (folder / f"gfx942130.HIP.3_6_0_abc.{kind}.txt" for kind in ("ufdb", "udb"))
    tuned_in_system = "256-224-224-3x3-256-224-224-512-1x1-1x1-1x1-0-NCHW-BF16-W"
    lines = [find_line(k, **{WRW: 1}) for k in (key(500, "W"), tuned_in_system, key(501, "W"))]
    find.write_text("".join(lines[:2]))
    perf.write_text(perf_line(key(500, "W"), **{WRW: "Large_Tensor"}) * 2)
    gated.migration("0002_memory", op(when="workspace > memory_bytes"))
    gated.migration("0003_set", op("set", solvers=WRW, workspace=0))
    report = gated("check", "--user-db", find).text
    assert "1 key on more than one line" in report
    assert "0002_memory is undecided" in report

    find.write_text("".join(lines) + "\0" * 90 + lines[0])
    before = find.read_bytes()
    report = gated("check", "--user-db", folder, code=1).text
    assert f"{find}:3: 1 entry gated by {ELEMENTS}" in report
    assert f"{find}:4: 1 ill-formed line" in report
    assert (find.read_bytes(), len(list(folder.iterdir()))) == (before, 2)
    assert "no user DB" in gated.rejects("check", "--user-db", gated.dbs)


def test_a_set_does_not_hide_the_rest_of_its_migration_from_a_user_db(project, tmp_path):
    user_db = tmp_path / "gfx942130.HIP.3_6_0_abc.ufdb.txt"
    user_db.write_text(find_line(key(1), A=1, B=2))
    relative = op("set", solvers="B", workspace="workspace + 1")
    project.migration("0001_a", relative, op(solvers="A"), op(when="workspace == 101"))
    (finding,) = project("check", "--user-db", user_db, "--json", code=1).json["findings"]
    assert finding["items"] == [f"A on {key(1)}"]
