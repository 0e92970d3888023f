"""Signatures, by `ssh-keygen -Y`. The namespace is the DB's name, so keys can be limited to DBs."""

import binascii
import os
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from migrator.errors import InputError
from migrator.state.events import stamp
from migrator.support.reading import StrPath

_ROW = re.compile(r'\s*(?P<name>"[^"]*"|[^\s#]\S*)\s+(?P<terms>.*?\S\s+(?P<key>AAAA\S+))(?:\s.*)?')
_ARMOUR = re.compile(rb"-----[A-Z ]+-----")
# Before 9.1, OpenSSH knows no `Z` in a time. So it is run in UTC, and given none.
_ZONE = re.compile(r'(?<=[0-9])(?:Z|UTC)(?=")', re.IGNORECASE)
_SHELL_SIGNALS = range(129, 160)


class _Signer(NamedTuple):
    """A row of the signers file. `terms` are its options and its key."""

    name: str
    terms: str


def sign(data: bytes, key: StrPath, db: str) -> bytes:
    done = _ssh_keygen(["sign", "-q", "-f", os.fspath(key), "-n", db], data)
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
    candidates = _signers_of(signature, signers)
    if not candidates:
        return "it is signed by a key that is not among the signers"
    if any(_holds(data, signature, signer, db, time) for signer in candidates):
        return None
    return f"its signature by {candidates[0].name} is not valid for {db}"


def _signers_of(signature: bytes, signers: str) -> list[_Signer]:
    """The rows whose key it holds. `find-principals` stops at the first, and crashes on 8.7."""
    content = _from_base64(_ARMOUR.sub(b"", signature))
    found = []
    for row in filter(None, map(_ROW.fullmatch, signers.splitlines())):
        key = _from_base64(row["key"].encode())
        if key and key in content:
            found.append(_Signer(row["name"], _ZONE.sub("", row["terms"])))
    return found


def _from_base64(text: bytes) -> bytes:
    try:
        return binascii.a2b_base64(text)
    except binascii.Error:
        return b""


def _holds(data: bytes, signature: bytes, signer: _Signer, db: str, time: str | None) -> bool:
    with TemporaryDirectory(prefix="migrate-signature-") as scratch:
        signers_file = Path(scratch, "signers")
        signature_file = Path(scratch, "signature")
        signature_file.write_bytes(signature)
        options = ["-f", str(signers_file), "-s", str(signature_file)]
        if time and "valid-" in signer.terms:
            options.append(f"-Overify-time={stamp(time).replace('T', '')}")
        if "cert-authority" in signer.terms.lower():
            # Only the certificate knows which names it is for.
            signers_file.write_text(f"{signer.name} {signer.terms}\n", encoding="utf-8")
            found = _ssh_keygen(["find-principals", *options], b"")
            names = found.stdout.decode(errors="replace").splitlines()
        else:
            signers_file.write_text(f"signer {signer.terms}\n", encoding="utf-8")
            names = ["signer"]
        commands = (["verify", *options, "-I", name, "-n", db] for name in names)
        return any(_ssh_keygen(command, data).returncode == 0 for command in commands)


def _ssh_keygen(arguments: list[str], data: bytes) -> "subprocess.CompletedProcess[bytes]":
    command = ["ssh-keygen", "-Y", *arguments]
    environment = os.environ | {"TZ": "UTC"}
    try:
        done = subprocess.run(command, input=data, capture_output=True, env=environment)
    except FileNotFoundError as error:
        raise InputError("signatures need ssh-keygen", "Install OpenSSH 8.7 or later.") from error
    if done.returncode < 0 or done.returncode in _SHELL_SIGNALS:
        raise InputError(
            f"`ssh-keygen -Y {arguments[0]}` crashed (exit code {done.returncode})",
            "That says nothing of the signature. Put another release of OpenSSH on the PATH.",
        )
    return done
