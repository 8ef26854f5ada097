"""What guests cost the host in memory while they idle, and in faults for fresh pages."""

import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from . import counts, real_image
from .results import Row, timed
from .sbxd import Sbxd
from .subject import MEMORY_MIB, Subject

SETTLE_SECONDS, CLIENTS = 6, 2
HOLD_NUMPY = (
    "mkfifo /run/up; setsid python3 -c 'import numpy, signal; print(flush=True); signal.pause()' "
    ">/run/up 2>/dev/null </dev/null & read line </run/up"
)
TOUCH = "dd if=/dev/zero of=/dev/null bs=256M count=1"
# Gives a way to run a script in a new guest, and the processes of its monitor.
Start = Callable[[], AbstractContextManager[tuple[Callable[[str], str], list[int]]]]


@contextlib.contextmanager
def start_ours(daemon: Sbxd) -> Iterator[tuple[Callable[[str], str], list[int]]]:
    sandbox = daemon.create(memoryMib=MEMORY_MIB, image=real_image.NAME)
    yield partial(daemon.sh, sandbox), counts.pids_with(sandbox.rpartition("/")[2])
    daemon.call("DELETE", sandbox)


@contextlib.contextmanager
def start_peer(peer: Subject) -> Iterator[tuple[Callable[[str], str], list[int]]]:
    with peer.restore(peer.template) as vm:
        vm.start().connection.close()
        yield vm.sh, vm.pids


def mib_for_each(start: Start, script: str | None, count: int) -> float:
    with contextlib.ExitStack() as guests, ThreadPoolExecutor(CLIENTS) as clients:
        free = counts.host_free_mib()
        shells = [guests.enter_context(start())[0] for _ in range(count)]
        list(clients.map(lambda sh: script and sh(script), shells))
        time.sleep(SETTLE_SECONDS)
        return (free - counts.host_free_mib()) / count


def measure_one(name: str, start: Start, where: str, count: int) -> list[Row]:
    with start() as (sh, _):
        sh(HOLD_NUMPY)
    real_image.wait_until_quiet()
    with start() as (sh, pids):
        before = counts.so_far(pids)["guest page faults"]
        ms = timed(partial(sh, TOUCH))
        faults = counts.so_far(pids)["guest page faults"] - before
    rows = [
        Row("touching 256 MiB of fresh memory", name, where, "ms", [ms]),
        Row("touching 256 MiB of fresh memory: faults", name, where, "", [faults]),
    ]
    for what, script in (("nothing", None), ("Python with numpy", HOLD_NUMPY)):
        real_image.wait_until_quiet()
        mib = mib_for_each(start, script, count)
        rows.append(
            Row(f"host memory for each of {count} that hold {what}", name, where, "MiB", [mib])
        )
    return rows


def measure(daemon: Sbxd, folder: Path, where: str, count: int) -> list[Row]:
    starts: dict[str, Start] = {"sbxd": partial(start_ours, daemon)}
    starts |= {peer.name: partial(start_peer, peer) for peer in real_image.set_up(daemon, folder)}
    return [row for name, start in starts.items() for row in measure_one(name, start, where, count)]
