"""What a daemon on this host holds: processes, descriptors and files."""

import contextlib
import os
import select
import signal
from pathlib import Path

from harness.common import TIMEOUT, process_status, processes_where

FOLDERS = ("run", "monitors", "pool/sandboxes", "pool/snapshots")
SPARE_MONITORS = 2


def daemon_pids(daemon):
    """The root helper and the daemon proper."""
    pids = processes_where(lambda argv: argv[0].endswith("sbxd") and str(daemon.home) in argv)
    return sorted(pids, key=lambda pid: int(process_status(pid)["Uid"].split()[0]))


def monitors_by_id(has_guest):
    found = {}
    for pid in processes_where(lambda argv: "--api-fd" in argv and "--id" in argv):
        with contextlib.suppress(OSError, ValueError):
            argv = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            if (len(os.listdir(f"/proc/{pid}/task")) > 1) == has_guest:
                found[argv[argv.index("--id") + 1]] = pid
    return found


def monitor_pids(sandbox=None):
    """One sandbox's, or all that have a guest."""
    if sandbox:
        return processes_where(lambda argv: "--api-fd" in argv and sandbox in argv)
    return list(monitors_by_id(has_guest=True).values())


def spare_monitors():
    return monitors_by_id(has_guest=False)


def has_all_spares(daemon):
    ready = daemon.call("GET", "/v1/status")["ready"]["monitors"]
    return ready == len(spare_monitors()) >= SPARE_MONITORS


def end_spare_monitors():
    """Waits on a pidfd, as the daemon does: a process loses its command line well before that."""
    for pid in spare_monitors().values():
        with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as stack:
            stack.callback(os.close, pidfd := os.pidfd_open(pid))
            signal.pidfd_send_signal(pidfd, signal.SIGKILL)
            assert select.select([pidfd], [], [], TIMEOUT)[0]


def files_of(daemon, folder, spares):
    """Less those of the spare monitors."""
    return {name for name in os.listdir(daemon.home / "data" / folder) if name[:16] not in spares}


def holdings(daemon):
    helper, _ = pids = daemon_pids(daemon)
    spares = spare_monitors()
    children = Path(f"/proc/{helper}/task/{helper}/children").read_text().split()
    return {
        "monitors": monitor_pids(),
        "has its spares": len(spares) >= SPARE_MONITORS,  # there are more after a burst
        "helper's children": set(map(int, children)) - set(spares.values()),
        "descriptors": [len(os.listdir(f"/proc/{pid}/fd")) - len(spares) for pid in pids],
        "threads": [len(os.listdir(f"/proc/{pid}/task")) for pid in pids],
        "files": [files_of(daemon, name, spares) for name in FOLDERS],
    }


def is_at_rest(daemon):
    now = holdings(daemon)
    is_idle = now["threads"] == [1, 1] and now["has its spares"]
    return (
        is_idle
        and not now["monitors"]
        and not any(now["files"])
        and now == holdings(daemon)
        and now
    )


def free_bytes(daemon):
    pool = os.statvfs(daemon.home / "data/pool")
    return pool.f_bavail * pool.f_frsize
