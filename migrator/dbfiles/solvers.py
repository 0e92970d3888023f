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


def is_tunable(solver: str) -> bool | None:
    """Whether each of its find entries needs a perf entry. None for a solver that is not known."""
    if _TUNABLE.fullmatch(solver):
        return True
    if _NOT_TUNABLE.fullmatch(solver):
        return False
    return None
