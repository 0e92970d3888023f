"""What a receipt's logs establish, whichever test made them."""

from typing import NamedTuple

from attrs import Factory, define

from migrator.dbfiles.names import DbName
from migrator.evidence.receipt import Claim, Receipt


class Observation(NamedTuple):
    """What failed on one input. The same toolchain must always observe the same."""

    input: str
    failing: frozenset[str]


@define
class Verdict:
    """Migrations go by checksum. If `void` is set, nothing is confirmed.

    `partners` are migrations that changed the same entry in turn, so that only their net effect was tested.
    """

    void: str | None = None
    confirmed: tuple[Claim, ...] = ()
    objections: dict[str, str] = Factory(dict)
    partners: dict[str, set[Claim]] = Factory(dict)
    observations: list[Observation] = Factory(list)
    leftovers: list[str] = Factory(list)

    def confirms(self, checksum: str) -> bool:
        return any(claim.checksum == checksum for claim in self.confirmed)


def setting_fault(receipt: Receipt, db: DbName) -> str | None:
    """Why nothing that ran on this machine can speak for this DB."""
    if receipt.db != db.base:
        return f"it was made for {receipt.db}, on {receipt.device}"
    if receipt.spoofs:
        return f"{', '.join(receipt.spoofs)} spoofed the device; unset it"
    if not db.is_owned_by(receipt.device.arch, receipt.device.cu):
        return f"the device was {receipt.device}, but {db.base} needs {db.machine}"
    return None
