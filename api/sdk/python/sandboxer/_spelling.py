"""The daemon names fields as the API does. These name them as a caller of the SDK does."""

import functools
import keyword
import re
import typing
from collections.abc import Iterator
from contextlib import contextmanager

from sandboxer import models
from sandboxer._codec import camel
from sandboxer.errors import InvalidRequestError

WORD = r"\w+"
QUOTED = f'(?<="){WORD}(?=")'


def snake(name: str) -> str:
    name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
    return f"{name}_" if keyword.iskeyword(name) else name


@functools.cache
def option_names() -> dict[str, str]:
    records = filter(typing.is_typeddict, vars(models).values())
    return {camel(name): name for record in records for name in record.__annotations__}


def in_snake_case(message: str) -> str:
    """Only the names of options change, since other words in quotes can be the user's own."""
    start, is_unknown, names = message.partition("unknown field ")
    if is_unknown and "; the fields are: " in names:
        names = re.sub(WORD, lambda word: snake(word[0]), names)
        return start + is_unknown + names
    return re.sub(QUOTED, lambda word: option_names().get(word[0], word[0]), message)


@contextmanager
def renaming(**names: str) -> Iterator[None]:
    """For a call whose arguments have other names than the fields that they become."""
    try:
        yield
    except InvalidRequestError as error:
        if not error.errno:
            pattern = f"{QUOTED}|(?<=the fields are: ){WORD}"
            error.args = (re.sub(pattern, lambda word: names.get(word[0], word[0]), str(error)),)
            error.field = error.field and names.get(error.field, error.field)
        raise
