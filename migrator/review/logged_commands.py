"""From MIOpenDriver commands, as typed or as MIOpen logs them, to the find keys that they run."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from migrator.dbfiles.keys import parse_key
from migrator.errors import InputError
from migrator.evidence.methods.numerics.driver import COMMANDS, DIRECTIONS, key_type

# By the driver's long name for an option: its letter and its default.
_OPTIONS = {
    "batchsize": ("n", "100"),
    "in_channels": ("c", "3"),
    "out_channels": ("k", "32"),
    "group_count": ("g", "1"),
    "spatial_dim": ("_", "2"),
    "forw": ("F", "0"),
    "mode": ("m", "conv"),
    "pad_mode": ("z", "default"),
    "math_type": ("M", "-1"),
    "tensor_vect": ("Z", "0"),
    "in_cast_type": ("U", "-1"),
    "wei_cast_type": ("R", "-1"),
    "out_cast_type": ("T", "-1"),
    "in_layout": ("I", ""),
    "fil_layout": ("f", ""),
    "out_layout": ("O", ""),
    "in_d": ("!", "32"),
    "in_h": ("H", "32"),
    "in_w": ("W", "32"),
    "fil_d": ("@", "3"),
    "fil_h": ("y", "3"),
    "fil_w": ("x", "3"),
    "pad_d": ("$", "0"),
    "pad_h": ("p", "0"),
    "pad_w": ("q", "0"),
    "conv_stride_d": ("#", "1"),
    "conv_stride_h": ("u", "1"),
    "conv_stride_w": ("v", "1"),
    "dilation_d": ("^", "1"),
    "dilation_h": ("l", "1"),
    "dilation_w": ("j", "1"),
    "trans_output_pad_d": ("%", "0"),
    "trans_output_pad_h": ("Y", "0"),
    "trans_output_pad_w": ("X", "0"),
}
_NAMES = {f"-{letter}": name for name, (letter, _) in _OPTIONS.items()}
_NAMES |= {f"--{name}": name for name in _OPTIONS}
_COMMAND = re.compile(rf"(?:-m|--mode)\s+conv|(?<![\w-])({'|'.join(COMMANDS)})(?=\s+-|\s*\Z)")
_OPTION = re.compile(r"\s+(--\w{1,40}|-\S)(?:\s+|\Z)([^\s|;&]{0,200})")
# An option that follows something else, or one on the next line, where a terminal broke a word.
_STRAY = re.compile(
    r"[^\n|;&>]{0,80}?(?:\s--?[A-Za-z]\S*| -\n|\n\S{1,16}(?: \S+)? -[A-Za-z] [0-9])"
)
_CHECK_IT = "Correct the command, or give the find key."
# A transposed convolution runs its forward pass as backward data, and the other way round.
_TRANSPOSED = {"F": "B", "B": "F", "W": "W"}
_LONGEST_PREFIX = 300
_MOST_OUTPUT_PADS = 8

# By find key, the other keys that the same command may have run.
Shapes = dict[str, list[str]]


class _Command(NamedTuple):
    """One command. `prefix` is what stands before its name, on the same line."""

    prefix: str
    name: str
    options: dict[str, str]

    @property
    def is_logged(self) -> bool:
        return "[LogCmd" in self.prefix

    @property
    def is_transposed(self) -> bool:
        return self.options["mode"] == "trans"

    @property
    def axes(self) -> str:
        return "dhw" if self.number("spatial_dim") == 3 else "hw"

    def number(self, option: str) -> int:
        value = self.options[option]
        if not re.fullmatch("[0-9]{1,18}", value):
            raise InputError(f"the command's {option} is {value!r}, not a number", _CHECK_IT)
        return int(value)

    def lengths(self, option: str) -> list[int]:
        return [self.number(f"{option}_{axis}") for axis in self.axes]


def shapes_of_commands(text: str) -> tuple[Shapes, list[InputError]]:
    """One for each direction of each command, and an error for each that cannot be read."""
    text = re.sub(r"\\\r?\n|['\"`]", " ", text)
    starts = [match for match in _COMMAND.finditer(text) if match[1]]
    ends = [*(match.start() for match in starts[1:]), len(text)]
    shapes: Shapes = {}
    errors = []
    for start, end in zip(starts, ends, strict=False):
        before = text[max(start.start() - _LONGEST_PREFIX, 0) : start.start()]
        try:
            command = _read(before.rpartition("\n")[2], start[1], text[start.end() : end])
            shapes |= _shapes(command)
        except InputError as error:
            errors.append(error)
    return shapes, errors


def _read(prefix: str, name: str, arguments: str) -> _Command:
    given = {}
    position = 0
    while option := _OPTION.match(arguments, position):
        if option[1] in _NAMES:
            given[_NAMES[option[1]]] = option[2]
        position = option.end()
    if stray := _STRAY.match(arguments, position):
        raise InputError(f"the command cannot be read from {stray[0].strip()!r} on", _CHECK_IT)
    options = {option: default for option, (_, default) in _OPTIONS.items()} | given
    command = _Command(prefix, name, options)
    if command.is_logged and "forw" not in given:
        raise InputError("the logged command is cut off before its -F", _CHECK_IT)
    if options["mode"] not in ("conv", "trans"):
        raise InputError(f"the command's mode is {options['mode']!r}", "Use conv or trans.")
    if (options["pad_mode"], options["tensor_vect"]) != ("default", "0"):
        problem = "a command with a pad_mode or with vectorized tensors cannot be read"
        raise InputError(problem, "Give the find key, which MIOPEN_LOG_LEVEL=6 shows.")
    return command


def _shapes(command: _Command) -> Shapes:
    shapes = {}
    passes = command.number("forw") or sum(direction.mask for direction in DIRECTIONS.values())
    for letter, direction in DIRECTIONS.items():
        if passes & direction.mask and 0 not in command.lengths("conv_stride"):
            key, *others = _keys(command, _TRANSPOSED[letter] if command.is_transposed else letter)
            shapes[key] = others
    if not shapes or not all(map(parse_key, shapes)):
        raise InputError("the command describes no valid convolution", _CHECK_IT)
    return shapes


def _keys(command: _Command, direction: str) -> Iterator[str]:
    """The key that it stands for, and then those that it may."""

    def in_key_order(of_tensors: list[str]) -> list[str]:
        is_in_order = (direction == "F") != command.is_transposed
        return of_tensors if is_in_order else of_tensors[::-1]

    plain = f"NC{command.axes.upper()}"
    layouts = [command.options[f"{tensor}_layout"] or plain for tensor in ("in", "fil", "out")]
    layout = plain if set(layouts) == {plain} else "-".join(in_key_order(layouts))
    window, *settings = (
        _joined(command.lengths(option), "x")
        for option in ("fil", "pad", "conv_stride", "dilation")
    )
    middle = _joined([command.number("batchsize"), *settings, 0, layout], "-")

    groups = command.number("group_count")
    suffix = f"_g{groups}" if groups > 1 else ""
    casts = [command.options[f"{tensor}_cast_type"] for tensor in ("in", "wei", "out")]
    for mark, cast in zip(("_ci", "_cw", "_co"), in_key_order(casts), strict=True):
        if cast != "-1":
            suffix += mark + cast.upper()

    own = _joined([command.number("in_channels"), *command.lengths("in")], "-")
    for result, (dtype, mode) in product(_results(command), _precisions(command, direction)):
        first, last = in_key_order([own, _joined(result, "-")])
        yield f"{first}-{window}-{last}-{middle}-{dtype}-{direction}{suffix}{mode}"


def _precisions(command: _Command, direction: str) -> list[tuple[str, str]]:
    """Each as a key's type and its suffix."""
    dtype = key_type(command.name, direction)
    if command.name == "convint8":
        # The driver of ROCm 6.4 has an INT8 output, as a program that logs this command may.
        return [(dtype, ""), ("INT8", "")]
    math_type = command.options["math_type"]
    is_overridden = math_type == "-1" and "MIOPEN_TF32_OVERRIDE=1" in command.prefix
    if dtype == "FP32" and (math_type == "0" or is_overridden):
        return [(dtype, "_cxTF32"), (dtype, "")]
    return [(dtype, "")]


def _results(command: _Command) -> list[list[int]]:
    """The channels and size of the result, for each output padding that it may have."""
    channels = command.number("out_channels")
    groups = command.number("group_count") or 1
    if command.is_transposed and (command.is_logged or channels % groups):
        channels *= groups  # MIOpen logs those of one group.
    sizes = []
    for axis in command.axes:
        length, window, pad, stride, dilation, extra = (
            command.number(f"{option}_{axis}")
            for option in ("in", "fil", "pad", "conv_stride", "dilation", "trans_output_pad")
        )
        span = dilation * (window - 1) + 1 - 2 * pad
        if command.is_transposed:
            # MIOpen does not log the output padding, which is less than the stride.
            extras = [extra] if extra else list(range(min(stride, _MOST_OUTPUT_PADS)))
            sizes.append([(length - 1) * stride + span + extra for extra in extras])
        else:
            sizes.append([(length - span) // stride + 1])
    return [[channels, *size] for size in product(*sizes)]


def _joined(fields: Iterable[object], separator: str) -> str:
    return separator.join(map(str, fields))
