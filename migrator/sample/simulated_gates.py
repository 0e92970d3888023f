"""What the simulated MIOpen build rejects. It reads no migration, so it can disagree with one."""

import re
from collections.abc import Callable
from typing import NamedTuple

from migrator.dbfiles.keys import Problem, Sizes
from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import Entry
from migrator.sample.devices import MEMORY_BYTES
from migrator.sample.shapes import GFX950_KEYS

_INT_MAX = 0x7FFFFFFF
_CK_PREFIXES = ("ConvHipImplicitGemmGroup", "ConvHipImplicitGemm3DGroup")
_RETIRED = re.compile(
    r"ConvHipImplicitGemm(?:(?:Forward|Wrw)V4R[45]Xdlops.*|BwdDataV1R1|BwdDataV4R1Xdlops|V4R[14].*)"
)
_WITHOUT_INSTRUCTIONS = {
    f"ConvHipImplicitGemm{name}"
    for name in ("BwdDataV1R1", "BwdDataV4R1", "V4R1Fwd", "V4R1WrW", "V4R4Fwd", "V4R4WrW")
}


class Query(NamedTuple):
    """One find entry, as the simulated build sees it."""

    db: DbName
    key: str
    problem: Problem
    sizes: Sizes
    entry: Entry
    config: str

    @property
    def is_int32_ck(self) -> bool:
        return self.entry.solver.startswith(_CK_PREFIXES) and "Large_Tensor" not in self.config

    @property
    def is_asm_gtc(self) -> bool:
        solver = self.entry.solver
        return solver.startswith("ConvAsmImplicitGemmGTC") and solver.endswith("XdlopsNHWC")


class Gate(NamedTuple):
    """One test that the build makes. It rejects an entry's config, or else the solver itself."""

    rejects: Callable[[Query], bool]
    is_about_config: bool = False


def _ck_elements(q: Query) -> bool:
    if not q.is_int32_ck:
        return False
    if q.problem.settings.direction == "W":
        return q.sizes.max_elements > _INT_MAX
    return max(q.problem.shape.in_per_image, q.problem.shape.out_per_image) > _INT_MAX


def _asm_gtc_relaxed(q: Query) -> bool:
    if q.problem.settings.direction == "W":
        return q.is_asm_gtc and q.sizes.max_bytes > _INT_MAX
    return q.is_asm_gtc and q.sizes.w_bytes // q.problem.settings.groups > 0xFFFFFFFF


def _split_k(q: Query) -> bool:
    is_subject = q.db.arch == "gfx1201" and q.entry.solver == "ConvHipImplicitGemmGroupBwdXdlops"
    return is_subject and "+" in q.config and not q.config.endswith(("+1", "+-1"))


def _gemm_workspace(q: Query) -> bool:
    limit = MEMORY_BYTES.get(q.db.base, 1 << 36) * 17 // 20
    return q.entry.solver == "GemmFwdRest" and (q.entry.workspace or 0) > limit


def _ck_bytes(q: Query) -> bool:
    return q.sizes.max_bytes > _INT_MAX and q.is_int32_ck


def _asm_gtc_bytes(q: Query) -> bool:
    return q.sizes.max_bytes > _INT_MAX and q.is_asm_gtc


def _implicit_gemm(q: Query) -> bool:
    return q.entry.solver in _WITHOUT_INSTRUCTIONS and q.db.arch in ("gfx942", "gfx950")


def _ocl_1x1(q: Query) -> bool:
    return q.entry.solver == "ConvOclDirectFwd1x1" and q.db.arch.startswith(("gfx10", "gfx11"))


def _gfx950_compiler(q: Query) -> bool:
    is_subject = q.db.arch == "gfx950" and q.key in GFX950_KEYS
    return is_subject and q.is_int32_ck and q.config.endswith("+-1")


GATES = {
    "ck-elements": Gate(_ck_elements, is_about_config=True),
    "ck-bytes": Gate(_ck_bytes, is_about_config=True),
    "asm-gtc-bytes": Gate(_asm_gtc_bytes),
    "asm-gtc-relaxed": Gate(_asm_gtc_relaxed),
    "split-k": Gate(_split_k, is_about_config=True),
    "gemm-workspace": Gate(_gemm_workspace),
    "implicit-gemm": Gate(_implicit_gemm),
    "ocl-1x1": Gate(_ocl_1x1),
    "gfx950-compiler": Gate(_gfx950_compiler, is_about_config=True),
    "eleven-solvers": Gate(lambda q: _RETIRED.fullmatch(q.entry.solver) is not None),
}
_BUILDS = {
    "default": GATES.keys() - {"asm-gtc-relaxed", "eleven-solvers"},
    "relaxed": GATES.keys() - {"asm-gtc-bytes", "ck-bytes", "eleven-solvers"},
}


def gates_of(build: str) -> list[Gate]:
    """`default`, `relaxed`, or gate names joined by commas. Raises KeyError for an unknown name."""
    names = _BUILDS.get(build) or filter(None, build.split(","))
    return [GATES[name] for name in sorted(names)]
