"""How long a cheap request waits while the daemon does heavy work for another client."""

import contextlib
import http.client
import io
import multiprocessing
import os
import subprocess
import tarfile
import time
from collections import defaultdict
from collections.abc import Iterator
from multiprocessing.connection import Connection

from .results import Row, rows_of
from .sbxd import TIMEOUT, Sbxd

CHEAP = "/v1/status"
PAUSE = 0.01  # between two of those
QUIET_SECONDS = 3
UPLOAD_BYTES, SMALL_FILES, FORKS = 32 << 20, 500, 2
IDLE, BUSY_CPUS = "idle", "idle, but every CPU is busy"

Span = tuple[float, float]  # its start and its end, on a clock that all processes share


class Phases:
    def __init__(self) -> None:
        self.spans: dict[str, list[Span]] = defaultdict(list)

    @contextlib.contextmanager
    def during(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.spans[name].append((start, time.monotonic()))

    def waits_ms(self, name: str, requests: list[Span]) -> list[float]:
        return [
            (answered - asked) * 1000
            for asked, answered in requests
            if any(asked < end and answered > start for start, end in self.spans[name])
        ]


def connect(daemon: Sbxd) -> contextlib.closing[http.client.HTTPConnection]:
    return contextlib.closing(http.client.HTTPConnection(daemon.address, timeout=TIMEOUT))


def read_answer(link: http.client.HTTPConnection) -> None:
    response = link.getresponse()
    text = response.read()
    if response.status >= 300:
        raise RuntimeError(f"sbxd gave {text!r}")


def keep_asking(daemon: Sbxd, parent: Connection) -> None:
    requests = []
    with connect(daemon) as link:
        while not parent.poll(PAUSE):
            asked = time.monotonic()
            link.request("GET", CHEAP, headers=daemon.headers)
            read_answer(link)
            requests.append((asked, time.monotonic()))
    parent.send(requests)


@contextlib.contextmanager
def asking(daemon: Sbxd) -> Iterator[list[Span]]:
    """Filled once the block has ended. A thread would also wait for this interpreter."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=keep_asking, args=(daemon, theirs), daemon=True
    )
    process.start()
    theirs.close()
    requests: list[Span] = []
    yield requests
    ours.send("stop")
    requests += ours.recv()
    process.join()


def root_tarball(large: bytes) -> bytes:
    files = {"large": large} | {f"small/{number}": large[:4096] for number in range(SMALL_FILES)}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return archive.getvalue()


def import_image(daemon: Sbxd, phases: Phases, archive: bytes) -> None:
    with connect(daemon) as link:
        with phases.during("an image's upload"):
            link.request("PUT", "/v1/images/heavy", archive, daemon.headers)
        with phases.during("an image's import"):
            read_answer(link)
    daemon.call("DELETE", "/images/heavy")


def occupy_cpus(phases: Phases) -> None:
    """What the machine's scheduler adds, whatever the daemon does."""
    spin = ["timeout", str(QUIET_SECONDS), "sh", "-c", "while :; do :; done"]
    with phases.during(BUSY_CPUS):
        for process in [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]:
            process.wait()


def measure(daemon: Sbxd, where: str, rounds: int) -> list[Row]:
    sandbox, large, phases = daemon.create(), os.urandom(UPLOAD_BYTES), Phases()
    archive = root_tarball(large)
    with asking(daemon) as requests:
        for _ in range(rounds):
            time.sleep(QUIET_SECONDS)  # for what the daemon frees and starts in the background
            with phases.during(IDLE):
                time.sleep(QUIET_SECONDS)
            import_image(daemon, phases, archive)
            with phases.during("a file's upload into a guest"):
                daemon.call("PUT", f"{sandbox}/files/content?path=/large", large)
            with phases.during(f"a fork into {FORKS} copies"):
                copies = daemon.call("POST", f"{sandbox}/fork", {"count": FORKS})["sandboxes"]
            for copy in copies:
                daemon.call("DELETE", f"/sandboxes/{copy['id']}")
        time.sleep(QUIET_SECONDS)
        occupy_cpus(phases)
    daemon.call("DELETE", sandbox)

    waits = {name: phases.waits_ms(name, requests) for name in phases.spans}
    waits[IDLE] = waits.pop(IDLE)  # the last row is the one that ratios are taken to
    rows = rows_of("a cheap request's wait during", where, "ms", waits)
    longest = {name: [max(samples)] for name, samples in waits.items()}
    p99s = {row.subject: [row.p99] for row in rows}
    return [
        *rows,
        *rows_of("its p99", where, "ms", p99s),
        *rows_of("its longest wait", where, "ms", longest | {"the idle p99": p99s[IDLE]}),
    ]
