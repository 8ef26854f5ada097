"""The parts of the fake host, and what they share."""

import contextlib
import threading
import traceback

from fake_host.helper import Helper
from fake_host.net import Net
from fake_host.steps import Steps


class Host:
    def __init__(self, data):
        self.data = data
        self.changed = threading.Condition()  # its lock guards the state of all parts
        self.steps = Steps()
        self.faults = []  # what a daemon must never do, in words
        self.on_guest_runs = lambda machine, policy: None
        self.stand_in_for = lambda argv: None  # or the arguments of a real program
        self.monitors = {}  # by id, until they are reaped
        self.helper, self.net = Helper(self), Net(self)

    def spawn(self, work, *arguments):
        def run():
            try:
                with contextlib.suppress(ConnectionError):
                    work(*arguments)
            except Exception:
                self.faults.append(traceback.format_exc())

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def living(self):
        with self.changed:
            return {name: each for name, each in self.monitors.items() if each.is_alive}

    def guests(self):
        return {name: each.guest for name, each in self.living().items() if each.guest}

    def check_policy(self, machine):
        """Whenever a guest begins to run, and whenever its TAP changes."""
        monitor, slot = self.monitors.get(machine), self.net.slots.get(machine)
        if not monitor or monitor.state != "running" or monitor.tap is None:
            return
        if slot and slot.tap == monitor.tap:
            self.on_guest_runs(machine, slot.policy)
        else:
            self.faults.append(f"{machine} runs on a TAP that does not have its policy")

    def lose_power(self):
        with self.changed:
            for machine, monitor in list(self.monitors.items()):
                monitor.end()
                self.helper.reap(machine)
            self.net.slots.clear()

    def close(self):
        self.lose_power()
        self.net.close()
