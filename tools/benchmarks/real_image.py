"""An ordinary image with Python and Node, for the daemon and for Firecracker alike."""

import time
from pathlib import Path

from clients.monitor import BUILD

from . import counts
from .dialect import FIRECRACKER, Firecracker
from .sbxd import Sbxd
from .subject import Subject

NAME = "programs"
QUIET_SECONDS, QUIET_CPU_MS, WAITS_MAX = 8, 1200, 40


def set_up(daemon: Sbxd, folder: Path) -> list[Subject]:
    """Imports it unless it is there. Gives Firecracker with the same disk, if that is on PATH."""
    if NAME not in {image["name"] for image in daemon.call("GET", "/images")["images"]}:
        daemon.sbx("image", "import", NAME, str(BUILD / "bench/image.tar"))
    (disk,) = daemon.home.glob("data/pool/images/*/disk")  # other groups remove theirs
    return [Firecracker(folder, disk)] if FIRECRACKER else []


def wait_until_quiet() -> None:
    """A template learns in the background, which would slow down whoever is measured next."""
    for _ in range(WAITS_MAX):
        busy = counts.host_busy_ms()
        time.sleep(QUIET_SECONDS)
        if counts.host_busy_ms() - busy < QUIET_CPU_MS:
            return
    raise RuntimeError("the host does not come to rest")
