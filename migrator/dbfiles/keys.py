"""Find keys: the convolution that each describes, its tensor sizes, and its perf key.

Planning parses most keys of a DB. So the models are named tuples, and the two halves of a key, which repeat
far more often than whole keys do, are parsed once each.
"""

import re
from functools import lru_cache
from math import inf, prod
from typing import NamedTuple

TYPE_BYTES = {"FP64": 8, "INT64": 8, "FP32": 4, "INT32": 4, "FP16": 2, "BF16": 2, "INT8": 1, "FP8": 1, "BF8": 1}
LAYOUTS = ("NCHW", "NHWC", "NCDHW", "NDHWC", "CHWN", "NCHWc", "CHWNc")

_N = r"(?:0|[1-9][0-9]{0,17})"
_POSITIVE = r"[1-9][0-9]{0,17}"
_TYPE = "|".join(TYPE_BYTES)
_LAYOUT = "|".join(LAYOUTS)
_DASHED = rf"{_N}(?:-{_N}){{1,4}}"
_CROSSED = rf"{_N}(?:x{_N}){{1,2}}"

_LONGEST_KEY = 1000
_HALVES = re.compile(r"([^x]*+x[^-]*+-[^x]+)-([1-9][0-9]{0,17})-([0-9]++x.*)")
_SHAPE = re.compile("(N-N-N-NxN-N-N-N)|N-N-N-N-NxNxN-N-N-N-N".replace("N", _N))
_SETTINGS = re.compile(
    rf"({_CROSSED})-({_CROSSED})-({_CROSSED})-({_N})-({_LAYOUT})(?:-({_LAYOUT})-({_LAYOUT}))?"
    rf"-((?:{_TYPE})(?:(?:{_TYPE}){{2}})?)-([FBW])"
    rf"(?:_g({_POSITIVE}))?(?:_ci(?:{_TYPE}))?(?:_cw(?:{_TYPE}))?(?:_co(?:{_TYPE}))?(_cxTF32)?"
    rf"(?:_si_({_DASHED}))?(?:_so_({_DASHED}))?(?:_sw_({_DASHED}))?(?:_det)?(_.*)?"
)
_PERF_KEY = re.compile(rf"[23](?:x{_N}){{20}}x(?:{_LAYOUT})x(?:{_TYPE})+x[FBW](?:xTF32)?")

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
    most_per_image: int
    ungrouped_weights: int


class Settings(NamedTuple):
    """The part of a key after the batch size. Triples are in, weights, out.

    `plain_width` is the widest type's bytes, or 0 where a suffix has a say in the sizes.
    """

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
    tf32: bool
    tensor_strides: tuple[Lengths, ...] | None
    unknown_suffix: str
    plain_width: int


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
        x, w, y = n * shape.in_per_image, shape.ungrouped_weights // settings.groups, n * shape.out_per_image
        if settings.tensor_strides:
            x, w, y = self._strided_spaces(settings.tensor_strides)
        x_width, w_width, y_width = settings.type_bytes
        if settings.direction != "F":
            x, y, x_width, y_width = y, x, y_width, x_width
        x_bytes, w_bytes, y_bytes = x * x_width, w * w_width, y * y_width
        most = max(x, w, y)
        most_bytes = most * x_width if x_width == w_width == y_width else max(x_bytes, w_bytes, y_bytes)
        return _new_tuple(Sizes, (x, w, y, most, x_bytes, w_bytes, y_bytes, most_bytes))

    def perf_key(self) -> str:
        shape, n, settings = self
        fields = (
            self.rank,
            shape.in_channels,
            *_depth_last(shape.in_size, 1),
            *_depth_last(shape.filter, 1),
            shape.out_channels,
            n,
            *_depth_last(settings.pad, 0),
            *_depth_last(settings.stride, 0),
            *_depth_last(settings.dilation, 0),
            settings.bias,
            settings.groups,
            settings.layout,
            settings.dtype,
            settings.direction,
        )
        return "x".join(map(str, fields)) + ("xTF32" if settings.tf32 else "")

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


def parse_key(key: str) -> Problem | None:
    """None for a malformed key."""
    halves = _HALVES.fullmatch(key) if len(key) < _LONGEST_KEY else None
    if not halves:
        return None
    head, batch, tail = halves.groups()
    shape, settings = _shape(head), _settings(tail)
    if not shape or not settings or len(settings.pad) != len(shape.filter):
        return None
    return _new_tuple(Problem, (shape, int(batch), settings))


def span_bound(key: str) -> float:
    """No size of the key exceeds this. It is much quicker than parsing, and infinite for an odd key."""
    halves = _HALVES.fullmatch(key) if len(key) < _LONGEST_KEY else None
    if not halves:
        return inf
    head, batch, tail = halves.groups()
    shape, settings = _shape(head), _settings(tail)
    if not shape or not settings or not settings.plain_width or len(settings.pad) != len(shape.filter):
        return inf
    data = int(batch) * shape.most_per_image
    return (data if data > shape.ungrouped_weights else shape.ungrouped_weights) * settings.plain_width


@lru_cache(maxsize=1 << 15)
def perf_key_of(key: str) -> str | None:
    problem = parse_key(key)
    return problem.perf_key() if problem else None


def is_perf_key(text: str) -> bool:
    return _PERF_KEY.fullmatch(text) is not None


def find_key_pattern(perf_key: str) -> tuple[str, str]:
    """How every find key that maps to this perf key starts, and a piece that each holds further on."""
    fields = perf_key.split("x")
    in_size, window, pad = (
        [fields[at + 2], *fields[at : at + 2]] if fields[0] == "3" else fields[at : at + 2] for at in (2, 5, 10)
    )
    return "-".join([fields[1], *in_size, "x".join(window), fields[8], ""]), f"-{fields[9]}-{'x'.join(pad)}-"


@lru_cache(maxsize=1 << 15)
def _shape(text: str) -> Shape | None:
    if not (match := _SHAPE.fullmatch(text)):
        return None
    numbers = _numbers(text.replace("x", "-"), "-")
    rank = 2 if match[1] else 3
    first, window, last = numbers[: rank + 1], numbers[rank + 1 : 2 * rank + 1], numbers[2 * rank + 1 :]
    images, weights = (prod(first), prod(last)), first[0] * last[0] * prod(window)
    return _new_tuple(Shape, (first[0], first[1:], window, last[0], last[1:], *images, max(images), weights))


@lru_cache(maxsize=1 << 13)
def _settings(text: str) -> Settings | None:
    match = _SETTINGS.fullmatch(text)
    if not match:
        return None
    pad, stride, dilation = (_numbers(group, "x") for group in match.group(1, 2, 3))
    bias, layout, weights_layout, out_layout, dtype, direction, groups, tf32 = match.groups()[3:11]
    strides = tuple(_numbers(group, "-") if group else () for group in match.group(12, 14, 13))
    if not len(pad) == len(stride) == len(dilation) or any(s and len(s) != len(pad) + 2 for s in strides):
        return None
    if ("D" in layout) != (len(pad) == 3):
        return None
    widths = tuple(TYPE_BYTES[name] for name in re.findall(_TYPE, dtype))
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
        tf32=bool(tf32),
        tensor_strides=strides if any(strides) else None,
        unknown_suffix=match[15] or "",
        plain_width=0 if any(strides) or match[15] else max(widths),
    )


def _numbers(text: str, separator: str) -> Lengths:
    return tuple(map(int, text.split(separator)))


def _depth_last(lengths: Lengths, depth_in_2d: int) -> Lengths:
    return (*lengths, depth_in_2d) if len(lengths) == 2 else (*lengths[1:], lengths[0])
