"""A refusal: the decision not to do something. Code goes by its kind, and people by its text."""

from enum import Enum

from attrs import frozen


class RefusalKind(Enum):
    """What a refusal is about. Its value shows in JSON."""

    # The migration cannot be planned.
    MISSING_FACT = "missing-fact"
    CLASH = "clash"
    READ_ONLY = "read-only"
    # It costs more than it allows.
    TOO_SLOW = "too-slow"
    TOO_WIDE = "too-wide"
    # It has to wait.
    PREREQUISITE = "prerequisite"
    UNVERIFIABLE = "unverifiable"
    NO_EVIDENCE = "no-evidence"
    # A receipt does not count.
    BAD_RUN = "bad-run"
    NO_TEST = "no-test"
    WRONG_DEVICE = "wrong-device"
    NOT_NEEDED = "not-needed"
    FAILS_AFTERWARDS = "fails-afterwards"
    FAILING_ADDITIONS = "failing-additions"
    UNSOUND_BUILD = "unsound-build"
    UNKNOWN_PART = "unknown-part"
    NOT_COVERED = "not-covered"
    UNUSABLE_RECEIPT = "unusable-receipt"
    POLICY = "policy"
    CONFLICT = "conflict"


@frozen
class Refusal:
    """Why a migration may not be written, or a `receipt` may not be relied on."""

    kind: RefusalKind
    text: str
    receipt: str | None = None

    def __str__(self) -> str:
        return self.text

    def within(self, context: str) -> "Refusal":
        """The same refusal, with the words that lead up to it."""
        return Refusal(self.kind, f"{context}: {self.text}")
