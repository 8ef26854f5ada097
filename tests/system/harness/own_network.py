"""For tests with no lab that must not reach past their own servers, even when they fail."""

import os
import subprocess
from pathlib import Path

from labkit.linux import CLONE_NEWNET, CLONE_NEWNS, unshare

CLONE_NEWUSER = 0x10000000


def enter_own_network(*addresses):
    """For good. It has loopback and these addresses, and mounts of its own. It needs no root."""
    maps = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS)
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    script = "link set lo up\n" + "".join(f"address add {each} dev lo\n" for each in addresses)
    subprocess.run(["ip", "-batch", "-"], input=script.encode(), check=True)
