"""The pins that a policy puts on a toolchain."""

import re
from fnmatch import fnmatchcase

_VERSION = re.compile(r"[0-9]+\.[0-9][\w.+-]*")


def broken_pin(toolchain: dict[str, str], pins: dict[str, str]) -> str | None:
    """Why a toolchain does not meet these pins, if it does not."""
    for part, pin in pins.items():
        value = toolchain.get(part)
        if not value or not _meets(value, pin):
            return f"its {part} is {value or 'unknown'}, but the policy pins {pin}"
    return None


def version_in(text: str) -> str | None:
    match = _VERSION.search(text)
    if not match:
        return None
    return match[0]


def _meets(value: str, pin: str) -> bool:
    """A pin is a glob for a part's whole text, or for the version number in it."""
    return fnmatchcase(value, pin) or fnmatchcase(version_in(value) or value, pin)
