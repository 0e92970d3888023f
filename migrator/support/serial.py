"""attrs values to and from JSON. Reading checks every type and coerces nothing."""

import json
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import attrs

from migrator.errors import NewerFormatError
from migrator.support.reading import StrPath

T = TypeVar("T")
Reader = Callable[[Any], Any]


def to_plain(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "_asdict"):
        return to_plain(value._asdict())
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return {key: to_plain(getattr(value, name)) for name, key in _json_names(value.__class__)}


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
    return cast(T, _reader(cast(Any, kind), False)(plain))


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


def compact(value: object) -> bytes:
    """JSON in which an attrs value is a row of its fields. Only the same program can read it."""

    def as_row(item: Any) -> object:
        return _row_maker(item.__class__)(item)

    return json.dumps(value, default=as_row, check_circular=False).encode()


def from_compact(kind: type[T], plain: Any) -> T:
    return cast(T, _reader(cast(Any, kind), True)(plain))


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
def _row_maker(kind: type) -> Callable[[Any], object]:
    names = [field.name for field in attrs.fields(kind)]
    return attrgetter(*names) if len(names) > 1 else attrs.astuple


@cache
def _json_names(kind: type) -> list[tuple[str, str]]:
    return [(field.name, _json_name(field.name)) for field in attrs.fields(kind)]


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


@cache
def _reader(kind: Any, from_rows: bool) -> Reader:
    origin = get_origin(kind)
    arguments = get_args(kind)
    if origin in (Union, UnionType):
        (present,) = set(arguments) - {NoneType}
        return _optional_reader(_reader(present, from_rows))
    if origin is Literal:
        return lambda plain: _expect(plain, plain in arguments, f"one of {arguments}")
    if origin is tuple:
        return _tuple_reader(_reader(arguments[0], from_rows))
    if origin is dict:
        return _table_reader(_reader(arguments[1], from_rows))
    if attrs.has(kind) or hasattr(kind, "_fields"):
        return _row_reader(kind) if from_rows else _class_reader(kind)
    if kind is object:
        return lambda plain: plain
    accepted = (int, float) if kind is float else (kind,)
    return lambda plain: _expect(plain, type(plain) in accepted, kind.__name__)


def _optional_reader(read_value: Reader) -> Reader:
    return lambda plain: None if plain is None else read_value(plain)


def _tuple_reader(read_item: Reader) -> Reader:
    def read(plain: Any) -> Any:
        _expect(plain, type(plain) is list, "a list")
        return tuple(map(read_item, plain))

    return read


def _table_reader(read_value: Reader) -> Reader:
    def read(plain: Any) -> Any:
        _expect(plain, type(plain) is dict, "a table")
        return {key: read_value(value) for key, value in plain.items()}

    return read


def _class_reader(kind: type[attrs.AttrsInstance]) -> Reader:
    fields = []
    for name, type_ in _field_types(kind).items():
        fields.append((name, _json_name(name), _reader(type_, False)))

    def read(plain: Any) -> Any:
        _expect(plain, type(plain) is dict, "a table")
        values = {}
        for name, key, read_value in fields:
            if key in plain:
                values[name] = read_value(plain[key])
        try:
            return kind(**values)
        except TypeError:
            raise ValueError(f"a field of {kind.__name__} is missing") from None

    return read


def _field_types(kind: type) -> dict[str, Any]:
    """Of an attrs class or a named tuple."""
    if attrs.has(kind):
        return {field.name: field.type for field in attrs.fields(kind)}
    return get_type_hints(kind)


def _row_reader(kind: type[attrs.AttrsInstance]) -> Reader:
    fields = [(field.name, _reader(field.type, True)) for field in attrs.fields(kind)]

    def read(row: Any) -> Any:
        values = {}
        for (name, read_value), item in zip(fields, row, strict=True):
            values[name] = read_value(item)
        return kind(**values)

    return read


def _expect(plain: Any, holds: bool, expected: str) -> Any:
    if not holds:
        raise ValueError(f"expected {expected}, found {str(plain)[:60]!r}")
    return plain
