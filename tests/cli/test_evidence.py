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
    ("build", "kind", "word"),
    [
        ({"mode": "skip"}, "no-test", "skipped"),
        ({"mode": "empty"}, "bad-run", "no test"),
        ({"mode": "crash"}, "bad-run", "139"),
        ({"after_mode": "crash"}, "bad-run", "after"),
        ({"after_mode": "skip"}, "bad-run", "after"),
        ({"mode": "edit"}, "bad-run", "changed"),
        ({"mode": "exit 0"}, "bad-run", "contradicts"),
        (
            {"print": "Warning [CheckFDBEntry] ..., Removing entry from fdb, pdb and updb"},
            "bad-run",
            "clean",
        ),
        ({"reads": "/opt/rocm/share/miopen/db/gfx942130.HIP.fdb.txt"}, "bad-run", "staged"),
        ({"parameter": '("gfx942", 228)'}, "bad-run", "228"),
        ({"print": "Handle CU count: 4 Parameter Value: 0"}, "bad-run", "multiprocessors"),
        ({"rules": {}}, "not-needed", "lacks"),
        ({"rules": {12: ELEMENT_GATE}}, "not-needed", "lacks"),
        (
            {"rules": {8: f"{ELEMENT_GATE} and n != 141"}},
            "not-needed",
            key(141, "W"),
        ),
        ({"rules": {8: "'Group' in solver"}}, "unsound-build", "implausible"),
        ({"rules": {8: ELEMENT_GATE, 0: "n == 70"}}, "bad-run", "unknown"),
        (
            {"rules": {8: ELEMENT_GATE, 6: f"{AFTER} and n == 141 and 'Naive' in solver"}},
            "fails-afterwards",
            "Naive",
        ),
        (
            {"rules": {8: ELEMENT_GATE, 7: f"{AFTER} and '511' in key and 'Group' in solver"}},
            "fails-afterwards",
            "511",
        ),
        ({"unknown": ["GemmFwdRest"]}, "bad-run", "GemmFwdRest"),
    ],
    ids=text_id,
)
def test_a_run_that_proves_nothing_leaves_apply_refusing(gated, machine, build, kind, word):
    assert word in gated.verify(machine.build(**build), code=1).text
    assert gated.refusal_kind() == kind
    assert word in gated.reason()
    assert len(gated.state("receipts/*")) == 1


def test_a_time_out_is_no_evidence(gated, machine):
    gated.verify(machine.build(mode="hang"), "--timeout", "0.3", code=1)
    assert gated.refusal_kind() == "bad-run"
    assert "timed" in gated.reason()


@pytest.mark.parametrize("selection", [[], ["--db", "gfx942130"]])
def test_an_80_cu_gfx942_cannot_speak_for_304(gated, machine, selection):
    gated.verify(machine.become("gfx942130", cu=80), *selection, code=1)
    assert gated.refusal_kind() == "wrong-device"
    assert {"80", "304"} <= set(gated.reason().split())


def test_a_sibling_arch_never_counts(gated, machine):
    gated.add_sample("gfx120020", "gfx120140")
    gated.db = "gfx120020"
    gated.verify(machine.become("gfx120140"))
    assert gated.refusal_kind() == "no-evidence"

    shutil.copytree(gated.dbs / "state/gfx120140", gated.dbs / "state/gfx120020")
    assert gated.refusal_kind() == "wrong-device"
    assert "gfx120140" in gated.reason()

    gated.verify(machine, "--arch", "gfx1200", code=1)
    assert gated.refusal_kind() == "wrong-device"
    assert "gfx1201" in gated.reason().split()


@pytest.mark.parametrize(
    "name", ["MIOPEN_DEVICE_ARCH", "MIOPEN_DEVICE_CU", "HSA_OVERRIDE_GFX_VERSION"]
)
def test_a_spoofed_device_is_refused(gated, machine, monkeypatch, name):
    monkeypatch.setenv(name, "gfx942")
    gated.verify(machine, code=1)
    assert gated.refusal_kind() == "wrong-device"
    assert name in gated.reason()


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
    assert gated.refusal_kind() == "not-covered"


def test_the_plausibility_bound_is_a_setting(gated, machine):
    gated.verify(machine.build({8: f"solver == '{WRW}' and n > 100 or {ELEMENT_GATE}"}), code=1)
    assert gated.refusal_kind() == "unsound-build"
    gated.configure("[evidence]\nmax_failing_percent = 50")
    assert gated.outcomes()[0]["result"] == "applied"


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
    assert gated.refusal_kind() == "not-covered"

    gated.write(find + find_line(key(500, "W"), **{WRW: 1}), perf)
    assert gated.refusal_kind() == "not-covered"
    assert key(500, "W") in gated.reason()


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
    assert gated.refusal_kind() == "unusable-receipt"
    (error,) = gated.history()["damaged_receipts"].values()
    assert name in error
    assert "damaged" in gated("history").out
    assert gated.finding("receipt")["severity"] == "warning"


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
    assert receipt["unmatched"][WRW] == gated.read().count(f"{WRW}:")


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
    assert project.refusal_kind() == "fails-afterwards"


def test_what_the_test_never_examines_stays_and_does_not_hold_back_the_rest(project, machine):
    project.write(find_line(key(1), A=1, ConvMlirIgemmFwd=2, K=3))
    project.migration("0001_a", op(when="solver != 'K'"))
    opencl = project.dbs / "gfx942130.OpenCL.fdb.txt"
    opencl.write_text(find_line(key(1), A=1))
    assert (project.status()["entries"], project.status()["unverifiable"]) == (1, 2)

    applied = project.land(machine.build({6: "solver == 'A'"}))

    assert "unverifiable" in applied.text
    assert project.read() == find_line(key(1), ConvMlirIgemmFwd=2, K=3)
    assert opencl.read_text() == find_line(key(1), A=1)
    assert project.status()["state"] == "unverifiable"
    project("apply", "--all")
    project("check", "--strict")


@pytest.mark.parametrize(
    ("db", "line", "cause"),
    [
        ("gfx942130", find_line(key(1), ConvMlirIgemmFwd=1), "MLIR"),
        ("gfx1030_36", f"{key(1)}={ALGORITHM}:A,1,0,x,y\n", "legacy"),
        ("gfx906_60", find_line(key(1), A=1), "parameter"),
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
        assert "numerics" in text


def test_fail_then_pass_on_the_same_input_is_a_conflict_until_one_is_retracted(gated, machine):
    gated.verify(machine)
    (good,) = gated.state("receipts/*")
    machine.become("gfx942130", name="Other GPU").build({})
    assert "conflict" in gated.verify(machine, code=1).out

    (bad,) = set(gated.state("receipts/*")) - {good}
    assert gated.refusal_kind() == "conflict"
    for name in (good.name, bad.name, "ConvHipImplicitGemm3DGroupWrwXdlops", "Other GPU"):
        assert name in gated.reason()
    assert gated.status()["needs"] == "retract"

    gated("retract", bad / "receipt.json", "--reason", "stale CK library")
    gated("retract", bad.name, "--reason", "again")

    gated("apply", "--all")
    assert bad.exists()
    assert [event["kind"] for event in gated.history()["events"]] == ["retract", "apply"]


def test_runs_of_different_toolchains_do_not_conflict(gated, machine):
    gated.verify(machine)
    machine.build({})
    machine.install_rocm("9.0.0", "20")
    gated.verify(machine, code=1)
    assert gated.outcomes()[0]["result"] == "applied"


def test_a_retracted_receipt_supports_nothing(gated, machine):
    gated.land(machine)
    (receipt,) = gated.state("receipts/*")
    assert "nothing" in gated.rejects("retract", "nothing", "--reason", "x")
    assert "reason" in gated.rejects("retract", receipt.name, "--reason", "")

    retraction = gated("retract", receipt.name, "--reason", "wrong build")
    assert ELEMENTS in retraction.text
    assert gated.finding_kinds(code=1) == {"evidence"}

    gated("revert", ELEMENTS, "--all")
    gated("check")
    assert gated.refusal_kind() == "unusable-receipt"
    assert "wrong build" in gated.reason()
