"""A receipt's folder. Its name ends with a hash of the receipt, which holds the logs' hashes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from migrator.dbfiles.names import DbName
from migrator.errors import InputError, NewerFormatError
from migrator.evidence.log import Log, Logs
from migrator.evidence.receipt import RECEIPT_FORMAT, Receipt
from migrator.state.attachments import (
    packed_writes,
    read_attachment,
    read_packed,
    unpacked,
    was_edited,
)
from migrator.state.events import stamp
from migrator.state.journal import Write
from migrator.state.workspace import Workspace
from migrator.support import serial
from migrator.support.reading import read_bytes, sha256

RECEIPT_FILE = "receipt.json"
SIGNATURE_FILE = "receipt.json.sig"
_LOG_NAME = re.compile(r"\w[\w-]*\.(?:log|jsonl?)(?:\.gz)?")

# By the name of a log or of the entry lists, its gzipped parts.
Packed = Mapping[str, Sequence[bytes]]


class ReceiptFiles(NamedTuple):
    """A receipt as stored, with its logs and entry lists, and the bytes that are signed."""

    id: str
    receipt: Receipt
    logs: Logs
    data: bytes
    signature: bytes | None


class DamagedReceiptError(Exception):
    """A receipt that cannot be read. It never counts: a reason to refuse, not bad input."""


def receipt_id(receipt: Receipt, data: bytes) -> str:
    return f"{stamp(receipt.time)}-{sha256(data)[:12]}"


def receipts_folder(workspace: Workspace, db: DbName) -> Path:
    return workspace.state_of(db) / "receipts"


def receipt_folders(workspace: Workspace, db: DbName) -> list[Path]:
    paths: list[Path] = []
    for folder in workspace.state_folders(db):
        paths += filter(Path.is_dir, folder.glob("receipts/[!.]*"))
    return sorted(paths)


def receipt_path(workspace: Workspace, db: DbName, id: str) -> str:
    """As messages give it. A receipt stays where it was made when its DB takes another name."""
    for folder in receipt_folders(workspace, db):
        if folder.name == id:
            return workspace.relative(folder)
    return workspace.relative(receipts_folder(workspace, db) / id)


def digests_of(packed: Packed) -> dict[str, str]:
    """Of the bytes as stored, so that checking them takes no unpacking."""
    return {f"{name}.gz": sha256(b"".join(parts)) for name, parts in packed.items()}


def receipt_writes(folder: Path, files: ReceiptFiles, packed: Packed) -> list[Write]:
    writes = []
    for name, parts in packed.items():
        writes += packed_writes(folder / name, parts)
    if files.signature:
        writes.append(Write(folder / SIGNATURE_FILE, files.signature))
    writes.append(Write(folder / RECEIPT_FILE, files.data))
    return writes


def read_receipt_files(folder: Path, limit: int) -> ReceiptFiles:
    try:
        return _read(folder, limit)
    except NewerFormatError:
        raise
    except InputError as error:
        raise DamagedReceiptError(f"{Path(error.file or '').name}: {error.problem}") from error
    except ValueError as error:
        raise DamagedReceiptError(f"{RECEIPT_FILE} was edited or truncated: {error}") from error


def _read(folder: Path, limit: int) -> ReceiptFiles:
    path = folder / RECEIPT_FILE
    data = read_bytes(path, limit).replace(b"\r\n", b"\n")
    predicate = serial.from_plain(dict[str, object], serial.loads(data)).get("predicate")
    serial.require_format(predicate, RECEIPT_FORMAT, path)
    receipt = serial.from_plain(Receipt, predicate)
    if receipt_id(receipt, data) != folder.name or not all(map(_LOG_NAME.fullmatch, receipt.logs)):
        raise ValueError("its content does not match its name")
    logs = Logs()
    for name, digest in receipt.logs.items():
        pieces = partial(_pieces, folder / name, digest, limit)
        pieces()  # Damage shows now, whether or not it is ever read.
        logs[name.removesuffix(".gz")] = Log(pieces)
    signature = None
    if (folder / SIGNATURE_FILE).exists():
        signature = read_bytes(folder / SIGNATURE_FILE, limit)
    return ReceiptFiles(folder.name, receipt, logs, data, signature)


def _pieces(path: Path, digest: str, limit: int) -> Iterable[bytes]:
    if path.suffix != ".gz":  # Its digest is that of the text.
        return [read_attachment(path, digest, limit)]
    packed = read_packed(path.with_suffix(""), limit)
    if sha256(packed) != digest:
        raise was_edited(path)
    return unpacked(packed, limit, path)
