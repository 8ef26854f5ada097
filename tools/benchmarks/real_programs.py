"""From a request to the result of a real Python or Node program."""

import time
from functools import partial
from pathlib import Path

from . import counts, real_image
from .results import PAUSE, Row, ms_since, rows_of, take_turns, timed
from .sbxd import Sbxd
from .subject import MEMORY_MIB, Subject

PROGRAMS = {
    "Python": "python3 -c 'import json, re, asyncio; print(1)'",
    "Node": "node -e 'console.log(1)'",
    "numpy and pandas": "python3 -c 'import numpy, pandas; print(1)'",
}
OUTPUT = "1\n"
OURS = "sbxd, POST /v1/run"
EXPERT = "An expert's Firecracker, saved after a run"
Counts = dict[tuple[str, str], float]  # by measure and unit


def counts_of(pids: list[int], disk_statistics: str) -> Counts:
    found = {(name, ""): float(count) for name, count in counts.so_far(pids).items()}
    return found | {("bytes read from the disk", "MiB"): int(disk_statistics) * 512 / 2**20}


def counted(script: str) -> str:
    """It prints the sectors that the guest read meanwhile, and starts no other program."""
    look = "read a b {} c </sys/block/vda/stat"
    return f"{look.format('x')}; {script} >/dev/null; {look.format('y')}; echo $((y - x))"


def count_ours(daemon: Sbxd, script: str) -> Counts:
    sandbox = daemon.create(memoryMib=MEMORY_MIB, image=real_image.NAME)
    sectors = daemon.sh(sandbox, counted(script))
    found = counts_of(counts.pids_with(sandbox.rpartition("/")[2]), sectors)
    daemon.call("DELETE", sandbox)
    return found


def count_peer(peer: Subject, saved: Path, script: str) -> Counts:
    with peer.restore(saved) as vm:
        vm.start().connection.close()
        return counts_of(vm.pids, vm.sh(counted(script)))


def time_peer(peer: Subject, saved: Path, script: str, output: str = OUTPUT) -> float:
    started = time.perf_counter()
    with peer.restore(saved) as vm:
        vm.first_result(script, output)
        return ms_since(started)


def measure_one(
    daemon: Sbxd, peers: list[Subject], name: str, where: str, rounds: int
) -> list[Row]:
    script = PROGRAMS[name]
    run = partial(timed, partial(daemon.run, script, OUTPUT, real_image.NAME))
    first = {f"start {number}": [run()] for number in (1, 2)}
    real_image.wait_until_quiet()

    live = daemon.create(memoryMib=MEMORY_MIB, image=real_image.NAME)
    timers = {
        OURS: run,
        "sbxd, again in a live sandbox": partial(timed, partial(daemon.sh, live, script)),
    }
    found = {OURS: count_ours(daemon, script)}
    for peer in peers:
        for label, saved in ((peer.name, peer.template), (EXPERT, peer.make_template(script))):
            timers[label] = partial(time_peer, peer, saved, script)
            found[label] = count_peer(peer, saved, script)
    times = take_turns(timers, rounds, 2 * PAUSE)
    daemon.call("DELETE", live)
    return [
        *rows_of(f"{name}: request to result", where, "ms", times),
        *rows_of(f"{name}: before the template has learnt it", where, "ms", first),
        *(
            Row(f"{name}: {measure}", label, where, unit, [value])
            for label, each in found.items()
            for (measure, unit), value in each.items()
        ),
    ]


def measure(daemon: Sbxd, folder: Path, where: str, rounds: int) -> list[Row]:
    peers = real_image.set_up(daemon, folder)
    echo = partial(timed, partial(daemon.run, image=real_image.NAME))
    echo()  # the boot
    rows = [row for name in PROGRAMS for row in measure_one(daemon, peers, name, where, rounds)]
    times = take_turns({OURS: echo}, 3 * rounds, 2 * PAUSE)
    return rows + rows_of("echo hi, once the template has learnt all three", where, "ms", times)
