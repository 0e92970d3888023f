"""The find keys of the synthetic DBs."""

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
    first, last = ((c, *x), (k, *y)) if direction == "F" else ((k, *y), (c, *x))
    layout = {(2, False): "NCHW", (3, False): "NCDHW", (2, True): "NHWC", (3, True): "NDHWC"}[
        len(x), channels_last
    ]
    window_text, pad_text, stride_text, dilation = (
        "x".join([str(v)] * len(x)) for v in (window, pad, stride, 1)
    )
    layouts = [layout] * (3 if channels_last else 1)
    fields = (
        *first,
        window_text,
        *last,
        n,
        pad_text,
        stride_text,
        dilation,
        0,
        *layouts,
        dtype,
        direction,
    )
    return "-".join(map(str, fields)) + (f"_g{groups}" if groups > 1 else "")


def ordinary_keys(random: Random, count: int) -> list[str]:
    """Layers like those of image and video networks, all well under every size limit."""
    keys: list[str] = []
    while len(keys) < count:
        side = random.choice((7, 14, 28, 56, 112, 19, 38, 75))
        x = (random.choice((4, 8, 16)), side, side) if random.random() < 0.25 else (side, side)
        n, c, k = (
            random.choice((1, 2, 8, 16, 32, 64, 128)),
            32 << random.choice(range(6)),
            32 << random.choice(range(6)),
        )
        window, stride = random.choice(((1, 1), (1, 1), (3, 1), (3, 1), (3, 2), (1, 2), (5, 1)))
        dtype, groups = random.choice(("FP32", "FP16", "BF16")), random.choice((1, 1, 1, 1, 1, 32))
        channels_last = random.random() < 0.3
        if n * max(c, k) * side * side * (x[0] if len(x) == 3 else 1) < 2**28:
            keys += [
                find_key(d, n, c, k, x, window, stride, dtype, channels_last, groups)
                for d in _DIRECTIONS
            ]
    return keys


def boundary_keys() -> list[str]:
    """Shapes on both sides of each threshold."""
    return [
        # INT_MAX bytes lie between N=70 and N=71, INT_MAX elements between N=140 and N=141.
        *(
            find_key(d, n, 1024, 1024, (162, 92), 3)
            for n in (70, 71, 140, 141)
            for d in _DIRECTIONS
        ),
        # Exactly 2**32 elements, which 32-bit arithmetic would take for none.
        find_key("W", 128, 512, 6, (256, 256), dtype="FP32"),
        # Each pair shares one perf key, and straddles a limit.
        *(find_key("W", 16, 512, 128, (side, side), stride=2, dtype="FP32") for side in (511, 512)),
        *(find_key("B", 8, 512, 128, (side, side), stride=2) for side in (511, 512)),
        *(find_key(d, 4, 256, 256, (64, 192, 192), 3, dtype="BF16") for d in _DIRECTIONS),
        # GEMM workspaces of 54 GiB and 408 GiB.
        find_key("F", 1, 768, 256, (2048, 1024), 3, dtype="FP32"),
        find_key("F", 1, 512, 512, (121, 256, 256), 3, dtype="FP32"),
    ]


def large_tensor_keys() -> list[str]:
    """Above every limit, and tuned to a CK instance that can take them."""
    return [
        find_key(d, n, 256, 256, (224, 224), 3, dtype="BF16")
        for n in (256, 512)
        for d in _DIRECTIONS
    ]
