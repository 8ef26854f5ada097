"""System calls that Python's standard library lacks."""

import ctypes
import os
import signal
import struct
from pathlib import Path

CLONE_NEWNS = 0x00020000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{what}: {os.strerror(code)}")


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "make namespaces")
    if flags & CLONE_NEWNS:
        mount("none", "/", flags=MS_REC | MS_PRIVATE)


def fork_into_new_pid_namespace() -> int:
    """Like os.fork. The caller's later children stay in the caller's namespace."""
    with open("/proc/self/ns/pid") as own:
        unshare(CLONE_NEWPID)
        pid = os.fork()
        if pid:
            _check(_libc.setns(own.fileno(), CLONE_NEWPID), "return to our PID namespace")
    return pid


def mount(source: str | Path, target: str | Path, kind: str = "none", flags: int = 0) -> None:
    paths = (os.fsencode(source), os.fsencode(target), kind.encode())
    _check(_libc.mount(*paths, ctypes.c_ulong(flags), None), f"mount {target}")


def set_tree_read_only(target: str | Path, read_only: bool) -> None:
    mount_setattr, at_fdcwd, at_recursive = 442, -100, 0x8000
    change = struct.pack("4Q", read_only, not read_only, 0, 0)
    size = ctypes.c_size_t(len(change))
    result = _libc.syscall(mount_setattr, at_fdcwd, os.fsencode(target), at_recursive, change, size)
    _check(result, f"change the mounts under {target}")


def copy_descriptor(pid: int, number: int) -> int:
    pidfd_getfd, process = 438, os.pidfd_open(pid)
    copy: int = _libc.syscall(pidfd_getfd, process, number, 0)
    os.close(process)
    _check(copy, f"copy a descriptor of process {pid}")
    return copy


def die_with_parent() -> None:
    pr_set_pdeathsig = 1
    _check(_libc.prctl(pr_set_pdeathsig, ctypes.c_ulong(signal.SIGKILL)), "prctl")
