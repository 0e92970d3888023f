"""Signatures, by `ssh-keygen -Y`. The namespace is the DB's name, so a key can be limited to one DB."""

import subprocess
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory

from migrator.errors import InputError
from migrator.state.events import stamp


def sign(data: bytes, key: str | PathLike[str], db: str) -> bytes:
    done = _ssh_keygen(["sign", "-q", "-f", fspath(key), "-n", db], data)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(
            f"cannot sign with it: {complaint}", "Give --sign an SSH private key.", file=key
        )
    return done.stdout


def why_not_signed(
    data: bytes, signature: bytes | None, signers: str, db: str, time: str | None
) -> str | None:
    """`time` is when the signature had to hold; None is now."""
    if signature is None:
        return "it is unsigned, and the policy names signers"
    with TemporaryDirectory(prefix="migrate-signature-") as scratch:
        signers_file, signature_file = Path(scratch, "signers"), Path(scratch, "signature")
        signers_file.write_text(signers, encoding="utf-8")
        signature_file.write_bytes(signature)
        files = ["-f", str(signers_file), "-s", str(signature_file)]
        if time and "valid-" in signers:
            files.append(f"-Overify-time={stamp(time).replace('T', '')}Z")
        principals = (
            _ssh_keygen(["find-principals", *files], b"")
            .stdout.decode(errors="replace")
            .splitlines()
        )
        if not principals:
            return "it is signed by a key that is not among the signers"
        if all(
            _ssh_keygen(["verify", *files, "-I", name, "-n", db], data).returncode
            for name in principals
        ):
            return f"its signature by {principals[0]} is not valid for {db}"
    return None


def _ssh_keygen(arguments: list[str], data: bytes) -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(
            ["ssh-keygen", "-Y", *arguments], input=data, capture_output=True, check=False
        )
    except FileNotFoundError as error:
        raise InputError("signatures need ssh-keygen", "Install OpenSSH 8.7 or later.") from error
