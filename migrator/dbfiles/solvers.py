"""MIOpen's convolution solvers, present and removed. The set keeps changing, so any may be new."""

import re
from functools import cache
from typing import NamedTuple

# The parts that a build can lack, each with what provides it. "none" is for solvers that need none.
PARTS = {
    "CK": "its own CK library, libMIOpenCKGroupedConv",
    "assembly": "an assembler",
    "GEMM": "rocBLAS",
    "MLIR": "rocMLIR",
    "hipconv": "MIOPEN_USE_HIPCONV on",
    "none": "",
}


class _Family(NamedTuple):
    """Solvers that are alike. `names` matches whole names, so a misspelt one is none of them."""

    parts: tuple[str, ...]
    is_tunable: bool
    names: str


_FAMILIES = (
    _Family(
        parts=("CK",),
        is_tunable=True,
        names="""
            ConvHipImplicitGemm(3D)?Group(Fwd|Bwd|Wrw)Xdlops
            | ConvHipImplicitGemm(Fwd|Bwd)Xdlops
            | ConvHipImplicitGemmF16F8F16(Fwd|Bwd|Wrw)Xdlops
            | ConvDepthwise(Fwd|BwdData)2D
        """,
    ),
    _Family(
        parts=("assembly",),
        is_tunable=True,
        names="""
            ConvAsm(1x1U|1x1UV2|3x3U|BwdWrW1x1|BwdWrW3x3)
            | ConvAsmImplicitGemmGTCDynamic((Fwd|Bwd|Wrw)XdlopsNHWC|FwdDlopsNCHWC)
            | ConvBinWinogradRxSf(2x3|3x2)
            | TransposedConvBinWinoRxS<(2-3|3-2)>
            | (Transposed)?ConvMPBidirectWinograd_xdlops<[2-6]-3>
        """,
    ),
    _Family(
        parts=("assembly",),
        is_tunable=False,
        names="""
            ConvAsm(5x10u2v2[fb]1|7x7c3h224w224k64u2v2p3q3f1)
            | ConvAsmImplicitGemmGTCDynamic(Fwd|Bwd|Wrw)Xdlops
            | ConvAsmImplicitGemmV4R1Dynamic(Fwd|Fwd_1x1|Bwd|Wrw)
            | (Transposed)?ConvBinWinograd(3x3U|RxS|RxSf2x3g1)
            | (Transposed)?ConvWino(Fury|Rage)RxS<2-3>
        """,
    ),
    _Family(
        parts=("assembly", "GEMM"),
        is_tunable=False,
        names="""
            (Transposed)?ConvMPBidirectWinograd<[2-6]-3>
            | (Transposed)?ConvWinograd3x3MultipassWrW<(3-[2-6]|5-[34]|7-[23](-1-1)?|1-1-7-[23])>
        """,
    ),
    _Family(
        parts=("GEMM",),
        is_tunable=False,
        names="""
            GemmFwd(1x1_0_[12]|1x1_0_1_int8|Rest)
            | GemmBwd(1x1_stride[12]|Rest)
            | GemmWrw(1x1_stride1|Universal)
            | gemm
        """,
    ),
    _Family(parts=("MLIR",), is_tunable=True, names="ConvMlirIgemm(Fwd|Bwd|WrW)(Xdlops)?"),
    _Family(parts=("hipconv",), is_tunable=True, names="ConvHipConv"),
    _Family(
        parts=("none",),
        is_tunable=True,
        names="""
            ConvHipImplicitGemm(BwdDataV[14]R1(Xdlops)?|V4R[14](Fwd|WrW)|ForwardV4R5Xdlops)
            | ConvHipImplicitGemm(Forward|Wrw)V4R4Xdlops(_Padded_Gemm)?
            | ConvCkIgemmFwdV6r1DlopsNchw
            | ConvHipDirectFwd
            | ConvOclDirectFwd(1x1)?
            | ConvOclBwdWrW2<(1|2|4|8|16)>
        """,
    ),
    _Family(
        parts=("none",),
        is_tunable=False,
        names="""
            ConvDirectNaiveConv(Fwd|Bwd|Wrw)
            | ConvDepthwiseFwd3D
            | ConvHipDirectFwd11x11
            | ConvOclDirectFwd(11x11|Gen)
            | ConvOclBwdWrW(53|1x1|2NonTunable)
            | fft
        """,
    ),
)


def is_known(solver: str) -> bool:
    return _family_of(solver) is not None


def is_tunable(solver: str) -> bool | None:
    """Whether each of its find entries needs a perf entry. None for a solver that is not known."""
    family = _family_of(solver)
    return family.is_tunable if family else None


def known_parts(solver: str) -> tuple[str, ...]:
    """The parts that it needs. Empty for a solver that is not known."""
    family = _family_of(solver)
    return family.parts if family else ()


def is_mlir(solver: str) -> bool:
    """StaticFDBSync skips these, and tells them by this prefix alone."""
    return solver.startswith("ConvMlir")


@cache
def _family_of(solver: str) -> _Family | None:
    for family in _FAMILIES:
        if re.fullmatch(family.names, solver, re.VERBOSE):
            return family
    return None
