"""The GPUs that MIOpen has shipped DBs for."""

from typing import NamedTuple

from migrator.dbfiles.names import DbName
from migrator.support.limits import GIB


class Gpu(NamedTuple):
    """The usual product that uses a DB, and its memory. `others` use the same DB."""

    product: str
    gibibytes: int | None
    others: str = ""

    @property
    def products(self) -> str:
        return f"{self.product}, {self.others}" if self.others else self.product

    @property
    def memory_bytes(self) -> int | None:
        return self.gibibytes and self.gibibytes * GIB


_GPUS = {
    ("gfx900", 56): Gpu("RX Vega 56", 8),
    ("gfx900", 64): Gpu("MI25", 16),
    ("gfx906", 60): Gpu("Radeon VII", 16),
    ("gfx906", 64): Gpu("MI60", 32),
    ("gfx908", 120): Gpu("MI100", 32),
    ("gfx90a", 104): Gpu("MI210", 64, "MI250"),
    ("gfx90a", 110): Gpu("MI250X", 64),  # For each of its two dies.
    ("gfx942", 228): Gpu("MI300A", 128),
    ("gfx942", 304): Gpu("MI300X", 192, "MI325X"),
    ("gfx950", 256): Gpu("MI350X", 288, "MI355X"),
    ("gfx1030", 72): Gpu("RX 6800 XT", 16),
    ("gfx1100", 96): Gpu("RX 7900 XTX", 24, "Pro W7900"),
    ("gfx1101", 54): Gpu("Pro V710", 28),
    ("gfx1102", 32): Gpu("RX 7600 XT", 16),
    ("gfx1151", 40): Gpu("Strix Halo", 96),  # With the most memory given to its GPU.
    ("gfx1200", 32): Gpu("RX 9060 XT", 16),
    ("gfx1201", 64): Gpu("AI PRO R9700", 32, "RX 9070 XT"),
    ("gfx1250", 256): Gpu("MI455X", None),
}
_UNKNOWN = Gpu("", None)
KNOWN_ARCHS = frozenset({"gfx803", *(arch for arch, _ in _GPUS)})


def gpu_of(db: DbName) -> Gpu:
    """One that is not known has no product and no memory."""
    return _GPUS.get((db.arch, db.cu or 0), _UNKNOWN)
