"""What the host's kernel counts about any monitor. These hold on any hardware."""

import contextlib
import ctypes
import os
import re
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

DEBUGFS = Path("/sys/kernel/debug")
KVM_COUNTS = {"VM exits": "exits", "interrupts": "irq_injections", "guest page faults": "pf_taken"}
SYS_PERF_EVENT_OPEN, PERF_TYPE_TRACEPOINT, PERF_ATTR_SIZE = 298, 2, 64


def threads_of(pids: list[int]) -> list[Path]:
    return [thread for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir()]


def so_far(pids: list[int]) -> Counter[str]:
    if not (DEBUGFS / "kvm").exists():
        subprocess.run(["mount", "-t", "debugfs", "none", DEBUGFS], check=True)
    counts: Counter[str] = Counter()
    for thread in threads_of(pids):
        for folder in (DEBUGFS / "kvm").glob(f"{thread.name}-*"):
            counts.update({name: int((folder / f).read_text()) for name, f in KVM_COUNTS.items()})
    return counts


def open_system_call_counter(thread: Path) -> int:
    event = int((DEBUGFS / "tracing/events/raw_syscalls/sys_enter/id").read_text())
    attributes = struct.pack("IIQ", PERF_TYPE_TRACEPOINT, PERF_ATTR_SIZE, event)
    arguments = (attributes.ljust(PERF_ATTR_SIZE, b"\0"), int(thread.name), -1, -1, 0)
    fd = int(ctypes.CDLL(None, use_errno=True).syscall(SYS_PERF_EVENT_OPEN, *arguments))
    if fd < 0:
        raise OSError(ctypes.get_errno(), "cannot count a monitor's system calls")
    return fd


@contextlib.contextmanager
def counting(pids: list[int]) -> Iterator[Counter[str]]:
    """The counts are there once the block has ended."""
    before, counts = so_far(pids), Counter[str]()
    with contextlib.ExitStack() as stack:
        counters = []
        for thread in threads_of(pids):
            with contextlib.suppress(ProcessLookupError):  # a worker that has just ended
                counters.append(stack.enter_context(open(open_system_call_counter(thread), "rb")))
        yield counts
        counts["system calls"] = sum(struct.unpack("Q", file.read(8))[0] for file in counters)
    counts.update(so_far(pids))
    counts.subtract(before)


def wake_ups(pids: list[int]) -> int:
    """Of every thread but the vCPUs' and the kernel's own."""
    statuses = [(thread / "status").read_text() for thread in threads_of(pids)]
    own = "".join(text for text in statuses if not re.match(r"Name:.*(cpu|CPU|kvm)", text))
    return sum(map(int, re.findall(r"\nvoluntary_ctxt_switches:\s+(\d+)", own)))


def cpu_ms(pids: list[int]) -> Counter[str]:
    """So far, by the thread's name."""
    spent: Counter[str] = Counter()
    for thread in threads_of(pids):
        with contextlib.suppress(OSError):
            name = (thread / "comm").read_text().strip()
            spent[name] += int((thread / "schedstat").read_text().split()[0]) // 10**6
    return spent


def pids_with(argument: str) -> list[int]:
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if argument in path.read_text(errors="replace").split("\0"):
                found.append(int(path.parent.name))
    return found


def private_mib(pids: list[int], guest_mib: int) -> float:
    """Anonymous pages outside guest RAM. Those shared after a fork count in each process."""
    maps = "".join(Path(f"/proc/{pid}/smaps").read_text() for pid in pids)
    found = re.findall(
        r"\nSize: +(\d+).*?\nAnonymous: +(\d+).*?\nVmFlags:([^\n]*)", maps, re.DOTALL
    )
    # Ours is several mappings, each of which asks for huge pages.
    outside = (
        own for size, own, flags in found if int(size) != guest_mib * 1024 and " hg" not in flags
    )
    return sum(map(int, outside)) / 1024


def host_free_mib() -> float:
    """With the pages on the CPUs' own lists, which are free too."""
    listed = sum(map(int, re.findall(r"count: +(\d+)", Path("/proc/zoneinfo").read_text())))
    return (os.sysconf("SC_AVPHYS_PAGES") + listed) * os.sysconf("SC_PAGE_SIZE") / 2**20


def host_busy_ms() -> float:
    user, nice, system, _, _, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) * 1000 / os.sysconf("SC_CLK_TCK")
