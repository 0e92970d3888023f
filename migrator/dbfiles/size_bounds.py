"""A quick upper bound on the tensor sizes of each key in a file, so that a size gate parses only the large ones."""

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
    number, scale_2d, scale_3d = cache(int), cache(partial(_scale, 2)), cache(partial(_scale, 3))
    bounds, head, image, weight_bytes, scale = [], "", 0, 0, scale_2d
    for key in keys:
        if (tail := key.removeprefix(head)) == key:
            if not (shape := _HEAD.match(key)):
                bounds.append(inf)
                continue
            c, d, h, w, z, y, x, k, out_d, out_h, out_w = map(number, shape.groups("1"))
            image, weight_bytes = (
                max(c * d * h * w, k * out_d * out_h * out_w, 1),
                c * k * z * y * x * _WIDEST_TYPE,
            )
            head, tail, scale = shape[0], key[shape.end() :], scale_3d if shape[2] else scale_2d
        bounds.append(image * scale(tail) + weight_bytes)
    return bounds


def _scale(rank: int, batch_and_settings: str) -> float:
    """The bytes for each element of an image. Unknown where a suffix has a say."""
    match = BATCH_AND_SETTINGS.fullmatch(batch_and_settings)
    settings = parse_settings(match[2]) if match else None
    if (
        not match
        or not settings
        or len(settings.pad) != rank
        or settings.tensor_strides
        or settings.unknown_suffix
    ):
        return inf
    return int(match[1]) * max(settings.type_bytes)
