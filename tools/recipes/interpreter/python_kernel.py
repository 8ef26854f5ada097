"""IPython, with the variables and the random numbers of the sandbox that it finds itself in."""

import contextlib
import os
import random
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

import rich_forms
from ipykernel.ipkernel import IPythonKernel


def set_variables(variables: dict[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def reseed(values: Iterable[object]) -> None:
    """The libraries' own generators, and those that the code has in variables."""
    numpy = sys.modules.get("numpy.random")
    random.seed()
    if numpy:
        numpy.seed()
    if ssl := sys.modules.get("ssl"):
        ssl.RAND_add(os.urandom(32), 32)
    if torch := sys.modules.get("torch"):
        torch.seed()
    for value in values:
        if isinstance(value, random.Random):
            value.seed()
        elif numpy and isinstance(value, numpy.RandomState):
            value.set_state(numpy.RandomState().get_state())
        elif numpy and isinstance(value, numpy.Generator):
            value.bit_generator.state = type(value.bit_generator)().state


def undisturbed(function: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: Any, **options: Any) -> None:
        with contextlib.ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
                stack.callback(signal.signal, signal.SIGINT, handler)
            function(*arguments, **options)

    return call


class PythonKernel(IPythonKernel):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.covered: dict[str, str | None] = {}
        rich_forms.register(self.shell.display_formatter)
        # An interruption is repeated, and IPython drops an error that it is reporting meanwhile.
        self.shell.showtraceback = undisturbed(self.shell.showtraceback)

    def init_metadata(self, parent: dict[str, Any]) -> Any:
        """Called before each piece of code."""
        changes = parent["metadata"]
        set_variables(changes.get("variables", {}))
        self.covered = {name: os.environ.get(name) for name in changes.get("ownVariables", {})}
        set_variables(changes.get("ownVariables", {}))
        if changes.get("isCopy"):
            reseed(list(self.shell.user_ns.values()))
        return super().init_metadata(parent)

    def finish_metadata(self, *arguments: Any) -> Any:
        set_variables(self.covered)
        return super().finish_metadata(*arguments)
