"""Signed receipts, on the machine's OpenSSH and on the oldest that is supported."""

import os
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from kit.needs import need, tool

OLDEST_OPENSSH = os.environ.get("MIGRATOR_OLDEST_OPENSSH")


@pytest.fixture(params=["installed", "8.7"])
def keys(request, tmp_path, gated, monkeypatch):
    """A folder of three keys. Two are among the signers, each for some DBs."""
    if request.param == "8.7":
        need(OLDEST_OPENSSH, "OpenSSH 8.7; set MIGRATOR_OLDEST_OPENSSH to its bin folder")
        monkeypatch.setenv("PATH", f"{OLDEST_OPENSSH}{os.pathsep}{os.environ['PATH']}")
    keygen = [tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", ""]
    for name in ("lab", "mi350", "stranger"):
        subprocess.run([*keygen, "-f", tmp_path / name], check=True)
    allow(gated, tmp_path, 'lab namespaces="gfx942*" {lab}', 'mi350 namespaces="gfx950100" {mi350}')
    gated.configure('[evidence]\nsigners = "allowed_signers"')
    return tmp_path


def allow(project, folder, *rows):
    public_keys = {path.stem: path.read_text().strip() for path in Path(folder).glob("*.pub")}
    text = "".join(f"{row.format_map(public_keys)}\n" for row in rows)
    (project.root / "allowed_signers").write_text(text)


@pytest.mark.parametrize(
    ("signer", "cause"),
    [
        (None, "unsigned"),
        ("stranger", "among"),
        ("mi350", "mi350"),
    ],
)
def test_once_signers_are_set_only_their_receipts_count(gated, machine, keys, signer, cause):
    flags = ["--sign", keys / signer] if signer else []
    gated.verify(machine, *flags)
    assert gated.refusal_kind() == "policy"
    assert cause in gated.reason()


@pytest.mark.parametrize(
    ("rows", "counts"),
    [
        (["lab {lab}"], True),
        (["# The lab.", "", "  *@lab.example,ci {lab} its comment\r"], True),
        (['"the lab" {lab}'], True),
        (['a namespaces="gfx950100" {lab}', 'b namespaces="gfx942130" {lab}'], True),
        (['a valid-before="20200101" {lab}', 'a valid-after="20200101Z" {lab}'], True),
        (["not a row", "lab {lab}"], True),
        (["# lab {lab}"], False),
        (["other {mi350} {lab}"], False),
        (['lab valid-before="20200101" {lab}'], False),
        (["lab cert-authority {lab}"], False),
    ],
)
def test_the_signers_file_is_read_row_by_row(gated, machine, keys, rows, counts):
    gated.verify(machine, "--sign", keys / "lab")
    allow(gated, keys, *rows)
    result = gated("apply", "--all", code=None)
    if "cert-authority" in rows[0] and "crashed" in result.err:
        assert result.code == 2  # As 8.7's does.
    else:
        assert result.code == (0 if counts else 3), result.text


@pytest.mark.parametrize("keys", ["installed"], indirect=True)
def test_an_authority_vouches_for_the_keys_that_it_has_certified(gated, machine, keys):
    certify = ["-q", "-s", keys / "lab", "-I", "node", "-n", "node", keys / "stranger.pub"]
    subprocess.run(["ssh-keygen", *certify], check=True)
    allow(gated, keys, "other cert-authority {lab}")
    gated.verify(machine, "--sign", keys / "stranger-cert.pub")
    assert gated.refusal_kind() == "policy"
    allow(gated, keys, "no* cert-authority {lab}")
    gated("apply", "--all")


def test_a_signed_receipt_counts_and_outlives_its_key(gated, machine, keys, monkeypatch):
    monkeypatch.setenv("TZ", "EAST-12")
    now = datetime.now(timezone.utc)
    start, end = (f"{now + timedelta(hours=hours):%Y%m%d%H%M}Z" for hours in (-1, 1))
    allow(gated, keys, f'lab valid-after="{start}",valid-before="{end}" {{lab}}')
    gated.verify(machine, "--sign", keys / "lab")
    gated("apply", "--all")
    gated.commit()

    allow(gated, keys)
    gated("check", "--base", "HEAD")

    gated.state("receipts/*/*.sig")[0].unlink()
    assert "unsigned" in gated.finding("evidence", code=1)["message"]


def test_a_bad_key_shows_before_the_test_runs(gated, machine, keys):
    error = gated.rejects("verify", "--gtest", machine.gtest, "--sign", keys / "none")
    assert str(keys / "none") in error
    assert not machine.calls


@pytest.mark.parametrize("keys", ["installed"], indirect=True)
def test_a_crash_is_not_taken_for_a_bad_signature(gated, machine, keys):
    gated.verify(machine, "--sign", keys / "lab")
    machine.script("ssh-keygen", "kill -SEGV $$")
    assert "crashed" in gated.rejects("apply", "--all")
