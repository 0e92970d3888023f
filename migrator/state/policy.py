"""Which evidence a workspace accepts."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Literal, get_args

from attrs import Factory, frozen

EvidenceClass = Literal["hardware", "emulator", "simulated"]
# Strongest first.
EVIDENCE_CLASSES: tuple[EvidenceClass, ...] = get_args(EvidenceClass)
# The evidence method for entries that are valid, but no longer wanted.
RETIREMENT = "retirement"
DIGEST_PARTS = ("test_binary", "miopen_library", "ck_library")
TOOLCHAIN_PARTS = ("rocm", "hip", "compiler", *DIGEST_PARTS)

_VERSION = re.compile(r"[0-9]+\.[0-9][\w.+-]*")


def weakest(*classes: EvidenceClass) -> EvidenceClass:
    return max(classes, key=EVIDENCE_CLASSES.index)


def version_in(text: str) -> str | None:
    match = _VERSION.search(text)
    return match[0] if match else None


@frozen
class Policy:
    """The rules that evidence has to meet.

    `signers` is the text of the allowed-signers file, so that an event holds all that judged it.
    `solvers` gives the parts of the build that each solver needs, if the tool does not know.
    """

    accept: tuple[EvidenceClass, ...] = ("hardware",)
    signers: str | None = None
    toolchain: dict[str, str] = Factory(dict)
    max_failing_percent: float = 5
    solvers: dict[str, tuple[str, ...]] = Factory(dict)

    @property
    def can_expire(self) -> bool:
        """Whether a signature that it accepts today may be refused tomorrow, or the other way."""
        signers = (self.signers or "").lower()
        return "valid-" in signers or "cert-authority" in signers

    def broken_pin(self, toolchain: dict[str, str]) -> str | None:
        """Why a toolchain does not meet its pins: globs for a part's text, or its version."""
        for part, pin in self.toolchain.items():
            value = toolchain.get(part)
            spellings = filter(None, (value, version_in(value or "")))
            if not any(fnmatchcase(spelling, pin) for spelling in spellings):
                return f"its {part} is {value or 'unknown'}, but the policy pins {pin}"
        return None

    def loosenings(self, earlier: "Policy") -> Iterator[str]:
        """Each way in which it accepts evidence that an earlier one did not."""
        for class_ in self.accept:
            if class_ not in earlier.accept:
                yield f"the policy now accepts {class_} evidence"
        if earlier.signers is not None and self.signers is None:
            yield "the policy no longer asks for signatures"
        elif earlier.signers is not None and _rows(self.signers) - _rows(earlier.signers):
            yield "the signers file has a new or changed line"
        for part, pin in earlier.toolchain.items():
            if part not in self.toolchain:
                yield f"the policy no longer pins {part} to {pin}"
            elif not fnmatchcase(self.toolchain[part], pin):
                yield f"the policy pins {part} to {self.toolchain[part]}, no longer to {pin}"
        if self.max_failing_percent > earlier.max_failing_percent:
            limits = f"{earlier.max_failing_percent:g} to {self.max_failing_percent:g}"
            yield f"max_failing_percent has risen from {limits}"
        # Any change moves entries into or out of a control, and either can make that pass.
        for solver in earlier.solvers | self.solvers:
            parts = self.solvers.get(solver)
            if not parts:
                yield f"[solvers] no longer lists {solver}"
            elif parts != earlier.solvers.get(solver):
                yield f"[solvers] now says that {solver} needs {' and '.join(parts)}"


def _rows(signers: str | None) -> set[str]:
    rows = map(str.strip, (signers or "").splitlines())
    return {row for row in rows if row and not row.startswith("#")}
