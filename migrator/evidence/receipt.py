"""A receipt: what one visit to a GPU saw, as an in-toto Statement with the raw logs beside it.

It records no verdict. Its folder's name ends with a hash of its content, so any edit shows.
"""

import re
from pathlib import Path
from typing import NamedTuple

from attrs import Factory, frozen

from migrator.dbfiles.names import DbName
from migrator.errors import InputError, NewerFormatError
from migrator.evidence.host.device import Device
from migrator.rules.changeset import EntryChange
from migrator.rules.migration import Method
from migrator.state.attachments import attachment, read_attachment
from migrator.state.events import stamp
from migrator.state.journal import Write
from migrator.state.policy import EvidenceClass
from migrator.state.workspace import Workspace
from migrator.support import serial
from migrator.support.reading import decode, read_bytes, sha256

RECEIPT_FORMAT = 1
RECEIPT_FILE = "receipt.json"
SIGNATURE_FILE = "receipt.json.sig"
_STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
_PREDICATE_TYPE = "urn:migrator:receipt"
_LOG_NAME = re.compile(r"\w[\w-]*\.(?:log|json)")


@frozen(kw_only=True)
class Run:
    """One process. `exit_code` is None after a time-out; `without` lists solvers taken out of its input."""

    name: str
    staged: dict[str, str]
    folder: str
    exit_code: int | None
    left_unchanged: bool
    without: tuple[str, ...] = ()


@frozen(cache_hash=True)
class Claim:
    """What one migration was planned to change."""

    id: str
    checksum: str
    entries: tuple[EntryChange, ...]


@frozen
class Trial:
    """Migrations planned together, and the test's run on their result."""

    claims: tuple[Claim, ...]
    run: Run


@frozen
class Probe:
    """MIOpenDriver on one shape: with the solver forced, then with the line's next winner, if it has one."""

    key: str
    solver: str
    runs: tuple[Run, ...]
    successor: str | None
    control: Run


@frozen(kw_only=True)
class Receipt:
    """`unmatched` counts, for each touched solver, its entries that no pending migration matched.

    DBSync fills `before` and `trials`, and MIOpenDriver `probes`. `claims` are those that are in no trial.
    """

    format: int = RECEIPT_FORMAT
    db: str
    method: Method
    class_: EvidenceClass
    time: str
    host: str
    launcher: str | None = None
    device: Device
    spoofs: tuple[str, ...] = ()
    emulator_signs: tuple[str, ...] = ()
    toolchain: dict[str, str]
    input: dict[str, str]
    unmatched: dict[str, int] = Factory(dict)
    logs: dict[str, str] = Factory(dict)
    before: tuple[Run, ...] = ()
    trials: tuple[Trial, ...] = ()
    probes: tuple[Probe, ...] = ()
    claims: tuple[Claim, ...] = ()

    @property
    def all_claims(self) -> list[Claim]:
        return [*self.claims, *(claim for trial in self.trials for claim in trial.claims)]

    def to_bytes(self) -> bytes:
        subjects = [{"name": name, "digest": {"sha256": digest}} for name, digest in self.input.items()]
        statement = {"_type": _STATEMENT_TYPE, "subject": subjects, "predicateType": _PREDICATE_TYPE}
        return serial.dumps(statement | {"predicate": serial.to_plain(self)})


class ReceiptFiles(NamedTuple):
    """A receipt with its logs, and with the bytes that its signature covers."""

    id: str
    receipt: Receipt
    logs: dict[str, str]
    data: bytes
    signature: bytes | None


class DamagedReceiptError(Exception):
    """The receipt never counts. That is a reason to refuse, not bad input."""


def receipt_id(receipt: Receipt, data: bytes) -> str:
    return f"{stamp(receipt.time)}-{sha256(data)[:12]}"


def receipt_folders(workspace: Workspace, db: DbName) -> list[Path]:
    return sorted(path for path in (workspace.state_of(db) / "receipts").glob("[!.]*") if path.is_dir())


def receipt_writes(workspace: Workspace, db: DbName, bundle: ReceiptFiles, logs: dict[str, bytes]) -> list[Write]:
    folder = workspace.state_of(db) / "receipts" / bundle.id
    writes = [attachment(folder / name, data) for name, data in logs.items()]
    writes += [Write(folder / SIGNATURE_FILE, bundle.signature)] if bundle.signature else []
    return [*writes, Write(folder / RECEIPT_FILE, bundle.data)]


def read_bundle(folder: Path, limit: int) -> ReceiptFiles:
    try:
        data = read_bytes(folder / RECEIPT_FILE, limit).replace(b"\r\n", b"\n")
        predicate = serial.from_plain(dict[str, object], serial.loads(data)).get("predicate")
        serial.require_format(predicate, RECEIPT_FORMAT, folder / RECEIPT_FILE)
        receipt = serial.from_plain(Receipt, predicate)
        if receipt_id(receipt, data) != folder.name or not all(map(_LOG_NAME.fullmatch, receipt.logs)):
            raise ValueError("its content does not match its name")
        logs = {
            name: decode(read_attachment(folder / name, digest, limit), "replace")
            for name, digest in receipt.logs.items()
        }
        signature = folder / SIGNATURE_FILE
        return ReceiptFiles(
            folder.name, receipt, logs, data, read_bytes(signature, limit) if signature.exists() else None
        )
    except NewerFormatError:
        raise
    except InputError as error:
        raise DamagedReceiptError(f"{Path(error.file or '').name}: {error.problem}") from error
    except ValueError as error:
        raise DamagedReceiptError(f"{RECEIPT_FILE} was edited or truncated: {error}") from error
