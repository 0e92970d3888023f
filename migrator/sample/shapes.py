"""The find keys of the synthetic DBs."""

from math import prod
from random import Random

_DIRECTIONS = "FBW"

# Only the shipping compiler rejects these two.
GFX950_KEYS = (
    "128-7-7-1x1-1888-7-7-128-0x0-1x1-1x1-0-NCHW-FP16-W",
    "240-14-14-3x3-240-14-14-16-1x1-1x1-1x1-0-NCHW-FP16-W_g240",
)


def find_key(
    direction: str,
    n: int,
    c: int,
    k: int,
    x: tuple[int, ...],
    window: int = 1,
    stride: int = 1,
    dtype: str = "FP16",
    channels_last: bool = False,
    groups: int = 1,
) -> str:
    pad = window // 2
    y = tuple((length + 2 * pad - window) // stride + 1 for length in x)
    first = (c, *x)
    last = (k, *y)
    if direction != "F":
        first, last = last, first
    axes = "DHW"[-len(x) :]
    layouts = [f"N{axes}C"] * 3 if channels_last else [f"NC{axes}"]

    def on_each_axis(value: int) -> str:
        return "x".join([str(value)] * len(x))

    geometry = map(on_each_axis, (pad, stride, 1))
    fields = (*first, on_each_axis(window), *last, n, *geometry, 0, *layouts, dtype, direction)
    key = "-".join(map(str, fields))
    return f"{key}_g{groups}" if groups > 1 else key


def ordinary_keys(random: Random, count: int) -> list[str]:
    """Layers like those of image and video networks, all well under every size limit."""
    keys: list[str] = []
    while len(keys) < count:
        side = random.choice((7, 14, 28, 56, 112, 19, 38, 75))
        x: tuple[int, ...] = (side, side)
        if random.random() < 0.25:
            x = (random.choice((4, 8, 16)), side, side)
        n = random.choice((1, 2, 8, 16, 32, 64, 128))
        c = 32 << random.choice(range(6))
        k = 32 << random.choice(range(6))
        window, stride = random.choice(((1, 1), (1, 1), (3, 1), (3, 1), (3, 2), (1, 2), (5, 1)))
        dtype = random.choice(("FP32", "FP16", "BF16"))
        groups = random.choice((1, 1, 1, 1, 1, 32))
        channels_last = random.random() < 0.3
        if n * max(c, k) * prod(x) >= 2**28:
            continue
        for direction in _DIRECTIONS:
            keys.append(
                find_key(direction, n, c, k, x, window, stride, dtype, channels_last, groups)
            )
    return keys


def boundary_keys() -> list[str]:
    """Shapes on both sides of each threshold."""
    keys = []
    for direction in _DIRECTIONS:
        # INT_MAX bytes lie between N=70 and N=71, INT_MAX elements between N=140 and N=141.
        for n in (70, 71, 140, 141):
            keys.append(find_key(direction, n, 1024, 1024, (162, 92), 3))
        keys.append(find_key(direction, 4, 256, 256, (64, 192, 192), 3, dtype="BF16"))
    # Exactly 2**32 elements, which 32-bit arithmetic would take for none.
    keys.append(find_key("W", 128, 512, 6, (256, 256), dtype="FP32"))
    # Each pair shares one perf key, and straddles a limit.
    for side in (511, 512):
        keys.append(find_key("W", 16, 512, 128, (side, side), stride=2, dtype="FP32"))
        keys.append(find_key("B", 8, 512, 128, (side, side), stride=2))
    # GEMM workspaces of 54 GiB and 408 GiB.
    keys.append(find_key("F", 1, 768, 256, (2048, 1024), 3, dtype="FP32"))
    keys.append(find_key("F", 1, 512, 512, (121, 256, 256), 3, dtype="FP32"))
    return keys


def large_tensor_keys() -> list[str]:
    """Above every limit, and tuned to a CK instance that can take them."""
    keys = []
    for direction in _DIRECTIONS:
        for n in (256, 512):
            keys.append(find_key(direction, n, 256, 256, (224, 224), 3, dtype="BF16"))
    return keys
