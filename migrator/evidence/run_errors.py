"""Finding, in the log of a run that went wrong, the words that say why."""

import re

from migrator.support.refusal import Refusal, RefusalKind

_CAUSES = [
    re.compile(pattern)
    for pattern in (
        r"error while loading shared libraries: (.+)",
        r"(symbol lookup error: .+)",
        r"(version `[^']+' not found.*)",
        r'(Db file does not exist".+")',
        r'C\+\+ exception with description "(.+)" thrown',
        r"what\(\): +(.+)",
        r"(Memory access fault by GPU.*)",
        r"MIOpen Error: (?:\S+:[0-9]+: )?(.+)",
        r"(No device)",
    )
]

_LOADER_WARNINGS = [
    re.compile(warning.replace(" ", r"\s+") + r"[^\r\n]{0,300}")
    for warning in (
        "CK grouped conv library not found",
        "Failed to resolve symbols in CK grouped conv library",
        "CK grouped conv API version mismatch",
    )
]
_FAILED_CHECK = re.compile(r"Failure\n(Value of: .+)")
# googletest's banners, and the test's own progress.
_ROUTINE = re.compile(r"\[[ A-Z=-]{10}\]|Running main|PRNG|Note:|Handle CU|FDB:|Lines of|SIMULATED")
_ENDS = 100_000
_LONGEST = 240


def cause_in(log: str) -> str | None:
    """A message that is known to end a run, or else the log's last words."""
    if cause := known_cause_in(log):
        return cause
    last_lines = _lines(log)[-4:]
    if last_check := _FAILED_CHECK.search("\n".join(last_lines)):
        return last_check[1][:_LONGEST]
    if last_lines and not _ROUTINE.match(last_lines[-1]):
        return last_lines[-1][:_LONGEST]
    return None


def known_cause_in(log: str) -> str | None:
    text = "\n".join(_lines(log))
    for pattern in _CAUSES:
        if found := pattern.search(text):
            return found[1][:_LONGEST]
    return None


def unloaded_part(log: str) -> Refusal | None:
    """MIOpen only warns when it cannot load CK, and carries on without it."""
    for pattern in _LOADER_WARNINGS:
        if warning := pattern.search(log):
            quoted = " ".join(warning[0].split())
            return Refusal(RefusalKind.UNSOUND_BUILD, f"the build could not load CK: {quoted}")
    return None


def _lines(log: str) -> list[str]:
    """From both ends of the log, and each cut short, so that searching them is quick."""
    if len(log) > 2 * _ENDS:
        log = f"{log[:_ENDS]}\n{log[-_ENDS:]}"
    return [line.strip()[: 4 * _LONGEST] for line in log.splitlines() if line.strip()]
