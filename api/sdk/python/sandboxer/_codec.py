"""Between the API's JSON and the types in models."""

import base64
import dataclasses
import functools
import math
import os
import re
import threading
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import PurePath
from typing import Any, TypeVar

T = TypeVar("T")

hints_of = functools.cache(typing.get_type_hints)


def camel(name: str) -> str:
    return re.sub("_(.?)", lambda match: match[1].upper(), name)


def alternatives(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (types.UnionType, typing.Union)
    return typing.get_args(hint) if is_union else (hint,)


def plain(hint: Any, value: Any) -> Any:
    """A path as text, and a timedelta as the milliseconds that a field takes."""
    if isinstance(value, os.PathLike):
        # A guest has slashes, even if this machine does not.
        return value.as_posix() if isinstance(value, PurePath) else os.fspath(value)
    if isinstance(value, timedelta) and timedelta in alternatives(hint):
        return math.ceil(value / timedelta(milliseconds=1))  # 0 can stand for no limit
    return value


def seconds_of(name: str, value: float | timedelta | None) -> float | None:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if seconds is None or seconds == math.inf:
        return None
    if not isinstance(seconds, int | float) or isinstance(seconds, bool) or math.isnan(seconds):
        raise TypeError(f"{name} must be seconds, a timedelta or None, not {value!r}")
    return min(max(seconds, 0), threading.TIMEOUT_MAX)


def encode(hint: Any, value: Any) -> Any:
    """Renames fields, but not keys that the user chose. Bytes that stand for text stay bytes."""
    allowed = alternatives(hint)
    # A path is no content for a file.
    value = value if bytes in allowed and str not in allowed else plain(hint, value)
    element = (typing.get_args(hint) or [Any])[-1]
    if isinstance(value, Mapping):
        if record := next(filter(typing.is_typeddict, allowed), None):
            return {camel(k): encode(hints_of(record).get(k), v) for k, v in value.items()}
        return {plain(str, key): encode(element, item) for key, item in value.items()}
    if isinstance(value, str | bytes):
        if bytes not in allowed:
            return value
        raw = value if isinstance(value, bytes) else value.encode(errors="surrogateescape")
        return raw if str in allowed else base64.b64encode(raw).decode()
    if isinstance(value, Sequence):
        return [encode(element, item) for item in value]
    return value


def bytes_as_json(value: object) -> Any:
    if isinstance(value, timedelta):
        raise TypeError("a timedelta goes only with an option whose name ends in _ms")
    if not isinstance(value, bytes):
        raise TypeError(f"a {type(value).__name__} cannot be sent to the daemon")
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(value).decode()}


@functools.cache
def decoder(hint: Any) -> Callable[[Any], Any]:
    hint = alternatives(hint)[0]
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        fields = [(camel(name), decoder(part)) for name, part in hints_of(hint).items()]

        # Fields that a newer daemon adds are passed over, and those that an older lacks are None.
        def read_record(value: Any) -> Any:
            return hint(*(None if value.get(k) is None else read(value[k]) for k, read in fields))

        return read_record
    if typing.get_origin(hint) is list:
        return functools.partial(decode_list, typing.get_args(hint)[0])
    if hint is datetime:
        return datetime.fromisoformat
    if hint is bytes:
        return decode_base64
    return lambda value: value


def decode_base64(text: str) -> bytes | None:
    try:
        return base64.b64decode(text)
    except (ValueError, TypeError):
        return None  # a guest's code may call anything a picture


def decode_list(hint: Any, values: list[Any]) -> list[Any]:
    return list(map(decoder(hint), values))


def decode(hint: type[T], value: Any) -> T:
    return typing.cast(T, decoder(typing.cast(Any, hint))(value))
