"""What a daemon on this host holds: processes, descriptors and files."""

import os
from pathlib import Path

from harness.common import process_status, processes_where

FOLDERS = ("run", "monitors", "pool/sandboxes", "pool/snapshots")


def daemon_pids(daemon):
    """The root helper and the daemon proper."""
    pids = processes_where(lambda argv: argv[0].endswith("sbxd") and str(daemon.home) in argv)
    return sorted(pids, key=lambda pid: int(process_status(pid)["Uid"].split()[0]))


def monitor_pids(sandbox=None):
    return processes_where(lambda argv: "--api-fd" in argv and sandbox in (None, *argv))


def holdings(daemon):
    helper, _ = pids = daemon_pids(daemon)
    data = daemon.home / "data"
    return {
        "monitors": monitor_pids(),
        "helper's children": Path(f"/proc/{helper}/task/{helper}/children").read_text(),
        "descriptors": [len(os.listdir(f"/proc/{pid}/fd")) for pid in pids],
        "threads": [len(os.listdir(f"/proc/{pid}/task")) for pid in pids],
        "files": [os.listdir(data / name) for name in FOLDERS],
    }


def is_at_rest(daemon):
    now = holdings(daemon)
    return not now["monitors"] and not any(now["files"]) and now["threads"] == [1, 1] and now


def free_bytes(daemon):
    pool = os.statvfs(daemon.home / "data/pool")
    return pool.f_bavail * pool.f_frsize
