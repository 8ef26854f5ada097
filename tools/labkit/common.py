"""What the native and the emulated lab share."""

import os
import platform
import re
import shutil
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
HOST_IS_ARM64 = platform.machine() == "aarch64"
OWN_FAILURE = 125
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class LabError(Exception):
    pass


@dataclass
class Options:
    command: list[str]
    interactive: bool
    uplink: bool
    grace: float
    shares: list[Path]
    copies: list[Path]
    daemon_home: Path | None
    state: Path | None
    forward: list[int]
    memory_mib: int | None
    cross_arm64: bool
    cpu: str | None
    boot_folder: Path | None
    root: Path | None


def cpu_has_virtualization() -> bool:
    """By the CPU's flags, since some /dev/kvm devices open and still cannot boot Linux."""
    if HOST_IS_ARM64:  # which has no such flag, and no KVM unless Linux was given EL2
        return Path("/sys/class/misc/kvm").exists()
    return bool(re.search(r"^flags.* (vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.M))


def find_program(name: str, package: str, *folders: str) -> str:
    path = os.pathsep.join([*folders, os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
    found = shutil.which(name, path=path)
    if not found:
        raise LabError(f"{name} is missing; install the {package} package")
    return found


def relay_stop_signals(
    forward: Callable[[int], None], kill: Callable[[], None], grace: float
) -> list[int]:
    """Forward the first signal; kill on a second, or once the grace period ends.

    Gives a list that the signals are added to as they come.
    """
    received: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) > 1:
            kill()
            return
        signal.setitimer(signal.ITIMER_REAL, max(grace, 0.001))
        forward(number)

    for number in (*STOP_SIGNALS, signal.SIGALRM):
        signal.signal(number, on_signal)
    return received
