"""What the simulated MIOpen build rejects. It reads no migration, so it can disagree with one."""

import re
from collections.abc import Callable
from typing import NamedTuple

from migrator.dbfiles.gpus import gpu_of
from migrator.dbfiles.keys import Problem, Sizes
from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import Entry
from migrator.sample.shapes import GFX950_KEYS

_INT_MAX = 0x7FFFFFFF
_CK = r"ConvHipImplicitGemm(?:3D)?Group.*"
_ASM_GTC = r"ConvAsmImplicitGemmGTC.*XdlopsNHWC"
_RETIRED = (
    r"ConvHipImplicitGemm(?:(?:Forward|Wrw)V4R[45]Xdlops.*|BwdDataV1R1|BwdDataV4R1Xdlops|V4R[14].*)"
)
_WITHOUT_INSTRUCTIONS = r"ConvHipImplicitGemm(?:BwdDataV[14]R1|V4R[14](?:Fwd|WrW))"


class Query(NamedTuple):
    """One find entry, as the simulated build sees it."""

    db: DbName
    key: str
    problem: Problem
    sizes: Sizes
    entry: Entry
    config: str

    @property
    def is_int32(self) -> bool:
        return "Large_Tensor" not in self.config


class Gate(NamedTuple):
    """One test that the build makes of the `solvers` which match that pattern.

    It rejects an entry's config, or else the solver itself.
    """

    solvers: str
    rejects: Callable[[Query], bool]
    is_about_config: bool = False

    def covers(self, solver: str) -> bool:
        return re.fullmatch(self.solvers, solver) is not None


def _ck_elements(q: Query) -> bool:
    if not q.is_int32:
        return False
    if q.problem.settings.direction == "W":
        return q.sizes.max_elements > _INT_MAX
    return max(q.problem.shape.in_per_image, q.problem.shape.out_per_image) > _INT_MAX


def _asm_gtc_relaxed(q: Query) -> bool:
    if q.problem.settings.direction == "W":
        return q.sizes.max_bytes > _INT_MAX
    return q.sizes.w_bytes // q.problem.settings.groups > 0xFFFFFFFF


def _split_k(q: Query) -> bool:
    return q.db.arch == "gfx1201" and "+" in q.config and not q.config.endswith(("+1", "+-1"))


def _gemm_workspace(q: Query) -> bool:
    limit = (gpu_of(q.db).memory_bytes or 1 << 36) * 17 // 20
    return (q.entry.workspace or 0) > limit


def _ck_bytes(q: Query) -> bool:
    return q.sizes.max_bytes > _INT_MAX and q.is_int32


def _gfx950_compiler(q: Query) -> bool:
    is_subject = q.db.arch == "gfx950" and q.key in GFX950_KEYS
    return is_subject and q.is_int32 and q.config.endswith("+-1")


GATES = {
    "ck-elements": Gate(_CK, _ck_elements, is_about_config=True),
    "ck-bytes": Gate(_CK, _ck_bytes, is_about_config=True),
    "asm-gtc-bytes": Gate(_ASM_GTC, lambda q: q.sizes.max_bytes > _INT_MAX),
    "asm-gtc-relaxed": Gate(_ASM_GTC, _asm_gtc_relaxed),
    "split-k": Gate("ConvHipImplicitGemmGroupBwdXdlops", _split_k, is_about_config=True),
    "gemm-workspace": Gate("GemmFwdRest", _gemm_workspace),
    "implicit-gemm": Gate(_WITHOUT_INSTRUCTIONS, lambda q: q.db.arch in ("gfx942", "gfx950")),
    "ocl-1x1": Gate("ConvOclDirectFwd1x1", lambda q: q.db.arch.startswith(("gfx10", "gfx11"))),
    "gfx950-compiler": Gate(_CK, _gfx950_compiler, is_about_config=True),
    "eleven-solvers": Gate(_RETIRED, lambda q: True),
}
_BUILDS = {
    "default": GATES.keys() - {"asm-gtc-relaxed", "eleven-solvers"},
    "relaxed": GATES.keys() - {"asm-gtc-bytes", "ck-bytes", "eleven-solvers"},
}


def gates_of(build: str) -> list[Gate]:
    """`default`, `relaxed`, or gate names joined by commas. Raises KeyError for an unknown name."""
    names = _BUILDS.get(build) or filter(None, build.split(","))
    return [GATES[name] for name in sorted(names)]
