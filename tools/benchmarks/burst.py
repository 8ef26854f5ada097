"""Many requests at the same moment, until the last of them has its result."""

import contextlib
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from . import counts, real_image, real_programs
from .results import Row, rows_of, take_turns, timed
from .sbxd import Sbxd
from .subject import OUTPUT, SCRIPT, Subject

REQUESTS = 32
REST_SECONDS = 5


def all_at_once(request: Callable[[], object]) -> float:
    with ThreadPoolExecutor(REQUESTS) as clients:
        return timed(lambda: list(clients.map(lambda _: request(), range(REQUESTS))))


def burst_peer(peer: Subject, script: str, output: str) -> float:
    """Its guests are ended afterwards, while the daemon ends its own in the midst of the burst."""
    with contextlib.ExitStack() as guests:
        restore = partial(peer.restore, peer.template)
        return all_at_once(lambda: guests.enter_context(restore()).first_result(script, output))


def measure_bursts(
    name: str, bursts: Mapping[str, Callable[[], float]], where: str, rounds: int
) -> list[Row]:
    cpu: dict[str, list[float]] = {subject: [] for subject in bursts}

    def with_cpu(subject: str) -> float:
        busy = counts.host_busy_ms()
        elapsed = bursts[subject]()
        time.sleep(REST_SECONDS)
        cpu[subject].append((counts.host_busy_ms() - busy) / REQUESTS)
        return elapsed

    times = take_turns({subject: partial(with_cpu, subject) for subject in bursts}, rounds, 0, 0)
    measure = f"{REQUESTS} at once, {name}"
    return [
        *rows_of(f"{measure}: to the last result", where, "ms", times),
        *rows_of(f"{measure}: the host's CPU for each, with its end", where, "ms", cpu),
    ]


def measure(daemon: Sbxd, folder: Path, where: str, rounds: int) -> list[Row]:
    peers, rows = real_image.set_up(daemon, folder), []
    python = real_programs.PROGRAMS["Python"], real_programs.OUTPUT
    for name, (script, output) in {"Python": python, SCRIPT: (SCRIPT, OUTPUT)}.items():
        run = partial(daemon.run, script, output, real_image.NAME)
        run()
        bursts = {real_programs.OURS: partial(all_at_once, run)}
        for peer in peers:
            real_programs.time_peer(peer, peer.template, script, output)
            bursts[peer.name] = partial(burst_peer, peer, script, output)
        real_image.wait_until_quiet()
        rows += measure_bursts(name, bursts, where, rounds if script == SCRIPT else 1)
    return rows
