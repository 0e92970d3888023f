"""The evidence policy: which classes of receipt count, and whose signatures."""

import shutil
import sys

import pytest

from kit.machine import ELEMENT_GATE
from kit.project import Project


def test_a_simulated_receipt_counts_only_where_it_is_listed(gated):
    (db,) = gated("verify", "--simulate", "--all", "--json").json["dbs"]
    assert "simulated" in db["receipts"][0]["policy_fault"]
    assert gated.refusal_kind() == "policy"
    gated.accept("simulated")
    assert gated.outcomes()[0]["evidence"] == "simulated"


def test_the_simulator_cannot_pass_for_hardware(gated, machine):
    command = f"{sys.executable} -m migrator.sample.simulator --arch gfx942 --cu 304"
    simulator = machine.script("sim", f'exec {command} "$@"')
    gated("verify", "--gtest", simulator)
    assert gated.refusal_kind() == "policy"
    assert gated.history()["receipts"][0]["class"] == "simulated"


@pytest.mark.parametrize("sign", ["flag", "preload", "variable", "launcher", "device name", "log"])
def test_an_emulator_is_refused_by_default_and_never_shown_as_hardware(
    gated, machine, monkeypatch, sign
):
    machine.become("gfx942130", name="AMD Instinct MI300X")
    arguments = []
    match sign:
        case "flag":
            arguments = ["--emulator"]
        case "preload":
            monkeypatch.setenv("LD_PRELOAD", "/nowhere/librocjitsu.so")
        case "variable":
            monkeypatch.setenv("ROCJITSU_INVOCATION_DIR", "/nowhere/librocjitsu.so")
        case "launcher":
            machine.script("rocjitsu", 'shift 3; exec "$@"')
            arguments = ["--launcher", "rocjitsu --config x.json --"]
        case "device name":
            machine.become("gfx942130", name="rocjitsu gfx942")
        case "log":
            machine.build(print="rocjitsu: ready")

    gated.verify(machine, *arguments)
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    assert gated.refusal_kind() == "policy"

    gated.configure('[db.gfx942130]\naccept = ["hardware", "emulator"]')
    gated.commit()
    for command in ("apply --all", "status", "history", "diff", "diff --format markdown"):
        shown = gated(*command.split()).out
        assert "emulator" in shown
        assert "hardware" not in shown


def test_an_emulator_that_declares_4_cus_is_refused(gated, machine):
    gated.accept("emulator")
    gated.verify(machine.become("gfx942130", cu=4), "--emulator", code=1)
    assert gated.refusal_kind() == "wrong-device"


def test_a_pin_refuses_the_wrong_or_an_unknown_toolchain(gated, machine):
    gated.configure('[evidence]\ntoolchain = { rocm = "10.1.*", compiler = "22.*" }')
    gated.verify(machine)
    assert gated.refusal_kind() == "policy"
    assert "10.1.*" in gated.reason()
    machine.install_rocm("10.1.0", "21.0.0git")
    gated.verify(machine)
    assert gated.refusal_kind() == "policy"
    assert "21.0.0git" in gated.reason()
    machine.install_rocm("10.1.0", "22.0.0git")
    gated.land(machine)
    assert gated.status()["state"] == "applied"


def test_tightening_the_policy_spares_what_was_applied_but_not_what_a_pr_adds(gated, machine):
    gated.accept("emulator")
    gated.commit()
    gated.verify(machine, "--emulator")
    gated("apply", "--all")

    gated.accept("hardware")
    assert "evidence" in gated.finding_kinds("--base", "HEAD", code=1)
    gated.commit()
    gated("check", "--base", "HEAD", "--strict")


def test_three_machines_verify_in_their_own_clones_and_their_receipts_merge(
    gated, machine, tmp_path
):
    three = ["gfx942130", "gfx950100", "gfx120140"]
    gated.add_sample(*three, "gfx942e4", "gfx120020")
    gated.commit()
    assert len(gated("fleet", "--json").json["include"]) == 5

    for db in three:
        gated.git("clone", "-q", ".", tmp_path / db)
        clone = Project(tmp_path / db)
        clone.verify(machine.become(db).build({8: ELEMENT_GATE}))
        clone.commit()
    for db in three:
        gated.git("pull", "-q", "--no-rebase", "--no-edit", tmp_path / db)
        shutil.rmtree(tmp_path / db)

    dbs = gated("apply", "--all", "--json", code=3).json["dbs"]

    results = {db["db"]: db["outcomes"][0]["result"] for db in dbs}
    waiting = ["gfx120020", "gfx942e4"]
    assert results == dict.fromkeys(three, "applied") | dict.fromkeys(waiting, "refused")
    jobs = gated("fleet", "--json").json["include"]
    assert [job["db"] for job in jobs] == waiting
