"""What can go wrong at a step of the fake host."""

import errno
import time
from collections import Counter, defaultdict

from fake_host.steps import Refusal

REFUSALS = {"failure": errno.EIO, "shortage": errno.ENOMEM}
CRASHES = ("crash before", "crash after")
KINDS = (*REFUSALS, *CRASHES, "death", "delay")
# The real helper and sbx-net have no way to refuse these.
INFALLIBLE = ("helper FIND", "helper KILL", "helper REAP", "net RELEASE", "net DESCRIBE")


def can_happen(kind, step_name):
    return kind not in REFUSALS or step_name not in INFALLIBLE


class Faults:
    """choose gets a step's name and how often that has come, and gives a kind or None."""

    def __init__(self, daemon, choose, history):
        self.daemon, self.choose, self.history = daemon, choose, history
        self.counts, self.by_machine = Counter(), defaultdict(set)

    def __enter__(self):
        self.daemon.steps.hooks.append(self.on_step)
        return self

    def __exit__(self, *_):
        self.daemon.steps.hooks.remove(self.on_step)

    @property
    def kinds(self):
        return set().union(*self.by_machine.values())

    def on_step(self, step):
        with self.daemon.host.changed:
            self.counts[step.name] += 1
            kind = self.choose(step.name, self.counts[step.name])
            if not kind or not can_happen(kind, step.name):
                return
            self.by_machine[step.machine].add(kind)
        if kind == "delay":
            time.sleep(0.01)
            return
        self.history.append(f"{kind} at {step.name} of {step.machine}")
        if kind == "death" and (monitor := self.daemon.host.monitors.get(step.machine)):
            monitor.end()
        if kind in CRASHES:
            self.daemon.crash()
        if kind in (*REFUSALS, "crash before"):
            raise Refusal(REFUSALS.get(kind, errno.EIO))
