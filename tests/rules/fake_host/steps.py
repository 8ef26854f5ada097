"""Each request to the fake host is a step, at which a test can step in."""

import contextlib
import errno
import os
import threading
from dataclasses import dataclass

PATIENCE = 60


@dataclass
class Step:
    name: str  # like "helper START", "net ATTACH", "monitor PATCH /vm" or "agent SYNC"
    machine: str


class Refusal(Exception):
    """The step is not carried out, and fails in the way of its protocol."""

    def __init__(self, code=errno.EIO, text=None):
        super().__init__(text or f"the fake host refuses: {os.strerror(code)}")
        self.code = code


class Steps:
    def __init__(self):
        self.hooks, self.taken = [], []

    def take(self, name, machine):
        """Before the step has any effect, and with no lock held."""
        self.taken.append(step := Step(name, machine))
        for hook in list(self.hooks):
            hook(step)

    @contextlib.contextmanager
    def hooked(self, name, act, machine=None, times=None):
        """Calls act at the steps of that name. It gives an event that the first one sets."""
        reached, met = threading.Event(), []

        def hook(step):
            if step.name == name and machine in (None, step.machine):
                met.append(step)
                reached.set()
                if times is None or len(met) <= times:
                    act(step)

        self.hooks.append(hook)
        try:
            yield reached
        finally:
            self.hooks.remove(hook)

    def failing(self, name, code=errno.EIO, **which):
        def refuse(step):
            raise Refusal(code)

        return self.hooked(name, refuse, **which)

    @contextlib.contextmanager
    def stalled(self, name, **which):
        """Until the end of the block."""
        released = threading.Event()
        try:
            with self.hooked(name, lambda step: released.wait(PATIENCE), **which) as reached:
                yield reached
        finally:
            released.set()
