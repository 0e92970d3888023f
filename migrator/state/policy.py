"""Which evidence a workspace accepts."""

from typing import Literal, get_args

from attrs import Factory, frozen

EvidenceClass = Literal["hardware", "emulator", "simulated"]
# Strongest first.
EVIDENCE_CLASSES: tuple[EvidenceClass, ...] = get_args(EvidenceClass)
DIGEST_PARTS = ("test_binary", "miopen_library", "ck_library")
TOOLCHAIN_PARTS = ("rocm", "hip", "compiler", *DIGEST_PARTS)


def weakest(*classes: EvidenceClass) -> EvidenceClass:
    return max(classes, key=EVIDENCE_CLASSES.index)


@frozen
class Policy:
    """The rules that evidence has to meet.

    `signers` is the text of the allowed-signers file, so that an event holds all that judged it.
    """

    accept: tuple[EvidenceClass, ...] = ("hardware",)
    signers: str | None = None
    toolchain: dict[str, str] = Factory(dict)
    max_failing_percent: float = 5
