"""What people paste: keys, failure lines, MIOpenDriver commands and run-time warnings."""

import re
from typing import NamedTuple

from migrator.dbfiles.keys import is_perf_key, parse_key
from migrator.errors import InputError
from migrator.review.logged_commands import keys_of_command

_QUOTE_MARKS = re.compile(r"^[ \t]{0,8}(?:>[ \t]?){0,8}>(?:[ \t]|(?=\r?$))", re.MULTILINE)
_WARNING = re.compile(
    r"Invalid\s+config\s+loaded\s+from\s+Perf\s+Db:\s*([^\s:]{1,999}):"
    r"(.{1,4000}?)(?:\.\s+Performance\b|\.?\s*\Z)",
    re.DOTALL,
)


class RejectedConfig(NamedTuple):
    """A config that MIOpen would not use at run time. Its warning names no key."""

    solver: str
    config: str


def unquoted(text: str) -> str:
    """Without the `> ` of an e-mail or a comment."""
    return _QUOTE_MARKS.sub("", text)


def rejected_config(text: str) -> RejectedConfig | None:
    warning = _WARNING.search(text)
    return RejectedConfig(warning[1], " ".join(warning[2].split())) if warning else None


def subject_of(text: str) -> list[str] | RejectedConfig:
    """The first that it holds of: a find key, a driver command, a perf key, a warning."""
    text = unquoted(text)
    words: list[str] = re.findall(r"[0-9][\w-]*", text)
    keys = [word for word in words if parse_key(word)][:1] or keys_of_command(text)
    # A failure line whose find key is mangled must not be taken for one about its perf key.
    if not keys and "fdb-key:" not in text:
        keys = list(filter(is_perf_key, words))[:1]
    if subject := keys or rejected_config(text):
        return subject
    raise InputError(
        f"{text.strip()[:200]!r} holds no well-formed find key or perf key, "
        "MIOpenDriver command or run-time warning",
        "A find key looks like 1000-13-13-1x1-512-13-13-16-0x0-1x1-1x1-0-NCHW-FP16-B.",
    )
