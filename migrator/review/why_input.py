"""What people paste: keys, failure lines, MIOpenDriver commands and run-time warnings."""

import re
from typing import NamedTuple

from migrator.dbfiles.keys import is_perf_key, parse_key
from migrator.errors import InputError
from migrator.review.log_text import as_printed
from migrator.review.logged_commands import Shapes, shapes_of_commands
from migrator.review.run_time_warnings import Clue, clues_in, unreadable_files

_ANY_WARNING = re.compile(r"MIOpen\S{0,12}: (?:Warning|Error) \[(\w{1,99})\]")


class Mentions(NamedTuple):
    """All that a text asks about. `errors` are those of commands that could not be read."""

    shapes: Shapes
    clues: list[Clue]
    unreadable_files: list[str]
    errors: list[InputError]


def mentions_in(text: str) -> Mentions:
    """A perf key counts only where there is no find key and no command."""
    text = as_printed(text, _readable)
    shapes, errors = _shapes_in(text)
    mentions = Mentions(shapes, clues_in(text), unreadable_files(text), errors)
    if shapes or mentions.clues or mentions.unreadable_files:
        return mentions
    if errors:
        raise errors[0]
    if warning := _ANY_WARNING.search(text):
        problem = f"MIOpen's message from {warning[1]} names no shape, DB entry or DB file"
        next_step = "Run the program with MIOPEN_ENABLE_LOGGING_CMD=1, and give that log."
        raise InputError(problem, next_step)
    raise InputError(
        f"{text.strip()[:200]!r} is no file, and holds no well-formed find key or perf key, "
        "MIOpenDriver command or run-time warning",
        "A find key looks like 1000-13-13-1x1-512-13-13-16-0x0-1x1-1x1-0-NCHW-FP16-B.",
    )


def _readable(text: str) -> int:
    """A command that is broken in two gives an error, and its second half may pass for a shape."""
    shapes, errors = _shapes_in(text)
    return len(shapes) - 2 * len(errors)


def _shapes_in(text: str) -> tuple[Shapes, list[InputError]]:
    words = dict.fromkeys(re.findall(r"[0-9][\w-]*", text))
    of_commands, errors = shapes_of_commands(text)
    shapes: Shapes = {word: [] for word in words if parse_key(word)}
    spelt_out = set(shapes)
    for key, others in of_commands.items():
        # A verbose log has the key that the command really had.
        if spelt_out.isdisjoint([key, *others]):
            shapes[key] = others
    # A failure line whose find key is mangled must not be taken for one about its perf key.
    if not shapes and "fdb-key:" not in text:
        shapes = {word: [] for word in words if is_perf_key(word)}
    return shapes, errors
