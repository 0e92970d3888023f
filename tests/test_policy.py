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
    simulator = machine.script(
        "sim", f'exec {sys.executable} -m migrator.sample.simulator --arch gfx942 --cu 304 "$@"'
    )
    gated("verify", "--gtest", simulator)
    assert "simulated evidence" in gated.refusal()


@pytest.mark.parametrize("sign", ["flag", "preload", "variable", "launcher", "device name", "log"])
def test_an_emulator_is_refused_by_default_and_never_shown_as_hardware(
    gated, machine, monkeypatch, sign
):
    arguments = {
        "flag": ["--emulator"],
        "launcher": ["--launcher", "rocjitsu --config x.json --"],
    }.get(sign, [])
    machine.script("rocjitsu", 'shift 3; exec "$@"')
    machine.become(
        "gfx942130", name="rocjitsu gfx942" if sign == "device name" else "AMD Instinct MI300X"
    )
    machine.build(print="rocjitsu: ready" if sign == "log" else "")
    if variable := {"preload": "LD_PRELOAD", "variable": "ROCJITSU_INVOCATION_DIR"}.get(sign):
        monkeypatch.setenv(variable, "/nowhere/librocjitsu.so")
    gated.verify(machine, *arguments)
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    assert "it is emulator evidence" in gated.refusal()

    gated.commit().configure('[db.gfx942130]\naccept = ["hardware", "emulator"]')
    for command in (
        ["apply", "--all"],
        ["status"],
        ["history"],
        ["diff"],
        ["diff", "--format", "markdown"],
    ):
        shown = gated(*command).out
        assert "emulator" in shown
        assert "hardware" not in shown


def test_an_emulator_that_declares_4_cus_is_refused(gated, machine):
    gated.accept("emulator")
    gated.verify(machine.become("gfx942130", cu=4), "--emulator", code=1)
    assert "with 4 CUs" in gated.refusal()


@pytest.fixture
def keys(tmp_path, gated):
    rows = []
    for name, limit in {
        "lab": 'namespaces="gfx942*"',
        "mi350": 'namespaces="gfx950100"',
        "stranger": None,
    }.items():
        subprocess.run(
            [tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", tmp_path / name],
            check=True,
        )
        rows += [f"{name} {limit} {(tmp_path / f'{name}.pub').read_text()}"] if limit else []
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
    gated.verify(machine, *(["--sign", keys / signer] if signer else []))
    assert cause in gated.refusal()


def test_a_signed_receipt_counts_and_outlives_its_key(gated, machine, keys):
    signers = gated.root / "allowed_signers"
    signers.write_text(
        signers.read_text().replace("namespaces", 'valid-after="20200101",namespaces')
    )
    gated.verify(machine, "--sign", keys / "lab")
    gated("apply", "--all")
    gated.commit()
    signers.write_text("")
    gated("check", "--base", "HEAD")
    gated.state("receipts/*/*.sig")[0].unlink()
    assert "unsigned" in gated("check", code=1).text


def test_a_bad_key_shows_before_the_test_runs(gated, machine, keys):
    assert "cannot sign with it" in gated.rejects(
        "verify", "--gtest", machine.gtest, "--sign", keys / "none"
    )
    assert not machine.calls


def test_tightening_the_policy_spares_what_was_applied_but_not_what_a_pr_adds(gated, machine):
    gated.accept("emulator")
    gated.commit().verify(machine, "--emulator")
    gated("apply", "--all")
    gated.accept("hardware")
    assert "the policy accepts only hardware" in gated("check", "--base", "HEAD", code=1).text
    gated.commit()("check", "--base", "HEAD", "--strict")


def test_three_machines_verify_in_their_own_clones_and_their_receipts_merge(
    gated, machine, tmp_path
):
    three = ["gfx942130", "gfx950100", "gfx120140"]
    gated.add_sample(*three, "gfx942e4", "gfx120020").commit()
    assert len(gated("fleet", "--json").json["include"]) == 5
    for db in three:
        gated.git("clone", "-q", ".", tmp_path / db)
        clone = Project(tmp_path / db)
        clone.verify(machine.become(db).build({8: ELEMENT_GATE}))
        clone.commit()
    for db in three:
        gated.git("pull", "-q", "--no-rebase", "--no-edit", tmp_path / db)
        shutil.rmtree(tmp_path / db)

    results = {
        db["db"]: db["outcomes"][0]["result"]
        for db in gated("apply", "--all", "--json", code=3).json["dbs"]
    }

    assert results == dict.fromkeys(three, "applied") | dict.fromkeys(
        ["gfx942e4", "gfx120020"], "refused"
    )
    assert [job["db"] for job in gated("fleet", "--json").json["include"]] == [
        "gfx120020",
        "gfx942e4",
    ]
