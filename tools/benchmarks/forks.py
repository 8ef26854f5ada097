"""How a fork's pause depends on its parent's size and on what that has written."""

import contextlib
import time
from collections.abc import Iterator
from functools import partial

from clients.monitor import BUILD

from .results import PAUSE, Row, ms_since, take_turns
from .sbxd import TIMEOUT, Sbxd

WORK = "head -c 1m /dev/urandom >/run/a; cat $(yes /run/a | head -n 16) >/run/b"
SCATTER = "fallocate -l 1G /large && probe scatter /large 10000"
FILL = "cat $(yes /run/b | head -n 15) >/run/c"
Parents = dict[str, tuple[int, str]]
BY_SIZE: Parents = {
    "2 GiB, 17 MiB written": (2048, WORK),
    "512 MiB, 17 MiB written": (512, WORK),
    "512 MiB, idle": (512, "true"),
}
HEAVY: Parents = {
    "512 MiB, 256 MiB written": (512, f"mount -o remount,size=300m /run; {WORK}; {FILL}"),
    "512 MiB, 10,000 scattered disk writes": (512, SCATTER),
}


def prepare_parent(daemon: Sbxd, memory_mib: int, script: str) -> str:
    parent = daemon.create(memoryMib=memory_mib)
    probe = (BUILD / "guests/probe").read_bytes()
    daemon.call("PUT", f"{parent}/files/content?path=/bin/probe&mode=755", probe)
    daemon.sh(parent, script)
    return parent


@contextlib.contextmanager
def watching_for_pauses(daemon: Sbxd, parent: str) -> Iterator[list[float]]:
    """The longest, once the block has ended. A process sees freezing and thawing too."""
    time.sleep(PAUSE)
    watch = {"argv": ["probe", "longest-gap"], "openStdin": True}
    command = f"{parent}/commands/{daemon.call('POST', f'{parent}/commands', watch)['id']}"
    deadline = time.monotonic() + TIMEOUT
    while not daemon.call("GET", command)["stdoutBytes"]:
        if time.monotonic() > deadline:
            raise RuntimeError("the process that watches for pauses did not start")
        time.sleep(0.01)
    longest: list[float] = []
    yield longest
    daemon.call("POST", f"{command}/stdin", b"")
    longest.append(int(daemon.call("GET", f"{command}/output")["stdout"].split()[-1]) / 1e6)


def time_pause(daemon: Sbxd, parent: str, whole: list[float]) -> float:
    with watching_for_pauses(daemon, parent) as longest:
        started = time.perf_counter()
        (copy,) = daemon.call("POST", f"{parent}/fork", {})["sandboxes"]
        whole.append(ms_since(started))
    daemon.call("DELETE", f"/sandboxes/{copy['id']}")
    return longest[0]


def measure_pauses(daemon: Sbxd, where: str, setups: Parents, rounds: int) -> list[Row]:
    parents = {name: prepare_parent(daemon, *setup) for name, setup in setups.items()}
    whole: dict[str, list[float]] = {name: [] for name in parents}
    timers = {
        name: partial(time_pause, daemon, route, whole[name]) for name, route in parents.items()
    }
    pauses = take_turns(timers, rounds)
    for parent in parents.values():
        daemon.call("DELETE", parent)
    return [
        *(Row("fork: the parent's pause", n, where, "ms", s) for n, s in pauses.items()),
        *(Row("fork: request to answer", n, where, "ms", s[1:]) for n, s in whole.items()),
    ]


def measure(daemon: Sbxd, where: str, rounds: int) -> list[Row]:
    """The heavy parents are apart, so that freeing their copies does not hold up the others."""
    return [
        *measure_pauses(daemon, where, HEAVY, max(rounds // 10, 1)),
        *measure_pauses(daemon, where, BY_SIZE, max(rounds // 2, 1)),
    ]
