"""A quick upper bound on the tensor sizes of each key in a file, so that a size gate parses only the large ones."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from math import inf

from migrator.dbfiles.keys import BATCH_AND_SETTINGS, SHAPE, parse_settings

_HEAD = re.compile(f"{SHAPE.pattern}-")
_NO_RANK = 0


def span_bounds(keys: Iterable[str]) -> Iterator[float]:
    """For each key, a number that none of its sizes exceeds; infinite for an odd key.

    A key mostly starts with the same shape as its neighbour, and ends as many others do.
    """
    scales = cache(_scales)
    head, length, rank, image, weights = "", 0, 0, 0, 0
    for key in keys:
        if not head or not key.startswith(head):
            if not (shape := _HEAD.match(key)):
                yield inf
                continue
            c, d, h, w, z, y, x, k, out_d, out_h, out_w = map(int, shape.groups(1))
            head, length, rank = shape[0], shape.end(), 3 if shape[2] else 2
            image, weights = max(c * d * h * w, k * out_d * out_h * out_w), c * k * z * y * x
        settings_rank, image_scale, weight_scale = scales(key[length:])
        data_bytes, weight_bytes = image * image_scale, weights * weight_scale
        if settings_rank == rank:
            yield data_bytes if data_bytes > weight_bytes else weight_bytes
        else:
            yield inf


def _scales(batch_and_settings: str) -> tuple[int, int, int]:
    """The rank, and the bytes for each element of an image and of the weights. No rank where a suffix has a say."""
    match = BATCH_AND_SETTINGS.fullmatch(batch_and_settings)
    settings = parse_settings(match[2]) if match else None
    if not match or not settings or settings.tensor_strides or settings.unknown_suffix:
        return _NO_RANK, 0, 0
    width = max(settings.type_bytes)
    return len(settings.pad), int(match[1]) * width, width
