"""Bounds on input, so that a hostile or broken file is refused before it exhausts the machine."""

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

DEFAULT_UNPACKED_BYTES = GIB
# MIOpen's repository refuses a file above 500 KB.
LARGEST_PLAIN_FILE = 400 * KIB
LINE_BYTES = MIB
TOML_BYTES = 16 * MIB
EXPRESSION_CHARACTERS = 4096
EXPRESSION_LEVELS = 50
INTEGER_BITS = 256
