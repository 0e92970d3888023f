"""Signatures, by `ssh-keygen -Y`. The namespace is the DB's name, so keys can be limited to DBs."""

import subprocess
from os import fspath
from pathlib import Path
from tempfile import TemporaryDirectory

from migrator.errors import InputError
from migrator.state.events import stamp
from migrator.support.reading import StrPath


def sign(data: bytes, key: StrPath, db: str) -> bytes:
    done = _ssh_keygen(["sign", "-q", "-f", fspath(key), "-n", db], data)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        problem = f"cannot sign with it: {complaint}"
        raise InputError(problem, "Give --sign an SSH private key.", file=key)
    return done.stdout


def why_not_signed(
    data: bytes, signature: bytes | None, signers: str, db: str, time: str | None
) -> str | None:
    """`time` is when the signature had to hold. None is now."""
    if signature is None:
        return "it is unsigned, and the policy names signers"
    with TemporaryDirectory(prefix="migrate-signature-") as scratch:
        signers_file = Path(scratch, "signers")
        signers_file.write_text(signers, encoding="utf-8")
        signature_file = Path(scratch, "signature")
        signature_file.write_bytes(signature)
        options = ["-f", str(signers_file), "-s", str(signature_file)]
        if time and "valid-" in signers:
            options.append(f"-Overify-time={stamp(time).replace('T', '')}Z")
        found = _ssh_keygen(["find-principals", *options], b"")
        principals = found.stdout.decode(errors="replace").splitlines()
        for name in principals:
            if _ssh_keygen(["verify", *options, "-I", name, "-n", db], data).returncode == 0:
                return None
    if not principals:
        return "it is signed by a key that is not among the signers"
    return f"its signature by {principals[0]} is not valid for {db}"


def _ssh_keygen(arguments: list[str], data: bytes) -> "subprocess.CompletedProcess[bytes]":
    command = ["ssh-keygen", "-Y", *arguments]
    try:
        return subprocess.run(command, input=data, capture_output=True, check=False)
    except FileNotFoundError as error:
        raise InputError("signatures need ssh-keygen", "Install OpenSSH 8.7 or later.") from error
