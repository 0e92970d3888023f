"""Find keys: the convolution that each describes, its tensor sizes, and its perf key.

Planning may parse every key of a DB. So the models are named tuples, and the two halves of a key, which repeat
far more often than whole keys do, are parsed once each.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

TYPE_BYTES = {
    "FP64": 8,
    "INT64": 8,
    "FP32": 4,
    "INT32": 4,
    "FP16": 2,
    "BF16": 2,
    "INT8": 1,
    "FP8": 1,
    "BF8": 1,
}
LAYOUTS = ("NCHW", "NHWC", "NCDHW", "NDHWC", "CHWN", "NCHWc", "CHWNc")

_N = r"(?:0|[1-9][0-9]{0,17})"
_POSITIVE = r"[1-9][0-9]{0,17}"
_TYPE = "|".join(TYPE_BYTES)
_LAYOUT = "|".join(LAYOUTS)
_DASHED = rf"{_N}(?:-{_N}){{1,4}}"
_CROSSED = rf"{_N}(?:x{_N}){{1,2}}"

_LONGEST_KEY = 1000
BATCH_AND_SETTINGS = re.compile(rf"({_POSITIVE})-([0-9]++x.*)")
_HALVES = re.compile(rf"([^x]*+x[^-]*+-[^x]+)-{BATCH_AND_SETTINGS.pattern}")
# Group 2 is the input's depth. The filter and the output have one only if the input has.
SHAPE = re.compile("N-(?:N-)?N-N-(?(2)Nx)NxN-N-(?(2)N-)N-N".replace("N", f"({_N})"))
_SETTINGS = re.compile(
    rf"({_CROSSED})-({_CROSSED})-({_CROSSED})-({_N})-({_LAYOUT})(?:-({_LAYOUT})-({_LAYOUT}))?"
    rf"-((?:{_TYPE})(?:(?:{_TYPE}){{2}})?)-([FBW])"
    rf"(?:_g({_POSITIVE}))?(?:_ci(?:{_TYPE}))?(?:_cw(?:{_TYPE}))?(?:_co(?:{_TYPE}))?(_cxTF32)?"
    rf"(?:_si_({_DASHED}))?(?:_so_({_DASHED}))?(?:_sw_({_DASHED}))?(?:_det)?(_.*)?"
)
_PERF_KEY = re.compile(rf"([23](?:x{_N}){{20}})x(?:{_LAYOUT})x((?:{_TYPE})+)x([FBW])(?:xTF32)?")

Lengths = tuple[int, ...]
# Twice as fast as calling a named tuple's class.
_new_tuple = tuple.__new__


class Shape(NamedTuple):
    """The part of a key before the batch size. "In" is x under `F`, and y under `B` and `W`."""

    in_channels: int
    in_size: Lengths
    filter: Lengths
    out_channels: int
    out_size: Lengths
    in_per_image: int
    out_per_image: int
    ungrouped_weights: int


class Settings(NamedTuple):
    """The part of a key after the batch size. Triples are in, weights, out."""

    pad: Lengths
    stride: Lengths
    dilation: Lengths
    bias: int
    layout: str
    layouts: tuple[str, ...]
    dtype: str
    type_bytes: Lengths
    direction: str
    groups: int
    tensor_strides: tuple[Lengths, ...] | None
    unknown_suffix: str
    perf_key_end: str


class Sizes(NamedTuple):
    x_elements: int
    w_elements: int
    y_elements: int
    max_elements: int
    x_bytes: int
    w_bytes: int
    y_bytes: int
    max_bytes: int


class Problem(NamedTuple):
    shape: Shape
    n: int
    settings: Settings

    @property
    def rank(self) -> int:
        return len(self.shape.filter)

    @property
    def is_forward(self) -> bool:
        return self.settings.direction == "F"

    @property
    def c(self) -> int:
        return self.shape.in_channels if self.is_forward else self.shape.out_channels

    @property
    def k(self) -> int:
        return self.shape.out_channels if self.is_forward else self.shape.in_channels

    @property
    def x_size(self) -> Lengths:
        return self.shape.in_size if self.is_forward else self.shape.out_size

    @property
    def y_size(self) -> Lengths:
        return self.shape.out_size if self.is_forward else self.shape.in_size

    def sizes(self) -> Sizes | None:
        """Element spaces and byte spans, or None where an unknown suffix may change them."""
        shape, n, settings = self
        if settings.unknown_suffix:
            return None
        x, w, y = (
            n * shape.in_per_image,
            shape.ungrouped_weights // settings.groups,
            n * shape.out_per_image,
        )
        if settings.tensor_strides:
            x, w, y = self._strided_spaces(settings.tensor_strides)
        x_width, w_width, y_width = settings.type_bytes
        if settings.direction != "F":
            x, y, x_width, y_width = y, x, y_width, x_width
        x_bytes, w_bytes, y_bytes = x * x_width, w * w_width, y * y_width
        most = max(x, w, y)
        most_bytes = (
            most * x_width if x_width == w_width == y_width else max(x_bytes, w_bytes, y_bytes)
        )
        return _new_tuple(Sizes, (x, w, y, most, x_bytes, w_bytes, y_bytes, most_bytes))

    def perf_key(self) -> str:
        (c, in_size, window, k, *_), n, settings = self
        shape = "x".join(
            map(str, (len(window), c, *_depth_last(in_size, 1), *_depth_last(window, 1), k, n))
        )
        return f"{shape}x{settings.perf_key_end}"

    def _strided_spaces(self, tensor_strides: tuple[Lengths, ...]) -> list[int]:
        shape = self.shape
        tensors = (
            (self.n, shape.in_channels, *shape.in_size),
            (self.k, self.c // self.settings.groups, *shape.filter),
            (self.n, shape.out_channels, *shape.out_size),
        )
        return [
            1 + sum((length - 1) * stride for length, stride in zip(lengths, strides, strict=True))
            if strides
            else prod(lengths)
            for lengths, strides in zip(tensors, tensor_strides, strict=True)
        ]


@lru_cache(maxsize=1 << 13)
def parse_key(key: str) -> Problem | None:
    """None for a malformed key."""
    halves = _HALVES.fullmatch(key) if len(key) < _LONGEST_KEY else None
    if not halves:
        return None
    head, batch, tail = halves.groups()
    shape, settings = _shape(head), parse_settings(tail)
    if not shape or not settings or len(settings.pad) != len(shape.filter):
        return None
    return _new_tuple(Problem, (shape, int(batch), settings))


@lru_cache(maxsize=1 << 15)
def perf_key_of(key: str) -> str | None:
    problem = parse_key(key)
    return problem.perf_key() if problem else None


def is_perf_key(text: str) -> bool:
    return _PERF_KEY.fullmatch(text) is not None


def find_keys_among(sorted_keys: Sequence[str], perf_key: str) -> tuple[str, ...]:
    """Those that map to a perf key. It gives how they start and two more pieces, so few others are parsed."""
    if not (match := _PERF_KEY.fullmatch(perf_key)):
        return ()
    fields, (dtype, direction) = match[1].split("x"), match.group(2, 3)
    in_size, window, pad = (
        [fields[at + 2], *fields[at : at + 2]] if fields[0] == "3" else fields[at : at + 2]
        for at in (2, 5, 10)
    )
    start = "-".join([fields[1], *in_size, "x".join(window), fields[8], ""])
    batch_and_pad, kind = f"-{fields[9]}-{'x'.join(pad)}-", f"-{dtype}-{direction}"
    near = sorted_keys[
        bisect_left(sorted_keys, start) : bisect_left(sorted_keys, start + "\U0010ffff")
    ]
    return tuple(
        {
            key: None
            for key in near
            if kind in key and batch_and_pad in key and perf_key_of(key) == perf_key
        }
    )


@lru_cache(maxsize=1 << 15)
def _shape(text: str) -> Shape | None:
    if not (match := SHAPE.fullmatch(text)):
        return None
    c, d, h, w, z, y, x, k, out_d, out_h, out_w = map(int, match.groups(1))
    lengths = slice(0 if match[2] else 1, None)
    in_size, window, out_size = (
        (d, h, w)[lengths],
        (z, y, x)[lengths],
        (out_d, out_h, out_w)[lengths],
    )
    counts = c * d * h * w, k * out_d * out_h * out_w, c * k * z * y * x
    return _new_tuple(Shape, (c, in_size, window, k, out_size, *counts))


@lru_cache(maxsize=1 << 13)
def parse_settings(text: str) -> Settings | None:
    match = _SETTINGS.fullmatch(text)
    if not match:
        return None
    pad, stride, dilation = (_numbers(group, "x") for group in match.group(1, 2, 3))
    bias, layout, weights_layout, out_layout, dtype, direction, groups, tf32 = match.groups()[3:11]
    strides = tuple(_numbers(group, "-") if group else () for group in match.group(12, 14, 13))
    if not len(pad) == len(stride) == len(dilation) or any(
        s and len(s) != len(pad) + 2 for s in strides
    ):
        return None
    if ("D" in layout) != (len(pad) == 3):
        return None
    widths = tuple(TYPE_BYTES[name] for name in re.findall(_TYPE, dtype))
    geometry = (length for lengths in (pad, stride, dilation) for length in _depth_last(lengths, 0))
    perf_fields = [*map(str, geometry), bias, groups or "1", layout, dtype, direction]
    return Settings(
        pad=pad,
        stride=stride,
        dilation=dilation,
        bias=int(bias),
        layout=layout,
        layouts=(layout, weights_layout or layout, out_layout or layout),
        dtype=dtype,
        type_bytes=widths if len(widths) == 3 else widths * 3,
        direction=direction,
        groups=int(groups or 1),
        tensor_strides=strides if any(strides) else None,
        unknown_suffix=match[15] or "",
        perf_key_end="x".join(perf_fields) + ("xTF32" if tf32 else ""),
    )


def _numbers(text: str, separator: str) -> Lengths:
    return tuple(map(int, text.split(separator)))


def _depth_last(lengths: Lengths, depth_in_2d: int) -> Lengths:
    return (*lengths, depth_in_2d) if len(lengths) == 2 else (*lengths[1:], lengths[0])
