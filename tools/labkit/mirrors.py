"""What the emulated host is told of this machine, at its start and as it changes.

An order is one line of shell for tools/labkit/init.
"""

import base64
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from . import linux
from .common import CHECKOUT, LabError

POLL_SECONDS = 2


class Mirror(Protocol):
    def orders(self) -> list[str]:
        """Those that bring the lab up to date."""

    def wait(self) -> None:
        """Until something may have changed."""


class Files:
    def __init__(self, paths: list[Path]):
        self.copied: dict[Path, bytes | None] = dict.fromkeys(paths)

    def orders(self) -> list[str]:
        contents = {path: path.read_bytes() for path in self.copied}
        changed = [path for path in contents if contents[path] != self.copied[path]]
        self.copied.update(contents)
        return [f"put_file {_word(os.fsencode(p))} {_word(contents[p])}" for p in changed]

    def wait(self) -> None:
        time.sleep(POLL_SECONDS)


def _word(data: bytes) -> str:
    return f"'{base64.b64encode(data).decode()}'"


class Links:
    """QEMU's user network sends from this machine, so its neighbours are the lab's too.

    The daemon blocks what its host has direct routes to. These are in a table that no rule uses.
    """

    def __init__(self) -> None:
        self.watcher = subprocess.Popen(
            [CHECKOUT / "build/bin/sbxd", "--attached"],
            preexec_fn=linux.die_with_parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.told: set[str] = set()
        self.wait()

    def orders(self) -> list[str]:
        changes = [("add", self.found - self.told), ("del", self.told - self.found)]
        self.told = self.found
        return [f"ip route {verb} {r} dev eth0 table 77" for verb, some in changes for r in some]

    def wait(self) -> None:
        if not (self.watcher.stdout and (line := self.watcher.stdout.readline().decode())):
            raise LabError("cannot follow this machine's addresses, which the lab must block")
        self.found = {cidr for cidr in line.split() if ":" not in cidr}  # the uplink is IPv4


def follow(mirror: Mirror, send: Callable[[str], None]) -> None:
    """For a thread. It ends the lab's command if the lab can no longer be kept up to date."""
    while True:
        try:
            mirror.wait()
            for order in mirror.orders():
                send(order)
        except OSError:  # a file that is being replaced, and is read again next time
            continue
        except LabError as error:
            print(f"lab: {error}", file=sys.stderr)
            send("signal_job TERM")
            return
