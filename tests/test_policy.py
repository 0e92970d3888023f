"""The evidence policy: which classes of receipt count, and whose signatures."""

import shutil
import subprocess
import sys

import pytest

from kit.machine import ELEMENT_GATE
from kit.needs import tool
from kit.project import Project


def test_a_simulated_receipt_counts_only_where_it_is_listed(gated):
    assert "apply will refuse it" in gated("verify", "--simulate", "--all").out
    assert "it is simulated evidence, and the policy accepts only hardware" in gated.refusal()
    gated.accept("simulated")
    assert "simulated evidence" in gated("apply", "--all").out


def test_the_simulator_cannot_pass_for_hardware(gated, machine):
    command = f"{sys.executable} -m migrator.sample.simulator --arch gfx942 --cu 304"
    simulator = machine.script("sim", f'exec {command} "$@"')
    gated("verify", "--gtest", simulator)
    assert "simulated evidence" in gated.refusal()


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
    assert "it is emulator evidence" in gated.refusal()

    gated.commit()
    gated.configure('[db.gfx942130]\naccept = ["hardware", "emulator"]')
    for command in ("apply --all", "status", "history", "diff", "diff --format markdown"):
        shown = gated(*command.split()).out
        assert "emulator" in shown
        assert "hardware" not in shown


def test_an_emulator_that_declares_4_cus_is_refused(gated, machine):
    gated.accept("emulator")
    gated.verify(machine.become("gfx942130", cu=4), "--emulator", code=1)
    assert "with 4 CUs" in gated.refusal()


@pytest.fixture
def keys(tmp_path, gated):
    """A folder of three keys. Two are among the signers, each for some DBs."""
    keygen = [tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", ""]
    for name in ("lab", "mi350", "stranger"):
        subprocess.run([*keygen, "-f", tmp_path / name], check=True)

    rows = []
    for name, dbs in (("lab", "gfx942*"), ("mi350", "gfx950100")):
        public_key = (tmp_path / f"{name}.pub").read_text()
        rows.append(f'{name} namespaces="{dbs}" {public_key}')
    (gated.root / "allowed_signers").write_text("".join(rows))
    gated.configure('[evidence]\nsigners = "allowed_signers"')
    return tmp_path


@pytest.mark.parametrize(
    ("signer", "cause"),
    [
        (None, "it is unsigned"),
        ("stranger", "not among the signers"),
        ("mi350", "not valid for gfx942130"),
    ],
)
def test_once_signers_are_set_only_their_receipts_count(gated, machine, keys, signer, cause):
    flags = ["--sign", keys / signer] if signer else []
    gated.verify(machine, *flags)
    assert cause in gated.refusal()


def test_a_signed_receipt_counts_and_outlives_its_key(gated, machine, keys):
    signers = gated.root / "allowed_signers"
    dated = signers.read_text().replace("namespaces", 'valid-after="20200101",namespaces')
    signers.write_text(dated)
    gated.verify(machine, "--sign", keys / "lab")
    gated("apply", "--all")
    gated.commit()

    signers.write_text("")
    gated("check", "--base", "HEAD")

    gated.state("receipts/*/*.sig")[0].unlink()
    assert "unsigned" in gated("check", code=1).text


def test_a_bad_key_shows_before_the_test_runs(gated, machine, keys):
    error = gated.rejects("verify", "--gtest", machine.gtest, "--sign", keys / "none")
    assert "cannot sign with it" in error
    assert not machine.calls


def test_tightening_the_policy_spares_what_was_applied_but_not_what_a_pr_adds(gated, machine):
    gated.accept("emulator")
    gated.commit()
    gated.verify(machine, "--emulator")
    gated("apply", "--all")

    gated.accept("hardware")
    assert "the policy accepts only hardware" in gated("check", "--base", "HEAD", code=1).text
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
