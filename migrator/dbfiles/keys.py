"""Find keys: the convolution that each describes, its tensor sizes, and its perf key.

Planning may parse every key of a DB. So the models are named tuples, and the two halves of a key,
which repeat far more often than whole keys do, are parsed once each.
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
BATCH_AND_SETTINGS = re.compile(rf"({_POSITIVE})-([0-9]+x.*)")
_HALVES = re.compile(rf"([^x]*x[^-]*-[^x]+)-{BATCH_AND_SETTINGS.pattern}")
# Group 2 is the input's depth. The filter and the output have one only if the input has.
SHAPE = re.compile("N-(?:N-)?N-N-(?(2)Nx)NxN-N-(?(2)N-)N-N".replace("N", f"({_N})"))
_SETTINGS = re.compile(
    rf"({_CROSSED})-({_CROSSED})-({_CROSSED})-({_N})-({_LAYOUT})(?:-({_LAYOUT})-({_LAYOUT}))?"
    rf"-((?:{_TYPE})(?:(?:{_TYPE}){{2}})?)-([FBW])"
    rf"(?:_g({_POSITIVE}))?(?:_ci(?:{_TYPE}))?(?:_cw(?:{_TYPE}))?(?:_co(?:{_TYPE}))?(_cxTF32)?"
    rf"(?:_si_({_DASHED}))?(?:_so_({_DASHED}))?(?:_sw_({_DASHED}))?(_det)?(_.*)?"
)
_PERF_KEY = re.compile(rf"([23](?:x{_N}){{20}})x(?:{_LAYOUT})x((?:{_TYPE})+)x([FBW])(?:xTF32)?")

Lengths = tuple[int, ...]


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
    perf_key_start: str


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
    tf32: bool
    deterministic: bool
    unknown_suffix: str
    perf_key_end: str


class Sizes(NamedTuple):
    """How large a convolution's tensors are, in elements and in bytes."""

    x_elements: int
    w_elements: int
    y_elements: int
    max_elements: int
    x_bytes: int
    w_bytes: int
    y_bytes: int
    max_bytes: int


class Problem(NamedTuple):
    """The convolution that a find key describes. `n` is its batch size."""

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

    @property
    def multiplications(self) -> int:
        weights = self.shape.ungrouped_weights // self.settings.groups
        return self.n * weights * prod(self.y_size)

    def sizes(self) -> Sizes | None:
        """Element spaces and byte spans, or None where an unknown suffix may change them."""
        shape, n, settings = self
        if settings.unknown_suffix:
            return None
        if settings.tensor_strides:
            x, w, y = self._strided_spaces(settings.tensor_strides)
        else:
            x = n * shape.in_per_image
            w = shape.ungrouped_weights // settings.groups
            y = n * shape.out_per_image
        x_width, w_width, y_width = settings.type_bytes
        if settings.direction != "F":
            x, y = y, x
            x_width, y_width = y_width, x_width
        x_bytes = x * x_width
        w_bytes = w * w_width
        y_bytes = y * y_width
        max_bytes = max(x_bytes, w_bytes, y_bytes)
        return Sizes(x, w, y, max(x, w, y), x_bytes, w_bytes, y_bytes, max_bytes)

    def perf_key(self) -> str:
        return f"{self.shape.perf_key_start}x{self.n}x{self.settings.perf_key_end}"

    def _strided_spaces(self, tensor_strides: tuple[Lengths, ...]) -> list[int]:
        shape = self.shape
        tensors = (
            (self.n, shape.in_channels, *shape.in_size),
            (self.k, self.c // self.settings.groups, *shape.filter),
            (self.n, shape.out_channels, *shape.out_size),
        )
        return list(map(_element_space, tensors, tensor_strides))


@lru_cache(maxsize=1 << 13)
def parse_key(key: str) -> Problem | None:
    """None for a malformed key."""
    if len(key) >= _LONGEST_KEY:
        return None
    halves = _HALVES.fullmatch(key)
    if not halves:
        return None
    head, batch, tail = halves.groups()
    shape = _parse_shape(head)
    settings = parse_settings(tail)
    if not shape or not settings or len(settings.pad) != len(shape.filter):
        return None
    return Problem(shape, int(batch), settings)


@lru_cache(maxsize=1 << 15)
def perf_key_of(key: str) -> str | None:
    problem = parse_key(key)
    if not problem:
        return None
    return problem.perf_key()


def sizes_of(key: str) -> dict[str, int]:
    """By their names in expressions. Empty if they cannot be read from the key."""
    problem = parse_key(key)
    sizes = problem.sizes() if problem else None
    return sizes._asdict() if sizes else {}


def is_perf_key(text: str) -> bool:
    return _PERF_KEY.fullmatch(text) is not None


def find_keys_among(sorted_keys: Sequence[str], perf_key: str) -> tuple[str, ...]:
    """Those that map to a perf key.

    The perf key gives how they start and two more pieces, so few other keys are parsed.
    """
    match = _PERF_KEY.fullmatch(perf_key)
    if not match:
        return ()
    numbers, dtype, direction = match.groups()
    rank, c, h, w, d, y, x, z, k, n, pad_h, pad_w, pad_d = numbers.split("x")[:13]
    if rank == "3":
        start = f"{c}-{d}-{h}-{w}-{z}x{y}x{x}-{k}-"
        batch_and_pad = f"-{n}-{pad_d}x{pad_h}x{pad_w}-"
    else:
        start = f"{c}-{h}-{w}-{y}x{x}-{k}-"
        batch_and_pad = f"-{n}-{pad_h}x{pad_w}-"
    type_and_direction = f"-{dtype}-{direction}"
    first = bisect_left(sorted_keys, start)
    end = bisect_left(sorted_keys, start + "\U0010ffff")
    alike = [key for key in sorted_keys[first:end] if batch_and_pad in key]
    found = [key for key in alike if type_and_direction in key and perf_key_of(key) == perf_key]
    return tuple(dict.fromkeys(found))


@lru_cache(maxsize=1 << 15)
def _parse_shape(text: str) -> Shape | None:
    match = SHAPE.fullmatch(text)
    if not match:
        return None
    c, d, h, w, z, y, x, k, out_d, out_h, out_w = map(int, match.groups(1))
    in_size: Lengths = (h, w)
    window: Lengths = (y, x)
    out_size: Lengths = (out_h, out_w)
    if match[2]:
        in_size = (d, h, w)
        window = (z, y, x)
        out_size = (out_d, out_h, out_w)
    return Shape(
        in_channels=c,
        in_size=in_size,
        filter=window,
        out_channels=k,
        out_size=out_size,
        in_per_image=c * d * h * w,
        out_per_image=k * out_d * out_h * out_w,
        ungrouped_weights=c * k * z * y * x,
        perf_key_start=f"{len(window)}x{c}x{h}x{w}x{d}x{y}x{x}x{z}x{k}",
    )


@lru_cache(maxsize=1 << 13)
def parse_settings(text: str) -> Settings | None:
    match = _SETTINGS.fullmatch(text)
    if not match:
        return None
    pad = _numbers(match[1], "x")
    stride = _numbers(match[2], "x")
    dilation = _numbers(match[3], "x")
    bias, layout, weights_layout, out_layout, dtype, direction, groups, tf32 = match.groups()[3:11]
    # The key has them as in, out, weights.
    strides = tuple(_numbers(group, "-") for group in match.group(12, 14, 13))
    rank = len(pad)
    if len(stride) != rank or len(dilation) != rank:
        return None
    for tensor in strides:
        if tensor and len(tensor) != rank + 2:
            return None
    if ("D" in layout) != (rank == 3):
        return None

    widths = tuple(TYPE_BYTES[name] for name in re.findall(_TYPE, dtype))
    if len(widths) == 1:
        widths *= 3
    tensor_strides = None
    if any(strides):
        tensor_strides = strides
    geometry = _depth_last(pad, 0) + _depth_last(stride, 0) + _depth_last(dilation, 0)
    perf_fields = [*map(str, geometry), bias, groups or "1", layout, dtype, direction]
    if tf32:
        perf_fields.append("TF32")
    return Settings(
        pad=pad,
        stride=stride,
        dilation=dilation,
        bias=int(bias),
        layout=layout,
        layouts=(layout, weights_layout or layout, out_layout or layout),
        dtype=dtype,
        type_bytes=widths,
        direction=direction,
        groups=int(groups or 1),
        tensor_strides=tensor_strides,
        tf32=bool(tf32),
        deterministic=bool(match[15]),
        unknown_suffix=match[16] or "",
        perf_key_end="x".join(perf_fields),
    )


def _numbers(text: str | None, separator: str) -> Lengths:
    if not text:
        return ()
    return tuple(map(int, text.split(separator)))


def _element_space(lengths: Lengths, strides: Lengths) -> int:
    """How many elements lie from a tensor's first to its last. With no strides it is packed."""
    if not strides:
        return prod(lengths)
    space = 1
    for length, stride in zip(lengths, strides, strict=True):
        space += (length - 1) * stride
    return space


def _depth_last(lengths: Lengths, depth_in_2d: int) -> Lengths:
    if len(lengths) == 2:
        return (*lengths, depth_in_2d)
    depth, height, width = lengths
    return height, width, depth
