"""Template to first command result, and the monitor's private memory just after it."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from clients.agent import Session
from clients.monitor import BUILD, TIMEOUT

from .ours import Ours
from .qemu import QEMU, Qemu
from .results import Row, take_turns
from .subject import MEMORY_MIB, Subject

SCRIPT, OUTPUT = "echo hi", "hi\n"
PAUSE = 0.3  # lets the last VM's teardown finish, which is not what is measured


def private_mib(pid: int, guest_ram: Path) -> float:
    """Anonymous pages outside guest RAM. Those shared after a fork count in each process."""
    mappings = re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text())
    own = "".join(mapping for mapping in mappings if str(guest_ram) not in mapping)
    return sum(map(int, re.findall(r"Anonymous: +(\d+)", own))) / 1024


def time_restore(subject: Subject, memory: list[float]) -> float:
    time.sleep(PAUSE)
    started = time.perf_counter()
    with subject.restore() as vm, Session(vm.connect()) as session:
        session.start()
        session.spawn(SCRIPT)
        result = session.wait()
        elapsed = time.perf_counter() - started
        memory.append(sum(private_mib(pid, subject.folder / "memory") for pid in vm.pids))
    if result.stdout.decode() != OUTPUT:
        raise RuntimeError(f"{subject.name} gave {result}")
    return elapsed * 1000


@contextlib.contextmanager
def daemon_timer(home: Path) -> Iterator[Callable[[], float]]:
    sbx = partial(subprocess.run, env=os.environ | {"SANDBOXER_HOME": str(home)}, check=True)
    sbx([BUILD / "bin/sbx", "up", "--offline"], stdout=subprocess.DEVNULL)
    address = (home / "endpoint").read_text().strip().removeprefix("http://")
    headers = {"Authorization": f"Bearer {(home / 'owner.key').read_text().strip()}"}
    body = json.dumps({"argv": ["sh", "-c", SCRIPT], "sandbox": {"memoryMib": MEMORY_MIB}})

    def time_request() -> float:
        time.sleep(PAUSE)
        started = time.perf_counter()
        with contextlib.closing(http.client.HTTPConnection(address, timeout=TIMEOUT)) as connection:
            connection.request("POST", "/v1/run", body, headers)
            answer = json.load(connection.getresponse())
        if answer.get("stdout") != OUTPUT:
            raise RuntimeError(f"sbxd gave {answer}")
        return (time.perf_counter() - started) * 1000

    try:
        yield time_request
    finally:
        sbx([BUILD / "bin/sbx", "down"])


def measure(folder: Path, where: str, rounds: int) -> list[Row]:
    kinds: list[Callable[[Path], Subject]] = [Ours]
    if where == "lab":
        subprocess.run(["modprobe", "vhost_vsock"], check=True)
    if QEMU and Path("/dev/vhost-vsock").exists():
        kinds.append(Qemu)
    else:
        print("No peer: QEMU is not on PATH, or vhost_vsock is not loaded.", file=sys.stderr)

    memory: dict[str, list[float]] = {}
    with daemon_timer(folder / "home") as time_request:
        timers = {"sbxd, POST /v1/run": time_request}
        for index, kind in enumerate(kinds):
            (folder / str(index)).mkdir()
            subject = kind(folder / str(index))
            timers[subject.name] = partial(
                time_restore, subject, memory.setdefault(subject.name, [])
            )
        times = take_turns(timers, rounds)
    return [
        *(Row("template to first command result", n, where, "ms", s) for n, s in times.items()),
        *(Row("monitor's private memory", n, where, "MiB", s[1:]) for n, s in memory.items()),
    ]
