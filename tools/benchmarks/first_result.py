"""Template to first command result, and the monitor's private memory just after it."""

import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from clients.agent import Session

from .ours import Ours
from .qemu import QEMU, Qemu
from .results import Row, take_turns
from .sbxd import Sbxd
from .subject import MEMORY_MIB, Running, Subject

SCRIPT, OUTPUT = "echo hi", "hi\n"
SILENCE = 4  # seconds after which a connection counts as cut off
PAUSE = 0.3  # lets the last VM's teardown finish, which is not what is measured


def private_mib(pid: int, guest_ram: Path) -> float:
    """Anonymous pages outside guest RAM. Those shared after a fork count in each process."""
    mappings = re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text())
    own = "".join(mapping for mapping in mappings if str(guest_ram) not in mapping)
    return sum(map(int, re.findall(r"Anonymous: +(\d+)", own))) / 1024


def started_session(vm: Running) -> Session:
    """QEMU resets the guest's vsock only after it resumes, which can cut off a first connection."""
    for _ in range(100):
        with contextlib.suppress(ConnectionError), contextlib.ExitStack() as cleanup:
            session = cleanup.enter_context(Session(vm.connect()))
            session.connection.settimeout(SILENCE)
            session.start()
            cleanup.pop_all()
            return session
    raise RuntimeError("the guest's agent does not answer")


def time_restore(subject: Subject, memory: list[float]) -> float:
    """A round in which that reset goes unannounced is not counted."""
    for _ in range(20):
        with contextlib.suppress(TimeoutError, ConnectionError):
            return time_one_restore(subject, memory)
        print(f"{subject.name} lost a connection; that round is repeated.", file=sys.stderr)
    raise RuntimeError(f"{subject.name} keeps losing its connection")


def time_one_restore(subject: Subject, memory: list[float]) -> float:
    time.sleep(PAUSE)
    started = time.perf_counter()
    with subject.restore() as vm, started_session(vm) as session:
        session.spawn(SCRIPT)
        result = session.wait()
        elapsed = time.perf_counter() - started
        memory.append(sum(private_mib(pid, subject.folder / "memory") for pid in vm.pids))
    if result.stdout.decode() != OUTPUT:
        raise RuntimeError(f"{subject.name} gave {result}")
    return elapsed * 1000


def time_request(daemon: Sbxd) -> float:
    time.sleep(PAUSE)
    body = {"argv": ["sh", "-c", SCRIPT], "sandbox": {"memoryMib": MEMORY_MIB}}
    started = time.perf_counter()
    answer = daemon.call("POST", "/run", body)
    if answer["stdout"] != OUTPUT:
        raise RuntimeError(f"sbxd gave {answer}")
    return (time.perf_counter() - started) * 1000


def measure(daemon: Sbxd, folder: Path, where: str, rounds: int) -> list[Row]:
    kinds: list[Callable[[Path], Subject]] = [Ours]
    if where == "lab":
        subprocess.run(["modprobe", "vhost_vsock"], check=True)
    if QEMU and Path("/dev/vhost-vsock").exists():
        kinds.append(Qemu)
    else:
        print("No peer: QEMU is not on PATH, or vhost_vsock is not loaded.", file=sys.stderr)

    memory: dict[str, list[float]] = {}
    timers = {"sbxd, POST /v1/run": partial(time_request, daemon)}
    for index, kind in enumerate(kinds):
        (folder / str(index)).mkdir()
        subject = kind(folder / str(index))
        timers[subject.name] = partial(time_restore, subject, memory.setdefault(subject.name, []))
    times = take_turns(timers, rounds)
    return [
        *(Row("template to first command result", n, where, "ms", s) for n, s in times.items()),
        *(Row("monitor's private memory", n, where, "MiB", s[1:]) for n, s in memory.items()),
    ]
