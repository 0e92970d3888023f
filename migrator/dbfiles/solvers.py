"""What is known of MIOpen's solvers by name. The set keeps changing, so none of it is complete."""

import re

_TUNABLE = re.compile(
    r"""
    ConvHipImplicitGemm.+ | ConvCkIgemm.+ | ConvMlirIgemm.+
    | ConvAsmImplicitGemmGTCDynamic.+(?:NHWC|NCHWC)
    | ConvBinWinogradRxSf(?:2x3|3x2) | ConvMPBidirectWinograd_xdlops<.+>
    | ConvAsm(?:1x1U|1x1UV2|3x3U|BwdWrW1x1|BwdWrW3x3)
    | ConvOclDirectFwd(?:1x1)? | ConvOclBwdWrW2<.+>
    """,
    re.VERBOSE,
)
_NOT_TUNABLE = re.compile(
    r"""
    ConvDirectNaive.+ | [Gg]emm.* | fft
    | ConvBinWinograd(?:3x3U|RxS|RxSf2x3g1) | ConvWinoFury.+
    | ConvMPBidirectWinograd<.+> | ConvWinograd3x3Multipass.+
    | ConvAsmImplicitGemmGTCDynamic.+Xdlops | ConvAsmImplicitGemmV4R1Dynamic.+
    | ConvOclBwdWrW(?:53|1x1|2NonTunable) | ConvOclDirectFwd(?:11x11|Gen)
    """,
    re.VERBOSE,
)

# Whole names, so that a misspelt one is none of them.
_NAMES = re.compile(
    r"""
    ConvHipImplicitGemm(?:
        (?:3D)?Group(?:Fwd|Bwd|Wrw)Xdlops | (?:Fwd|Bwd)Xdlops | F16F8F16(?:Fwd|Bwd|Wrw)Xdlops
        | BwdDataV[14]R1(?:Xdlops)? | V4R[14](?:Fwd|WrW) | ForwardV4R5Xdlops
        | (?:Forward|Wrw)V4R4Xdlops(?:_Padded_Gemm)?
    )
    | ConvAsmImplicitGemm(?:
        GTCDynamic(?:Fwd|Bwd|Wrw)Xdlops(?:NHWC)? | GTCDynamicFwdDlopsNCHWC
        | V4R1Dynamic(?:Fwd|Fwd_1x1|Bwd|Wrw)
    )
    | ConvAsm(?:1x1U|1x1UV2|3x3U|BwdWrW1x1|BwdWrW3x3|5x10u2v2[fb]1|7x7c3h224w224k64u2v2p3q3f1)
    | ConvBinWinograd(?:3x3U|RxS|RxSf2x3|RxSf2x3g1|RxSf3x2) | ConvWino(?:Fury|Rage)RxS<2-3>
    | ConvMPBidirectWinograd(?:_xdlops)?<[2-6]-3> | ConvWinograd3x3MultipassWrW<[1-7](?:-[1-7])+>
    | ConvOclDirectFwd(?:1x1|11x11|Gen)? | ConvOclBwdWrW(?:53|1x1|2NonTunable|2<(?:[1248]|16)>)
    | ConvMlirIgemm(?:Fwd|Bwd|WrW)(?:Xdlops)? | ConvCkIgemmFwdV6r1DlopsNchw
    | ConvDirectNaiveConv(?:Fwd|Bwd|Wrw) | ConvDepthwiseFwd[23]D | ConvHipDirectFwd
    | GemmFwd(?:1x1_0_[12]|1x1_0_1_int8|Rest) | GemmBwd(?:1x1_stride[12]|Rest)
    | GemmWrw(?:1x1_stride1|Universal) | fft
    """,
    re.VERBOSE,
)


def is_known(solver: str) -> bool:
    return _NAMES.fullmatch(solver) is not None


def is_tunable(solver: str) -> bool | None:
    """Whether each of its find entries needs a perf entry. None for a solver that is not known."""
    if _TUNABLE.fullmatch(solver):
        return True
    if _NOT_TUNABLE.fullmatch(solver):
        return False
    return None
