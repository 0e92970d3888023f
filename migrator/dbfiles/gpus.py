"""The GPUs that MIOpen has shipped DBs for."""

from typing import NamedTuple

from migrator.dbfiles.names import DbName
from migrator.support.limits import GIB


class Gpu(NamedTuple):
    """One product that uses a DB. Another with the same arch and CU count may have other memory."""

    product: str
    gibibytes: int

    @property
    def memory_bytes(self) -> int:
        return self.gibibytes * GIB


_GPUS = {
    ("gfx900", 56): Gpu("Radeon RX Vega 56", 8),
    ("gfx900", 64): Gpu("MI25", 16),
    ("gfx906", 60): Gpu("Radeon VII", 16),
    ("gfx906", 64): Gpu("MI60", 32),
    ("gfx908", 120): Gpu("MI100", 32),
    ("gfx90a", 104): Gpu("MI210", 64),
    ("gfx90a", 110): Gpu("one die of an MI250X", 64),
    ("gfx942", 228): Gpu("MI300A", 128),
    ("gfx942", 304): Gpu("MI300X", 192),
    ("gfx950", 256): Gpu("MI355X", 288),
    ("gfx1030", 72): Gpu("Radeon RX 6800 XT", 16),
    ("gfx1100", 96): Gpu("Radeon RX 7900 XTX", 24),
    ("gfx1101", 54): Gpu("Radeon Pro V710", 28),
    ("gfx1102", 32): Gpu("Radeon RX 7600 XT", 16),
    ("gfx1151", 40): Gpu("Strix Halo, with the most memory given to its GPU", 96),
    ("gfx1200", 32): Gpu("Radeon RX 9060 XT", 16),
    ("gfx1201", 64): Gpu("Radeon AI PRO R9700", 32),
}
KNOWN_ARCHS = frozenset({"gfx803", "gfx1250", *(arch for arch, _ in _GPUS)})


def gpu_of(db: DbName) -> Gpu | None:
    return _GPUS.get((db.arch, db.cu or 0))
