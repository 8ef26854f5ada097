"""A live fork beside Firecracker's snapshot and restore. Each round has a new parent."""

import time
from collections.abc import Callable
from functools import partial

from clients import agent
from clients.monitor import BUILD

from .forks import WORK, prepare_parent, watching_for_pauses
from .results import PAUSE, Row, ms_since, rows_of, take_turns
from .sbxd import Sbxd
from .subject import MEMORY_MIB, SCRIPT, Subject


def fork_ours(daemon: Sbxd, to_result: list[float]) -> float:
    parent = prepare_parent(daemon, MEMORY_MIB, WORK)
    with watching_for_pauses(daemon, parent) as longest:
        started = time.perf_counter()
        (copy,) = daemon.call("POST", f"{parent}/fork", {})["sandboxes"]
        daemon.sh(f"/sandboxes/{copy['id']}", SCRIPT)
        to_result.append(ms_since(started))
    for route in (f"/sandboxes/{copy['id']}", parent):
        daemon.call("DELETE", route)
    return longest[0]


def fork_peer(subject: Subject, to_result: list[float]) -> float:
    with subject.restore(subject.template) as parent, subject.scratch_folder() as saved:
        with parent.start() as session:
            session.write_file("/bin/probe", (BUILD / "guests/probe").read_bytes(), 0o755)
        parent.sh(WORK)
        time.sleep(PAUSE)
        with agent.Session(parent.connect()) as session:
            watcher = session.spawn("exec probe longest-gap", stdin=1)
            session.receive()
        started = time.perf_counter()
        parent.save(saved)
        with subject.restore(saved) as child:
            child.first_result()
            to_result.append(ms_since(started))
        with agent.Session(parent.connect()) as session:
            session.call(agent.Type.INPUT, id=watcher, end=1)
            session.call(agent.Type.ATTACH, id=watcher)
            return int(session.wait().stdout.split()[-1]) / 1e6


def measure(daemon: Sbxd, peers: list[Subject], where: str, rounds: int) -> list[Row]:
    forks: dict[str, Callable[[list[float]], float]] = {"sbxd": partial(fork_ours, daemon)}
    forks |= {peer.name: partial(fork_peer, peer) for peer in peers}
    to_result: dict[str, list[float]] = {name: [] for name in forks}
    timers = {name: partial(fork, to_result[name]) for name, fork in forks.items()}
    pauses = take_turns(timers, rounds, 3 * PAUSE, warm_ups=0)
    return [
        *rows_of("live fork: the parent's pause", where, "ms", pauses),
        *rows_of("live fork: to the child's first result", where, "ms", to_result),
    ]
