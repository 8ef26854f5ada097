"""Options as a URL's query.

There every value is text, so the daemon cannot refuse one of the wrong type as it does in JSON.
"""

import typing
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sandboxer._codec import alternatives, camel, hints_of, plain


def label_filters(given: object) -> list[str]:
    filters = [given] if isinstance(given, str) else given
    if isinstance(given, Mapping):
        filters = [
            isinstance(name, str)
            and "=" not in name
            and isinstance(value, str)
            and f"{name}={value}"
            for name, value in given.items()
        ]
    if isinstance(filters, list | tuple) and all(one and isinstance(one, str) for one in filters):
        return list(filters)
    raise TypeError(
        'label must be a dict of strings, "NAME", "NAME=VALUE" or a list of such strings, '
        f"not {given!r}"
    )


def query_value(name: str, hint: Any, value: object) -> object:
    if name == "label":
        return label_filters(value)
    if typing.get_origin(hint) is Sequence:
        values = value if isinstance(value, list | tuple) else [value]
        return [query_value(name, typing.get_args(hint)[0], one) for one in values]
    kinds = [str if typing.get_origin(one) is typing.Literal else one for one in alternatives(hint)]
    value = plain(hint, value)
    if not isinstance(value, tuple(kinds)) or isinstance(value, bool) != (bool in kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")

    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


def query_of(record: Any, options: Mapping[str, object]) -> dict[str, Any]:
    """An option that record lacks is left for the daemon to refuse."""
    hints = hints_of(record)
    return {
        camel(name): query_value(name, hints[name], value) if name in hints else str(value)
        for name, value in options.items()
        if value is not None
    }
