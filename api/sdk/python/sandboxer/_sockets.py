"""What blocking code and asyncio both do to a socket."""

import socket
from contextlib import suppress
from typing import Any

# A peer that is gone is noticed after a minute. macOS has another name for the first.
KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


def keep_alive(connection: socket.socket) -> None:
    # If it is broken already, its next use says so.
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        for name, value in KEEP_ALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def shut_down(stream: Any) -> None:
    """Wakes the thread or task that waits on one of httpx's streams."""
    with suppress(OSError):
        if connection := stream.get_extra_info("socket"):
            connection.shutdown(socket.SHUT_RDWR)
