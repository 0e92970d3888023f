"""From a perf key back to the find keys that it may stand for."""

from migrator.dbfiles.keys import is_perf_key, perf_key_of

# A perf key has each of these as height, width and depth, at this position.
_SIZE = 2
_FILTER = 5
_PAD = 10
_STRIDE = 13
_DILATION = 16


def outer_find_keys(perf_key: str) -> list[str]:
    """The find keys with the smallest and the largest x, which may be one. None for an odd key.

    A perf key lacks the last tensor's size. Under `B` and `W` a stride leaves that open.
    """
    if not is_perf_key(perf_key):
        return []
    fields = perf_key.split("x")
    ranges = [_out_lengths(fields, axis) for axis in _axes(fields)]
    if not all(ranges):
        return []
    smallest = _find_key(fields, [lengths[0] for lengths in ranges])
    largest = _find_key(fields, [lengths[-1] for lengths in ranges])
    return [key for key in dict.fromkeys([smallest, largest]) if perf_key_of(key) == perf_key]


def _axes(fields: list[str]) -> tuple[int, ...]:
    """In a find key's order, which has the depth first."""
    return (2, 0, 1) if fields[0] == "3" else (0, 1)


def _out_lengths(fields: list[str], axis: int) -> range:
    length = int(fields[_SIZE + axis])
    stride = int(fields[_STRIDE + axis])
    window = int(fields[_DILATION + axis]) * (int(fields[_FILTER + axis]) - 1) + 1
    padding = 2 * int(fields[_PAD + axis])
    if not stride:
        return range(0)
    if fields[23] == "F":
        y = (length + padding - window) // stride + 1
        return range(max(y, 1), y + 1)
    x = (length - 1) * stride + window - padding
    return range(max(x, 1), x + stride)


def _find_key(fields: list[str], out_size: list[int]) -> str:
    def lengths(start: int) -> list[str]:
        return [fields[start + axis] for axis in _axes(fields)]

    in_channels = fields[1]
    out_channels, n = fields[8:10]
    bias, groups, layout, dtype, direction, *tf32 = fields[19:]
    shape = [in_channels, *lengths(_SIZE), "x".join(lengths(_FILTER)), out_channels]
    geometry = ["x".join(lengths(start)) for start in (_PAD, _STRIDE, _DILATION)]
    layouts = [layout] if layout in ("NCHW", "NCDHW") else [layout] * 3
    key = "-".join([*shape, *map(str, out_size), n, *geometry, bias, *layouts, dtype, direction])
    if groups != "1":
        key += f"_g{groups}"
    return f"{key}_cxTF32" if tf32 else key
