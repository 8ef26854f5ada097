"""The daemon names fields as the API does. These name them as a caller of the SDK does."""

import difflib
import functools
import keyword
import re
import typing
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sandboxer import models
from sandboxer._codec import camel
from sandboxer.errors import InvalidRequestError

# Such as "volumes[0].readOnly".
QUOTED = re.compile(r'(?<=")[\w.\[\]]+(?=")')
UNKNOWN = re.compile(r'(.*(?:unknown field|no query parameter) )"(.*?)"(?:; the fields are: (.*))?')
COMMAND_NAMES = {"argv": "command", "max_output_bytes": "max_output"}
LIST = "; the fields are: "


def snake(name: str) -> str:
    name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
    return f"{name}_" if keyword.iskeyword(name) else name


@functools.cache
def option_hints() -> dict[str, object]:
    """By the API's names."""
    records = filter(typing.is_typeddict, vars(models).values())
    return {camel(k): hint for record in records for k, hint in record.__annotations__.items()}


def option_path(path: str) -> str:
    """Only the names of options change, since other words can be the user's own."""
    first, dot, rest = path.partition(".")
    name, bracket, index = first.partition("[")
    if name not in option_hints():
        return path
    has_own_keys = typing.get_origin(option_hints()[name]) is Mapping
    return snake(name) + bracket + index + dot + (rest if has_own_keys else option_path(rest))


def in_snake_case(message: str) -> str:
    if not (unknown := UNKNOWN.fullmatch(message)):
        return QUOTED.sub(lambda path: option_path(path[0]), message)
    name = snake(unknown[2])
    known = [snake(one) for one in (unknown[3] or "").split(", ") if one.isidentifier()]
    nearest = difflib.get_close_matches(name.rpartition(".")[2], known, n=1)
    guess = f' (did you mean "{nearest[0]}"?)' if nearest else ""
    return f'{unknown[1]}"{name}"{guess}{LIST if known else ""}{", ".join(known)}'


@contextmanager
def renaming(**names: str) -> Iterator[None]:
    """For a call whose arguments have other names than the fields that they become.

    The options of a sandbox, which the API nests in run, are its arguments too.
    """

    def renamed(path: str) -> str:
        name, bracket, index = path.removeprefix("sandbox.").partition("[")
        return names.get(name, name) + bracket + index

    try:
        yield
    except InvalidRequestError as error:
        if not error.errno:
            text, has_list, known = str(error).partition(LIST)
            text = QUOTED.sub(lambda path: renamed(path[0]), text)
            error.args = (text + has_list + ", ".join(map(renamed, known.split(", "))),)
            error.field = error.field and renamed(error.field)
        raise
