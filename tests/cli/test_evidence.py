"""The rules by which a DBSync run confirms a migration, and every way in which it must not."""

import gzip
import json
import shutil

import pytest

from kit.machine import ELEMENT_GATE
from kit.project import ALGORITHM, ELEMENTS, WRW, find_line, key, op, perf_line
from kit.tables import text_id

AFTER = "stage.startswith('after')"


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        ({"mode": "skip"}, "skipped every test"),
        ({"mode": "empty"}, "ran no test"),
        ({"mode": "crash"}, "before the change crashed (exit code 139)"),
        ({"after_mode": "crash"}, "after the change crashed"),
        ({"after_mode": "skip"}, "after the change skipped"),
        ({"mode": "edit"}, "changed the staged files"),
        ({"mode": "exit 0"}, "contradicts its report"),
        (
            {"print": "Warning [CheckFDBEntry] ..., Removing entry from fdb, pdb and updb"},
            "clean mode",
        ),
        ({"reads": "/opt/rocm/share/miopen/db/gfx942130.HIP.fdb.txt"}, "not the staged file"),
        ({"parameter": '("gfx942", 228)'}, "ran the test for (gfx942, 228)"),
        ({"print": "Handle CU count: 4 Parameter Value: 0"}, "saw 4 multiprocessors"),
        ({"rules": {}}, "the build lacks this gate"),
        ({"rules": {12: ELEMENT_GATE}}, "the build lacks this gate"),
        (
            {"rules": {8: f"{ELEMENT_GATE} and n != 141"}},
            "changes more than the test flagged: 1 entry did not fail",
        ),
        ({"rules": {8: "'Group' in solver"}}, "implausible"),
        ({"rules": {8: ELEMENT_GATE, 0: "n == 70"}}, "unknown kind of failure"),
        (
            {"rules": {8: ELEMENT_GATE, 6: f"{AFTER} and n == 141 and 'Naive' in solver"}},
            "fails afterwards that passed before",
        ),
        (
            {"rules": {8: ELEMENT_GATE, 7: f"{AFTER} and '511' in key and 'Group' in solver"}},
            "no perf entry",
        ),
        ({"unknown": ["GemmFwdRest"]}, "crashed on the unknown solver GemmFwdRest"),
    ],
    ids=text_id,
)
def test_a_run_that_proves_nothing_leaves_apply_refusing(gated, machine, build, cause):
    assert cause in gated.verify(machine.build(**build), code=1).text
    assert cause in gated.refusal()
    assert len(gated.state("receipts/*")) == 1


def test_a_time_out_is_no_evidence(gated, machine):
    gated.verify(machine.build(mode="hang"), "--timeout", "0.3", code=1)
    assert "timed out" in gated.refusal()


@pytest.mark.parametrize("selection", [[], ["--db", "gfx942130"]])
def test_an_80_cu_gfx942_cannot_speak_for_304(gated, machine, selection):
    gated.verify(machine.become("gfx942130", cu=80), *selection, code=1)
    cause = "the device was a gfx942 with 80 CUs, but gfx942130 needs a gfx942 with 304 CUs"
    assert cause in gated.refusal()


def test_a_sibling_arch_never_counts(gated, machine):
    gated.add_sample("gfx120020", "gfx120140")
    gated.db = "gfx120020"
    gated.verify(machine.become("gfx120140"))
    assert "no evidence from a gfx1200 with 32 CUs" in gated.refusal()

    shutil.copytree(gated.dbs / "state/gfx120140", gated.dbs / "state/gfx120020")
    assert "it was made for gfx120140" in gated.refusal()

    gated.verify(machine, "--arch", "gfx1200", code=1)
    assert "the device was a gfx1201" in gated.refusal()


@pytest.mark.parametrize(
    "name", ["MIOPEN_DEVICE_ARCH", "MIOPEN_DEVICE_CU", "HSA_OVERRIDE_GFX_VERSION"]
)
def test_a_spoofed_device_is_refused(gated, machine, monkeypatch, name):
    monkeypatch.setenv(name, "gfx942")
    gated.verify(machine, code=1)
    assert f"{name} spoofed the device" in gated.refusal()


@pytest.mark.parametrize(
    "launcher", [[], ["--launcher", "env MIOPEN_DBSYNC_CLEAN=1 MIOPEN_DEBUG_CONV_GEMM=0"]]
)
def test_clean_mode_and_debug_switches_never_reach_the_test(gated, machine, monkeypatch, launcher):
    for name in ("MIOPEN_DBSYNC_CLEAN", "MIOPEN_DEBUG_CONV_DIRECT", "GTEST_TOTAL_SHARDS"):
        monkeypatch.setenv(name, "1")

    gated.verify(machine, *launcher)

    names = set()
    for call in machine.calls:
        names.update(call["environment"])
    settings = {name for name in names if name.startswith(("MIOPEN", "GTEST"))}
    assert settings == {"MIOPEN_SYSTEM_DB_PATH", "MIOPEN_USER_DB_PATH"}


def test_a_changed_meaning_voids_the_evidence(gated, machine):
    gated.verify(machine)
    path = gated.root / "migrations" / f"{ELEMENTS}.toml"
    path.write_text(path.read_text().replace("> INT_MAX and", "> INT_MAX + 0 and"))
    assert "meaning has changed since it was verified" in gated.refusal()


def test_the_plausibility_bound_is_a_setting(gated, machine):
    gated.verify(machine.build({8: f"solver == '{WRW}' and n > 100 or {ELEMENT_GATE}"}), code=1)
    gated.configure("[evidence]\nmax_failing_percent = 50")
    gated("apply", "--all")


def test_a_run_with_only_split_k_failures_confirms_nothing_for_the_size_gate(project, machine):
    project.add_sample("gfx120140").add_shipped("0002", "0004")
    project.db = "gfx120140"
    rule = "solver.endswith('GemmGroupBwdXdlops') and config[-2:] in ('+2', '+4', '+8')"
    machine.become("gfx120140").build({8: rule})

    project.verify(machine, code=1)

    assert project.status("0002")["state"] == "pending"
    assert project.status("0004")["state"] == "verified"


def test_evidence_is_carried_over_new_times_but_not_new_configs_or_entries(gated, machine):
    find, perf = gated.texts()
    gated.verify(machine)

    gated.write(find.replace(f"{WRW}:", f"{WRW}:1"))
    assert gated.status()["state"] == "verified"
    assert gated.status()["carried"] is True

    gated.write(perf=perf.replace("Default", "Retuned"))
    assert "no receipt confirms 4 entries" in gated.refusal()

    gated.write(find + find_line(key(500, "W"), **{WRW: 1}), perf)
    cause = "1 entry that it now matches, new or with a changed config"
    assert f"{cause}, such as {WRW} on {key(500, 'W')}" in gated.refusal()


def delete(path):
    path.unlink()


def truncate(path):
    path.write_bytes(path.read_bytes()[:-20])


def edit(path):
    if path.suffix == ".gz":
        text = gzip.decompress(path.read_bytes())
        path.write_bytes(gzip.compress(text.replace(b"gfx942", b"gfx943", 1)))
    else:
        path.write_bytes(path.read_bytes().replace(b"gfx942", b"gfx943", 1))


@pytest.mark.parametrize(
    "name", ["receipt.json", "before.log.gz", "before.json.gz", "after.log.gz", "entries.jsonl.gz"]
)
@pytest.mark.parametrize("damage", [delete, truncate, edit], ids=["missing", "truncated", "edited"])
def test_a_damaged_receipt_never_counts(gated, machine, name, damage):
    gated.verify(machine)
    damage(gated.state(f"receipts/*/{name}")[0])
    assert f"does not count: {name}" in gated.refusal()
    assert "damaged" in gated("history").out
    assert "does not count" in gated("check").out


def test_a_receipt_is_an_in_toto_statement_that_binds_what_was_tested(gated, machine):
    machine.install_rocm("10.1.0", "22.0.0git")
    before = gated.digests()
    gated.land(machine)

    statement = json.loads(gated.state("receipts/*/receipt.json")[0].read_text())
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    subjects = [subject["digest"]["sha256"] for subject in statement["subject"]]
    assert tuple(digest[:16] for digest in subjects) == before

    receipt = statement["predicate"]
    trial = receipt["trials"][0]
    staged = trial["run"]["staged"].values()
    assert tuple(digest[:16] for digest in staged) == gated.digests()
    configs = [config for *_, config in gated.claimed()]
    assert len(configs) == trial["claims"][0]["count"] == 4
    assert all(config.startswith("DeviceGrouped") for config in configs)
    assert receipt["device"]["cu"] == 304
    assert receipt["toolchain"]["rocm"] == "10.1.0"
    assert receipt["unmatched"][WRW] > 100


@pytest.mark.parametrize("mode", ["crash on it", "survive"])
def test_removed_and_renamed_solvers_are_verifiable(project, machine, mode):
    find = find_line(key(1), A=1, B=2, K=3) + find_line(key(2), Old=1, C=2, K=3)
    project.write(find, perf_line(key(2), Old="x"))
    project.migration("0001_gone", op(solvers=["A", "B"]))
    project.migration("0002_renamed", op("rename", solvers="Old", to="New"))
    project.migration("0003_other", op(solvers="C"))

    project.land(machine.build({6: "solver == 'C'"}, unknown=["A", "B", "Old"], mode=mode))

    assert project.read() == find_line(key(1), K=3) + find_line(key(2), New=1, K=3)
    assert project.read("db") == perf_line(key(2), New="x")


def test_an_unknown_solver_stands_for_its_entries_even_if_no_run_before_completes(project, machine):
    project.write(find_line(key(1), A=1, K=3))
    project.migration("0001_gone", op(solvers="A"))
    project.land(machine.build({}, unknown=["A"], mode="crash", after_mode=None))
    assert project.read() == find_line(key(1), K=3)


@pytest.mark.parametrize(
    "build",
    [{"rules": {6: "solver in ('A', 'Z')"}}, {"rules": {6: "solver == 'A'"}, "unknown": ["Z"]}],
)
def test_a_renamed_entry_must_pass_afterwards(project, machine, build):
    project.write(find_line(key(1), A=1, K=2))
    project.migration("0001_a", op("rename", solvers="A", to="Z"))
    project.verify(machine.build(**build), code=1)
    assert "an entry that it writes fails afterwards" in project.refusal()


def test_what_the_test_never_examines_stays_and_does_not_hold_back_the_rest(project, machine):
    project.write(find_line(key(1), A=1, ConvMlirIgemmFwd=2, K=3))
    project.migration("0001_a", op(when="solver != 'K'"))
    opencl = project.dbs / "gfx942130.OpenCL.fdb.txt"
    opencl.write_text(find_line(key(1), A=1))
    assert "2 more entries unverifiable" in project("status").text

    applied = project.land(machine.build({6: "solver == 'A'"}))

    assert "2 entries unverifiable" in applied.text
    assert project.read() == find_line(key(1), ConvMlirIgemmFwd=2, K=3)
    assert opencl.read_text() == find_line(key(1), A=1)
    assert project.status()["state"] == "unverifiable"
    project("apply", "--all")
    project("check", "--strict")


@pytest.mark.parametrize(
    ("db", "line", "cause"),
    [
        ("gfx942130", find_line(key(1), ConvMlirIgemmFwd=1), "skips MLIR"),
        ("gfx1030_36", f"{key(1)}={ALGORITHM}:A,1,0,x,y\n", "legacy values"),
        ("gfx906_60", find_line(key(1), A=1), "no test parameter for gfx906"),
    ],
    ids=["MLIR", "legacy", "no parameter"],
)
def test_status_and_verify_name_the_route_where_dbsync_cannot_confirm(
    project, machine, db, line, cause
):
    project.db = db
    project.write(line)
    project.migration("0001_a", op(when="n == 1"))
    machine.become(db).build(mode="skip")

    verified = project.verify(machine, code=None).text

    assert project.status()["state"] == "unverifiable"
    for text in (verified, project.status()["reason"], project.refusal()):
        assert cause in text
        assert 'evidence = "numerics"' in text


def test_fail_then_pass_on_the_same_input_is_a_conflict_until_one_is_retracted(gated, machine):
    gated.verify(machine)
    (good,) = gated.state("receipts/*")
    machine.become("gfx942130", name="Other GPU").build({})
    assert "conflict" in gated.verify(machine, code=1).out

    (bad,) = set(gated.state("receipts/*")) - {good}
    refusal = gated.refusal()
    assert f"receipts {good.name} and {bad.name} disagree" in refusal
    assert f"only {good.name} has ConvHipImplicitGemm3DGroupWrwXdlops on" in refusal
    assert "device (Mock GPU / Other GPU)" in refusal
    assert "Next: migrate retract" in gated("status").out

    gated("retract", bad / "receipt.json", "--reason", "stale CK library")
    gated("retract", bad.name, "--reason", "again")

    gated("apply", "--all")
    assert bad.exists()
    assert gated("history").text.count("retract ") == 1


def test_runs_of_different_toolchains_do_not_conflict(gated, machine):
    gated.verify(machine)
    machine.build({})
    machine.install_rocm("9.0.0", "20")
    gated.verify(machine, code=1)
    gated("apply", "--all")


def test_a_retracted_receipt_supports_nothing(gated, machine):
    gated.land(machine)
    (receipt,) = gated.state("receipts/*")
    assert "there is no receipt" in gated.rejects("retract", "nothing", "--reason", "x")
    assert "needs a reason" in gated.rejects("retract", receipt.name, "--reason", "")

    retraction = gated("retract", receipt.name, "--reason", "wrong build")
    assert f"{ELEMENTS} rests on it" in retraction.text
    assert "was retracted" in gated("check", code=1).text

    gated("revert", ELEMENTS, "--all")
    gated("check")
    assert "was retracted: wrong build" in gated.refusal()
