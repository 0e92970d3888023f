"""attrs values to and from JSON. Reading checks every type and coerces nothing."""

import json
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import attrs

from migrator.errors import NewerFormatError
from migrator.support.reading import StrPath

T = TypeVar("T")


def to_plain(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "_asdict"):
        return to_plain(value._asdict())
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return {key: to_plain(getattr(value, name)) for name, key, _ in _fields(value.__class__)}


def without_defaults(value: Any) -> Any:
    """As `to_plain`, less each field that reading would fill in."""
    if isinstance(value, tuple | list):
        return [without_defaults(item) for item in value]
    if not attrs.has(value.__class__):
        return to_plain(value)
    plain = {}
    for field in attrs.fields(value.__class__):
        default = field.default
        if hasattr(default, "factory"):
            default = default.factory()
        if getattr(value, field.name) != default:
            plain[_json_name(field.name)] = without_defaults(getattr(value, field.name))
    return plain


def from_plain(kind: type[T], plain: Any) -> T:
    """Raises ValueError where `plain` does not have the shape of `kind`."""
    return cast(T, _read(kind, plain))


def with_strings(plain: Any, replaced: Callable[[str], str]) -> Any:
    """A copy in which every string, keys included, has been through `replaced`."""
    if isinstance(plain, str):
        return replaced(plain)
    if isinstance(plain, list):
        return [with_strings(item, replaced) for item in plain]
    if isinstance(plain, dict):
        return {replaced(key): with_strings(value, replaced) for key, value in plain.items()}
    return plain


def dumps(plain: Any) -> bytes:
    """Indented JSON with one row for each flat item of a list, so that lists read like tables."""
    return (_layout(plain, "") + "\n").encode()


def loads(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def require_format(plain: Any, supported: int, file: StrPath) -> None:
    found = plain.get("format") if isinstance(plain, dict) else None
    if type(found) is not int or found < 1:
        raise ValueError("no format version")
    if found > supported:
        raise NewerFormatError(found, file)


@cache
def _fields(kind: type) -> list[tuple[str, str, Any]]:
    """The name, JSON name and type of each field of an attrs class or a named tuple."""
    if attrs.has(kind):
        types = {field.name: field.type for field in attrs.fields(kind)}
    else:
        types = get_type_hints(kind)
    return [(name, _json_name(name), type_) for name, type_ in types.items()]


def _json_name(field: str) -> str:
    return field.removesuffix("_")


def _layout(plain: Any, indent: str, in_list: bool = False) -> str:
    if not plain or not isinstance(plain, dict | list):
        return json.dumps(plain)
    values = plain.values() if isinstance(plain, dict) else plain
    if in_list and not any(isinstance(value, dict | list) for value in values):
        return json.dumps(plain)
    inner = indent + "  "
    if isinstance(plain, list):
        opening, closing = "[]"
        rows = [_layout(item, inner, in_list=True) for item in plain]
    else:
        opening, closing = "{}"
        rows = [f"{json.dumps(key)}: {_layout(value, inner)}" for key, value in plain.items()]
    body = ",\n".join(inner + row for row in rows)
    return f"{opening}\n{body}\n{indent}{closing}"


def _read(kind: Any, plain: Any) -> Any:
    if type(plain) is kind or kind is object or (kind is float and type(plain) is int):
        return plain
    origin = get_origin(kind)
    arguments = get_args(kind)
    if origin in (Union, UnionType):
        (present,) = set(arguments) - {NoneType}
        return None if plain is None else _read(present, plain)
    if origin is Literal:
        if plain not in arguments:
            raise _unexpected(plain, f"one of {arguments}")
        return plain
    if origin is tuple:
        if type(plain) is not list:
            raise _unexpected(plain, "a list")
        return tuple(_read(arguments[0], item) for item in plain)
    if kind in (str, int, float, bool):
        raise _unexpected(plain, kind.__name__)
    if type(plain) is not dict:
        raise _unexpected(plain, "a table")
    if origin is dict:
        return {key: _read(arguments[1], value) for key, value in plain.items()}
    return _read_instance(kind, plain)


def _read_instance(kind: type, plain: dict[str, Any]) -> Any:
    values = {}
    for name, key, field_type in _fields(kind):
        if key in plain:
            values[name] = _read(field_type, plain[key])
    try:
        return kind(**values)
    except TypeError:
        raise ValueError(f"a field of {kind.__name__} is missing") from None


def _unexpected(plain: Any, expected: str) -> ValueError:
    return ValueError(f"expected {expected}, found {str(plain)[:60]!r}")
