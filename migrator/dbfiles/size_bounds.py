"""A quick upper bound on each key's tensor sizes, so that a size gate parses only large ones."""

import re
from collections.abc import Iterable
from functools import cache, partial
from math import inf

from migrator.dbfiles.keys import BATCH_AND_SETTINGS, SHAPE, TYPE_BYTES, parse_settings

_HEAD = re.compile(f"{SHAPE.pattern}-")
_WIDEST_TYPE = max(TYPE_BYTES.values())


def size_bounds(keys: Iterable[str]) -> list[float]:
    """For each key, a number that none of its sizes exceeds; infinite for an odd key.

    A key mostly starts with the same shape as its neighbour, and ends as many others do.
    """
    number = cache(int)
    scale_2d = cache(partial(_scale, 2))
    scale_3d = cache(partial(_scale, 3))
    bounds = []
    # These describe the latest shape.
    head = ""
    image = 0
    weight_bytes = 0
    scale = scale_2d
    for key in keys:
        tail = key.removeprefix(head)
        if tail == key:
            shape = _HEAD.match(key)
            if not shape:
                bounds.append(inf)
                continue
            c, d, h, w, z, y, x, k, out_d, out_h, out_w = map(number, shape.groups("1"))
            image = max(c * d * h * w, k * out_d * out_h * out_w, 1)
            weight_bytes = c * k * z * y * x * _WIDEST_TYPE
            head = shape[0]
            tail = key[shape.end() :]
            if shape[2]:
                scale = scale_3d
            else:
                scale = scale_2d
        bounds.append(image * scale(tail) + weight_bytes)
    return bounds


def _scale(rank: int, batch_and_settings: str) -> float:
    """The bytes for each element of an image. Unknown where a suffix has a say."""
    match = BATCH_AND_SETTINGS.fullmatch(batch_and_settings)
    if not match:
        return inf
    settings = parse_settings(match[2])
    if not settings or len(settings.pad) != rank:
        return inf
    if settings.tensor_strides or settings.unknown_suffix:
        return inf
    return int(match[1]) * max(settings.type_bytes)
