"""The pins that a policy puts on a toolchain."""

import re
from fnmatch import fnmatchcase

_VERSION = re.compile(r"[0-9]+\.[0-9][\w.+-]*")


def broken_pin(toolchain: dict[str, str], pins: dict[str, str]) -> str | None:
    """A pin is a glob for a part's whole text, or for the version number in it."""
    for part, pin in pins.items():
        value = toolchain.get(part)
        if not value or not any(fnmatchcase(text, pin) for text in (value, version_in(value) or value)):
            return f"its {part} is {value or 'unknown'}, but the policy pins {pin}"
    return None


def version_in(text: str | None) -> str | None:
    match = _VERSION.search(text or "")
    return match[0] if match else None
