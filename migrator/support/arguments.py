"""The arguments of the Python API, as people pass them."""

from collections.abc import Iterable
from os import PathLike, fspath


def several(values: str | PathLike[str] | Iterable[str | PathLike[str]]) -> tuple[str, ...]:
    """One name or path stands for a list of one, and not for its characters."""
    if isinstance(values, str | PathLike):
        return (fspath(values),)
    return tuple(fspath(value) for value in values)
