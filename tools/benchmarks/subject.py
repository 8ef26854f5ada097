"""What every monitor under test is given: the same kernel, image, agent and size."""

import socket
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from clients import agent

MEMORY_MIB = 512
BOOT_ARGS = "console=ttyS0 quiet reboot=k panic=-1"


@dataclass
class Running:
    connect: Callable[[], socket.socket]  # to the agent
    pids: list[int]


class Subject(Protocol):
    """Made from a folder, in which it boots once and keeps its template, with "memory" as RAM."""

    name: str
    folder: Path

    def restore(self) -> AbstractContextManager[Running]: ...


def settle(connect: Callable[[], socket.socket]) -> None:
    """Brings a guest that is booting to where the daemon saves a template."""
    agent.wait_until_ready(connect, 600)
    with agent.Session(connect()) as session:
        session.call(agent.Type.SYNC)
