"""The GPUs of the sample, and the memory that the simulator gives each."""

from migrator.support.limits import GIB

MEMORY_BYTES = {
    "gfx90a68": 64 * GIB,
    "gfx942130": 192 * GIB,
    "gfx942e4": 128 * GIB,
    "gfx950100": 288 * GIB,
    "gfx110060": 24 * GIB,
    "gfx115128": 96 * GIB,
    "gfx120020": 16 * GIB,
    "gfx120140": 32 * GIB,
}
