"""Lets QEMU's forwarded ports take many connections at once."""

import contextlib
import os
import resource
import socket
import sys
from pathlib import Path

from . import linux

DESCRIPTORS_MAX = 65536


def raise_descriptor_limit() -> None:
    """Before QEMU starts, which takes one for each connection."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, DESCRIPTORS_MAX)), hard))


def _sockets_of(pid: int) -> list[int]:
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).startswith("socket:"):
                found.append(int(link.name))
    return found


def lengthen_backlogs(qemu: int) -> None:
    """libslirp listens with a backlog of 1 and has no setting for it. Listening again sets it."""
    try:
        for number in _sockets_of(qemu):
            with socket.socket(fileno=linux.copy_descriptor(qemu, number)) as copy:
                if copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    copy.listen(socket.SOMAXCONN)
    except OSError as error:
        print(f"lab: forwarded ports may reset connections in a burst: {error}", file=sys.stderr)
