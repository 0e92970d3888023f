"""From a MIOpenDriver command, as typed or as MIOpen logs it, to the find keys that it runs."""

import re
from collections.abc import Iterator

from migrator.dbfiles.keys import parse_key
from migrator.errors import InputError
from migrator.evidence.methods.numerics.driver import COMMANDS, DIRECTIONS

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
}
_NAMES = {f"-{letter}": name for name, (letter, _) in _OPTIONS.items()}
_NAMES |= {f"--{name}": name for name in _OPTIONS}
_TYPES = {command: dtype for dtype, command in COMMANDS.items()}
_COMMAND = re.compile(rf"(?<![\w-])({'|'.join(_TYPES)})(?=\s+-|\s*\Z)")
_OPTION = re.compile(r"\s+(--\w{1,40}|-\S)(?:\s+|\Z)([^\s|;&]{0,200})")
_CHECK_IT = "Correct the command, or give the find key."


def keys_of_command(text: str) -> list[str]:
    """One for each direction of the first command. Empty if the text holds no command."""
    text = re.sub(r"\\\r?\n|['\"`]", " ", text)
    command = _COMMAND.search(text)
    if not command:
        return []
    options = {name: default for name, (_, default) in _OPTIONS.items()}
    position = command.end()
    while option := _OPTION.match(text, position):
        if option[1] in _NAMES:
            options[_NAMES[option[1]]] = option[2]
        position = option.end()
    if stray := re.match(r"[^\n|;&>]{0,80}?\s(-\S+)", text[position:]):
        raise InputError(f"the command cannot be read from {stray[0].strip()!r} on", _CHECK_IT)
    if (options["mode"], options["pad_mode"]) != ("conv", "default"):
        problem = "only a plain convolution can be read, with -m conv and the default pad_mode"
        raise InputError(problem, "Give the find key, which MIOPEN_LOG_LEVEL=6 shows.")
    keys = list(_keys(options, _TYPES[command[1]]))
    if not keys or not all(map(parse_key, keys)):
        raise InputError("the command describes no valid convolution", _CHECK_IT)
    return keys


def _keys(options: dict[str, str], dtype: str) -> Iterator[str]:
    def number(name: str) -> int:
        if not re.fullmatch("[0-9]{1,18}", options[name]):
            raise InputError(f"the command's {name} is {options[name]!r}, not a number", _CHECK_IT)
        return int(options[name])

    axes = "dhw" if number("spatial_dim") == 3 else "hw"

    def lengths(name: str) -> list[int]:
        return [number(f"{name}_{axis}") for axis in axes]

    x, window, pad, stride, dilation = map(lengths, ("in", "fil", "pad", "conv_stride", "dilation"))
    spans = [step * (length - 1) + 1 for step, length in zip(dilation, window, strict=True)]
    if 0 in stride:
        return
    y = [(x[i] + 2 * pad[i] - spans[i]) // stride[i] + 1 for i in range(len(axes))]
    plain = f"NC{axes.upper()}"
    layouts = [options[f"{tensor}_layout"] or plain for tensor in ("in", "fil", "out")]
    groups = number("group_count")

    for letter, direction in DIRECTIONS.items():
        if number("forw") and not number("forw") & direction.mask:
            continue
        tensors = [[number("in_channels"), *x], [number("out_channels"), *y]]
        first, last = tensors if letter == "F" else reversed(tensors)
        own_layouts = layouts if letter == "F" else layouts[::-1]
        fields: list[object] = [*first, _crossed(window), *last, number("batchsize")]
        fields += [*map(_crossed, (pad, stride, dilation)), 0]
        fields += [plain] if set(layouts) == {plain} else own_layouts
        key = "-".join(map(str, [*fields, dtype, letter]))
        yield key if groups == 1 else f"{key}_g{groups}"


def _crossed(lengths: list[int]) -> str:
    return "x".join(map(str, lengths))
